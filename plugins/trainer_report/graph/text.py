"""Lays text out for a terminal."""

import textwrap
from collections.abc import Sequence

_WIDTH = 100


def table(rows: Sequence[Sequence[str]], number_columns: int = 0) -> str:
    """The last `number_columns` are aligned to the right."""
    columns = list(zip(*rows, strict=True))
    sides = ["<"] * (len(columns) - number_columns) + [">"] * number_columns
    widths = (max(map(len, column)) for column in columns)
    pattern = "  ".join(f"{{:{side}{width}}}" for side, width in zip(sides, widths, strict=True))
    return "\n".join(pattern.format(*row).rstrip() for row in rows)


def paragraph(text: str, first_indent: int, later_indent: int) -> str:
    wrapper = textwrap.TextWrapper(
        _WIDTH, " " * first_indent, " " * later_indent, break_on_hyphens=False
    )
    return wrapper.fill(text)
