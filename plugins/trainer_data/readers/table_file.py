"""Where a table is, and how it is written."""

from pathlib import Path
from typing import NamedTuple

from trainer.api import DataError


class NoRows(DataError):
    """A table has nothing to learn from. That is no mistake in one part of many."""


class TableFile(NamedTuple):
    path: Path
    #: Whether the first row names the columns.
    header: bool = True
    #: By name, such as `tab`. With `None`, the first rows decide.
    separator: str | None = None
    encoding: str = "utf-8"
    sheet: str | None = None
    #: Whether rows start with a cell that the header has no place for. `None` goes by the rows.
    row_names: bool | None = None
    missing_values: tuple[str, ...] = ()
    skip_lines: tuple[range, ...] = ()
    #: Lines that are samples, whatever they look like.
    keep_lines: tuple[range, ...] = ()
    #: Whether a setting must name it to reach its lines, as for any but the training file.
    needs_naming: bool = False
    quotes: bool = True

    def skips(self, line: int) -> bool:
        return any(line in lines for lines in self.skip_lines)

    def keeps(self, line: int) -> bool:
        return any(line in lines for lines in self.keep_lines)

    def item(self, lines: int | str) -> str:
        """How `skip_lines` and `keep_lines` of the training set list these lines of this file."""
        item = f"{self.path}:{lines}" if self.needs_naming else str(lines)
        return f'"{item}"' if "," in item else item

    def how_to_list(self, key: str, lines: int | str) -> str:
        return how_to_set(key, self.item(lines))


def how_to_set(key: str, value: object) -> str:
    return f"{key} = {value}, in the config or with --set train_set.{key}=..."
