"""How columns are told apart by name. Configs need this too, so it loads no Arrow."""

import unicodedata


def column_key(name: str) -> str:
    """What the spellings of one name have in common."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())
