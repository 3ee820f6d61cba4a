"""The keys that say where a table is, and how it is written."""

import os
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Literal, Self

from pydantic import field_validator, model_validator

from trainer.api import Blueprint, Count, DataError, Field, warn
from trainer_data.readers.sheets.line_lists import has_lines, parse_item
from trainer_data.readers.suffixes import WORKBOOK_SUFFIXES, has_suffix
from trainer_data.readers.table_file import TableFile
from trainer_data.sets.files.options import ReadingKeys, is_overridden

#: The keys that hold for one file only: that of their section, or the one that an item names.
_LINE_KEYS = ("skip_lines", "keep_lines")


class FileOptions(ReadingKeys):
    path: Path | None = Field(
        None,
        description="The table's file, a folder of Parquet parts, or a pattern of parts to stream, "
        "such as `parts/*.csv`. With `type = columns`, `fit` may be given the rows instead.",
    )
    shuffle_buffer: Count | None = Field(
        None, description="The rows of a stream that are mixed at a time. By default, 100 MB."
    )
    files_in: Path | None = Field(
        None,
        description="The folder that a column's paths start from. By default, the table's own.",
    )
    header: bool = Field(
        True, description="Whether the first row names the columns. If not, they are 1, 2, 3, ..."
    )
    separator: Literal["comma", "semicolon", "tab", "bar", "space"] | None = Field(
        None,
        description="What stands between cells, where `space` may be several. By default, what "
        "the first rows show.",
    )
    quotes: bool = Field(
        True, description="Whether quotes hold a cell together. If not, they are text like any."
    )
    decimal: Literal["point", "comma"] | None = Field(
        None, description="The decimal mark. By default, what the numbers show."
    )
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
        "Those of another file follow its name: `new.csv:5`.",
    )
    keep_lines: tuple[str, ...] = Field(
        (),
        description="Lines of this file that are samples, though they look like totals, notes or "
        "headers. `1-` is all of them, and `new.csv:5` is a line of another file.",
    )

    @model_validator(mode="after")
    def _has_own_lines(self) -> Self:
        """A key that counts as set is not taken from the training set."""
        self.model_fields_set.update(_LINE_KEYS)
        return self

    @field_validator(*_LINE_KEYS)
    @classmethod
    def _are_lines(cls, items: tuple[str, ...]) -> tuple[str, ...]:
        for item in items:
            parse_item(item)
        return items

    @model_validator(mode="after")
    def _keys_suit_the_file(self) -> Self:
        if self.sheet and not (self.path and has_suffix(self.path, WORKBOOK_SUFFIXES)):
            raise ValueError("sheet needs an .xlsx file")
        files = [parse_item(item).file or self.path for item in self.skip_lines + self.keep_lines]
        if not all(map(has_lines, [*files, self.path] if self.row_names else files)):
            raise ValueError("skip_lines, keep_lines and row_names need a CSV file or a workbook")
        return self

    def is_at(self, path: Path) -> bool:
        return bool(self.path and path.resolve() == self.path.resolve())

    def at(self, path: Path) -> Self:
        named = {key: _with_names(getattr(self, key)) for key in _LINE_KEYS}
        lines = {} if self.is_at(path) else named
        return super().at(path).model_copy(update=lines)

    def file_folders(self, blueprint: Blueprint) -> list[Path]:
        """Where its paths may start from, the likeliest first."""
        beside, sections = [self.path.parent] if self.path else [], _table_sections(blueprint)
        training = sections.get("train_set")
        if not (self.files_in and self.path and training and training.path):
            return [self.files_in] if self.files_in else beside
        owners = [
            s for n, s in sections.items() if "files_in" in blueprint.config.section(n).values
        ]
        if is_overridden(blueprint, "files_in") or any(s.is_at(self.path) for s in owners):
            return [self.files_in]
        # The training files may have the same names as this table's own.
        moved = self.path.parent / os.path.relpath(self.files_in, training.path.parent)
        return [moved, *beside, self.files_in]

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
            skip_lines=_lines_of(self.path, self.skip_lines),
            keep_lines=_lines_of(self.path, self.keep_lines),
            quotes=self.quotes,
        )

    def file_in(self, blueprint: Blueprint, *, is_given: bool) -> TableFile:
        """With the lines that any of the config's sections lists under its name.

        A file `is_given` if it is named in a command or a call, and not by a section.
        """
        file, sections = self.file, _table_sections(blueprint)
        training = sections.get("train_set")
        is_training = training is not None and training.is_at(file.path)
        lines = {key: getattr(file, key) for key in _LINE_KEYS}
        for key in _LINE_KEYS:
            for section in sections.values():
                lines[key] += _lines_of(file.path, _with_names(getattr(section, key)))
        for problem in _idle_items(file.path, blueprint, is_given=is_given):
            warn(problem)
        return file._replace(needs_naming=not is_training, **lines)


def _table_sections(blueprint: Blueprint) -> dict[str, FileOptions]:
    sections = blueprint.settings.data_sets.items()
    return {name: section for name, section in sections if isinstance(section, FileOptions)}


def _with_names(items: Sequence[str]) -> tuple[str, ...]:
    return tuple(item for item in items if parse_item(item).file)


def _lines_of(path: Path, items: Sequence[str]) -> tuple[range, ...]:
    return tuple(i.lines for i in map(parse_item, items) if i.file is None or i.names(path))


def _idle_items(path: Path, blueprint: Blueprint, *, is_given: bool) -> Iterator[str]:
    """What was set for the file that the user has given, or for no file at all, and misses it."""
    sections = _table_sections(blueprint)
    paths = [path, *(section.path for section in sections.values() if section.path)]
    for (name, section), key in product(sections.items(), _LINE_KEYS):
        items = {text: parse_item(text) for text in getattr(section, key)}
        is_own = name == "train_set" and section.is_at(path)
        applies = any(item.names(path) if item.file else is_own for item in items.values())
        is_override = is_overridden(blueprint, key, name)
        for text, item in items.items():
            if item.file and not (item.file.exists() or any(map(item.names, paths))):
                yield f"{key} = {text} does nothing, since no file of that name is read."
            elif is_given and is_override and not applies:
                owner, lines = item.file or f"the file of [{name}]", text.rpartition(":")[2]
                advice = f" For that, write {path}:{lines}." if has_lines(path) else ""
                yield f"{key} = {text} is for {owner}, and does not apply to {path}.{advice}"
