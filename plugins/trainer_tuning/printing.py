"""Figures and tables for a terminal."""

import math
import sys
from collections.abc import Sequence


def number(value: float | None) -> str:
    if value is None or not math.isfinite(value):
        return "-"
    return f"{value:,.0f}" if 10_000 <= abs(value) < 1e12 else f"{value:#.4g}".rstrip(".")


def aligned(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)) for row in rows)
    return "\n".join(line.rstrip() for line in lines)


def say(message: str) -> None:
    """In one write, since several processes may share the terminal."""
    sys.stderr.write(f"{message}\n")
    sys.stderr.flush()
