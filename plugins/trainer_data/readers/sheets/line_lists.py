"""The items of `skip_lines` and `keep_lines`. Configs need these too, so it loads no Arrow."""

import re
import sys
from pathlib import Path
from typing import NamedTuple

from trainer_data.readers.suffixes import JSON_LINES_SUFFIXES, has_suffix


class LineItem(NamedTuple):
    lines: range
    #: `None` for the file of the section that lists it.
    file: Path | None

    def names(self, path: Path) -> bool:
        """By the path from the working folder, or by its end."""
        if self.file is None:
            return False
        ending = path.absolute().parts[-len(self.file.parts) :]
        return ending == self.file.parts or self.file.resolve() == path.resolve()


def parse_item(item: str) -> LineItem:
    name, colon, lines = (part.strip() for part in item.rpartition(":"))
    found = re.fullmatch(r"([1-9][0-9]*) *(-?) *([0-9]*)", lines)
    if found and (name or not colon):
        first, dash, last = found.groups()
        end = int(last or first) if last or not dash else sys.maxsize
        if end >= int(first) and (dash or not last):
            return LineItem(range(int(first), end + 1), Path(name) if name else None)
    raise ValueError(
        f'"{item}" is neither a line, such as 82 or new.csv:82, nor lines, such as 1-3 or 90-'
    )


def has_lines(path: Path | None) -> bool:
    return bool(
        path and not (path.is_dir() or has_suffix(path, (".parquet", *JSON_LINES_SUFFIXES)))
    )
