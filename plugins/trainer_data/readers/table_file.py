"""Where a table is, and how it is written."""

from pathlib import Path
from typing import NamedTuple


class TableFile(NamedTuple):
    path: Path
    #: Whether the first row names the columns.
    header: bool = True
    #: By name, such as `tab`. With `None`, the first rows decide.
    separator: str | None = None
    encoding: str = "utf-8"
