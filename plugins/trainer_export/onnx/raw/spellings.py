"""The texts that a file knows as a category. ONNX can only look a string up as it is."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import product

#: A word of this length, such as `NaN`, is known in every mix of cases.
_SHORT = 3


def with_variants(ids: Mapping[str, int]) -> dict[str, int]:
    """Also the usual other spellings of each word, unless they could mean another."""
    meanings = defaultdict(set)
    for word, number in ids.items():
        meanings[word.casefold()].add(number)
    variants = {
        variant: number
        for word, number in ids.items()
        if len(meanings[word.casefold()]) == 1
        for variant in _variants(word)
    }
    return variants | dict(ids)


def _variants(word: str) -> Iterator[str]:
    cases = [word.lower(), word.upper(), word.title(), word.capitalize()]
    if len(word) <= _SHORT:
        cases += map("".join, product(*((letter.lower(), letter.upper()) for letter in word)))
    yield from (case for case in cases if case.casefold() == word.casefold())
    yield unicodedata.normalize("NFD", word)
    if re.fullmatch(r"[-+]?[0-9]+", word):
        # As pandas has whole numbers in a column with gaps, and as spreadsheets format them.
        yield from (word + zeros for zeros in (".0", ".00", ",0", ",00"))
