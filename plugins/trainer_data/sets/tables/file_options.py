"""The keys that say where a table is, and how it is written."""

import io
import re
import sys
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import field_validator, model_validator

from trainer.api import DataError, DataSet, Field
from trainer_data.readers.suffixes import JSON_LINES_SUFFIXES, WORKBOOK_SUFFIXES, has_suffix
from trainer_data.readers.table_file import TableFile

#: The keys that hold for one file only.
_LINE_KEYS = ("skip_lines", "keep_lines")


class FileOptions(DataSet):
    path: Path | None = Field(
        None,
        description="The table's file, or a folder of Parquet parts. With `type = columns`, "
        "`fit` may be given the training rows instead.",
    )
    header: bool = Field(
        True, description="Whether the first row names the columns. If not, they are 1, 2, 3, ..."
    )
    separator: Literal["comma", "semicolon", "tab", "bar", "space"] | None = Field(
        None,
        description="What stands between cells, where `space` may be several. By default, what "
        "the first rows show.",
    )
    decimal: Literal["point", "comma"] | None = Field(
        None, description="The decimal mark. By default, what the numbers show."
    )
    encoding: str = Field("utf-8", description="The text encoding, such as `cp1252` or `utf-16`.")
    sheet: str | None = Field(None, description="The sheet of a workbook. By default, the first.")
    missing_values: tuple[str, ...] = Field(
        (), description="Numbers or words that stand for an empty cell, in any column."
    )
    row_names: bool | None = Field(
        None,
        description="Whether, under a header that is one cell short, each row starts with its "
        "name, as R writes it. By default, what the first rows show.",
    )
    skip_lines: tuple[str, ...] = Field(
        (),
        description="Lines of this file that are not part of the table, such as `1-3, 82, 90-`. "
        "No other file takes them over.",
    )
    keep_lines: tuple[str, ...] = Field(
        (),
        description="Lines of this file that are samples, though they look like totals, notes or "
        "headers. `1-` is all of them.",
    )

    def model_post_init(self, context: Any) -> None:
        super().model_post_init(context)
        # A key that counts as set is not taken from the training set.
        self.model_fields_set.update(_LINE_KEYS)

    @field_validator(*_LINE_KEYS)
    @classmethod
    def _are_lines(cls, items: tuple[str, ...]) -> tuple[str, ...]:
        for item in items:
            _lines(item)
        return items

    @model_validator(mode="after")
    def _keys_suit_the_file(self) -> Self:
        if self.sheet and not (self.path and has_suffix(self.path, WORKBOOK_SUFFIXES)):
            raise ValueError("sheet needs an .xlsx file")
        has_lines = self.path and not (
            self.path.is_dir() or has_suffix(self.path, (".parquet", *JSON_LINES_SUFFIXES))
        )
        if not has_lines and (self.skip_lines or self.keep_lines or self.row_names):
            raise ValueError("skip_lines, keep_lines and row_names need a CSV file or a workbook")
        return self

    @field_validator("encoding")
    @classmethod
    def _is_text_encoding(cls, encoding: str) -> str:
        try:
            io.TextIOWrapper(io.BytesIO(), encoding)
        except LookupError:
            raise ValueError("not a known text encoding") from None
        return encoding

    def at(self, path: Path) -> Self:
        is_same_file = self.path and path.resolve() == self.path.resolve()
        lines = {} if is_same_file else dict.fromkeys(_LINE_KEYS, ())
        return super().at(path).model_copy(update=lines)

    @property
    def file(self) -> TableFile:
        if self.path is None:
            raise DataError("has no path. Set one, or give the rows to fit.")
        return TableFile(
            self.path,
            self.header,
            self.separator,
            self.encoding,
            self.sheet,
            self.row_names,
            self.missing_values,
            skip_lines=tuple(map(_lines, self.skip_lines)),
            keep_lines=tuple(map(_lines, self.keep_lines)),
        )


def _lines(item: str) -> range:
    if found := re.fullmatch(r"([1-9][0-9]*) *(-?) *([0-9]*)", item):
        first, dash, last = found.groups()
        end = int(last or first) if last or not dash else sys.maxsize
        if end >= int(first) and (dash or not last):
            return range(int(first), end + 1)
    raise ValueError(f'"{item}" is neither a line, such as 82, nor lines, such as 1-3 or 90-')
