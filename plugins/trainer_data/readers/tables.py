"""Opens a table: its columns by name, and the line that each row came from."""

from collections import Counter
from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import cache
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from trainer.api import DataError, listing, suggest, warn
from trainer_data.readers import numbers, parquet
from trainer_data.readers.columns import MIXED, PlainNumbers, Spellings, Written
from trainer_data.readers.file_bytes import read_bytes
from trainer_data.readers.json_lines import JsonLines
from trainer_data.readers.names import column_key
from trainer_data.readers.pandas_types import without_pandas_type
from trainer_data.readers.sheets.delimited import DelimitedText
from trainer_data.readers.sheets.extra_rows import ExtraRows
from trainer_data.readers.sheets.workbook import Worksheet
from trainer_data.readers.suffixes import JSON_LINES_SUFFIXES, WORKBOOK_SUFFIXES, has_suffix
from trainer_data.readers.table_file import NoRows, TableFile

#: What pandas calls the row index that it saves with a table.
_INDEX_NAMES = ("", "Unnamed: 0", "__index_level_0__")


class Table:
    def __init__(
        self,
        source: str,
        content: pa.Table | Sequence[tuple[str, Written]],
        locate: Callable[[int], str],
        separator: str | None = None,
        *,
        missing_values: Sequence[str] = (),
        how_to_skip: Callable[[int | None], str] | None = None,
    ) -> None:
        """`locate` gives the place of a row in the file, for a message. If the file has lines,
        `how_to_skip` gives the setting that leaves out a row, or a title for `None`.

        A cell that is spelt as one of `missing_values`, in any letter case, is empty text.
        """
        self.source, self.locate, self.separator = source, locate, separator
        self.missing_values, self.how_to_skip = missing_values, how_to_skip
        if isinstance(content, pa.Table):
            self.rows: int = content.num_rows
            decoded = map(_decoded, map(without_pandas_type, content.schema, content.columns))
            content = list(zip(content.column_names, decoded, strict=True))
        else:
            self.rows = content[0][1].rows
        if not self.rows:
            raise NoRows(f"{source} has no rows.")
        named = [(" ".join(name.split()), column) for name, column in content]
        self._columns: dict[str, Any] = dict(named)
        self._figures: dict[str, pa.ChunkedArray] = {}
        for name, column in self._columns.items():
            if isinstance(column, pa.ChunkedArray) and column.type == MIXED:
                self._columns[name], self._figures[name] = column.flatten()
        self._uses = Counter(name for name, _ in named)
        self.names = [name for name in self._uses if name not in _INDEX_NAMES]
        self._by_key: dict[str, list[str]] = {}
        for name in filter(None, self._uses):
            self._by_key.setdefault(column_key(name), []).append(name)
        for number, (name, column) in enumerate(named, start=1):
            if number > 1 and not name and not _is_blank(column):
                warn(f"{source}: column {number} has no name, and is left out.")

    def __contains__(self, name: str) -> bool:
        return column_key(name) in self._by_key

    def add_constant(self, name: str, text: str) -> None:
        """Unless there is such a column."""
        if name not in self:
            self._columns[name] = pa.chunked_array([pa.repeat(text, self.rows)])
            self._uses[name], self._by_key[column_key(name)] = 1, [name]
            self.names.append(name)

    def find(self, name: str) -> str:
        """This file's spelling of a column's name. Letter case and spaces may differ."""
        matches = [name] if name in self._columns else self._by_key.get(column_key(name), [])
        if not matches:
            hint = suggest(name, self.names) or (
                f" Its header names: {listing(other[:40] for other in self.names)}."
            )
            if self.how_to_skip and not suggest(name, self.names):
                other = "separator" if self.separator else "sheet"
                hint += (
                    f" If those are not its columns, set {other}, or for a title "
                    f"{self.how_to_skip(None)}"
                )
            raise DataError(f'{self.source} has no column "{name}".{hint}')
        if len(matches) > 1 or self._uses[matches[0]] > 1:
            raise DataError(f'{self.source} has more than one column "{name}". Rename one.')
        return matches[0]

    def find_all(self, names: Sequence[str]) -> list[str]:
        """The columns of a key's list, which splits a name such as `Weight, kg` in two."""
        whole = ",".join(names)
        return [self.find(whole)] if whole in self else [self.find(name) for name in names]

    def typed_numbers(self, name: str) -> pa.ChunkedArray | None:
        """The column, if the file itself says that it holds numbers or truth values."""
        column, kind = self._columns[name], self.type_of(name)
        if pa.types.is_decimal(kind):  # Arrow's direct cast can miss the nearest float.
            return column.cast(pa.string()).cast(pa.float64())
        return column if is_number(kind) else None

    def typed_times(self, name: str) -> pa.ChunkedArray | None:
        """The column, if the file itself says that it holds dates or timestamps."""
        kind = self.type_of(name)
        return (
            self._columns[name] if pa.types.is_date(kind) or pa.types.is_timestamp(kind) else None
        )

    def plain_numbers(self, name: str) -> PlainNumbers | None:
        """The column, if it is text that was read as numbers at once. Its `text` is slow to get."""
        column = self._columns[name]
        return column if isinstance(column, PlainNumbers) else None

    def type_of(self, name: str) -> pa.DataType:
        column = self._columns[name]
        return pa.string() if isinstance(column, Written) else column.type

    def has_text(self, name: str) -> bool:
        """Whether its cells are strings, and not all of them were read as numbers at once."""
        kind = self.type_of(name)
        tests = pa.types.is_string, pa.types.is_large_string, pa.types.is_string_view
        return self.plain_numbers(name) is None and any(test(kind) for test in tests)

    def spelling(self, name: str, word: str) -> str:
        """How this column's type writes the value `word`. Among integers, `007` is `7`."""
        if self.type_of(name) == pa.string():
            return word
        try:
            return str(pa.scalar(word).cast(self.type_of(name)).cast(pa.string()).as_py())
        except pa.ArrowException:
            return word

    def text(self, name: str) -> pa.ChunkedArray:
        return self.spellings(name).cells()

    def as_arrow(self, names: Sequence[str]) -> pa.Table:
        """These columns, under these spellings. What the file has as text stays text."""
        columns = {name: self._columns[self.find(name)] for name in names}
        return pa.table(
            {
                name: self._unblanked(self.find(name)).cells() if isinstance(x, Written) else x
                for name, x in columns.items()
            }
        )

    def as_given(self, name: str) -> list[str]:
        """The cells of a column that names rows: none is missing, and no number has an exponent."""
        cells: list[str] = self._unblanked(name).cells().to_pylist()
        if pa.types.is_floating(self.type_of(name)) or pa.types.is_decimal(self.type_of(name)):
            return [f"{Decimal(cell):f}" if "e" in cell.lower() else cell for cell in cells]
        return cells

    def spellings(self, name: str) -> Spellings:
        """The column's text. Where the same cells recur, each is there once."""
        texts, codes = self._unblanked(name)
        return Spellings(self._blanked(texts), codes)

    def figures(self, name: str) -> Spellings:
        """The same, to be parsed: a real number among text is the same with any decimal mark."""
        column = self.spellings(name)
        if name not in self._figures:
            return column
        return Spellings(pc.coalesce(self._figures[name], column.texts))

    def _unblanked(self, name: str) -> Spellings:
        column = self._columns[name]
        if isinstance(column, PlainNumbers):
            return column.spellings()
        return column if isinstance(column, Spellings) else Spellings(self._as_text(name, column))

    def _blanked(self, text: pa.ChunkedArray) -> pa.ChunkedArray:
        if not self.missing_values:
            return text
        return pc.if_else(numbers.is_among(text, self.missing_values), "", text)

    def _as_text(self, name: str, column: pa.ChunkedArray) -> pa.ChunkedArray:
        try:
            return pc.utf8_trim_whitespace(column.cast(pa.string())).fill_null("")
        except pa.ArrowException:
            raise DataError(
                f'{self.source}: the column "{name}" holds {column.type}, which is neither numbers '
                "nor text. Leave it out with ignore."
            ) from None


def open_table(
    file: TableFile, *, decimals_as_text: bool = False, every_row: bool = False
) -> Table:
    """With `every_row`, totals and the like stay, as they did for runs that have learnt them."""
    path, markers = file.path, file.missing_values
    if path.is_dir():
        typed = parquet.read_folder(path)
    elif has_suffix(path, WORKBOOK_SUFFIXES):
        return _from_sheet(Worksheet(file), file, every_row=every_row)
    elif has_suffix(path, JSON_LINES_SUFFIXES):
        lines = JsonLines(file)
        return Table(str(path), lines.read(), lines.locate, missing_values=markers)
    else:
        content = read_bytes(path)
        magic = content.startswith(parquet.MAGIC) and content.endswith(parquet.MAGIC)
        if not magic and path.suffix.lower() != ".parquet":
            text = DelimitedText(content, file)
            del content  # A large file is read again in blocks, and these bytes would add to that.
            return _from_sheet(text, file, every_row=every_row)
        typed = parquet.read_file(path, content)
    if decimals_as_text:
        typed = parquet.decimals_as_text(typed)
    return Table(str(path), typed, lambda row: f"{path}, row {row + 1}", missing_values=markers)


def is_number(kind: pa.DataType) -> bool:
    if pa.types.is_dictionary(kind):
        return is_number(kind.value_type)
    tests = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean
    return any(test(kind) for test in tests)


def _from_sheet(sheet: DelimitedText | Worksheet, file: TableFile, *, every_row: bool) -> Table:
    body = ExtraRows(sheet.read(), sheet.layout, sheet.lines, file)
    if not every_row:
        body.leave_out()
    rows, names = body.rows, sheet.layout.names

    @cache
    def line(row: int) -> int:
        return sheet.lines([int(rows[row])])[0]

    if isinstance(sheet, Worksheet):
        content, separator = pa.Table.from_arrays(sheet.typed(rows.tolist()), names), None
    else:
        content, separator = list(zip(names, body.columns, strict=True)), sheet.separator
    return Table(
        str(file.path),
        content,
        lambda row: f"{file.path}:{line(row)}",
        separator,
        missing_values=file.missing_values,
        how_to_skip=lambda row: file.how_to_list("skip_lines", 1 if row is None else line(row)),
    )


def _is_blank(column: Any) -> bool:
    if isinstance(column, PlainNumbers):
        return False
    cells = column.texts if isinstance(column, Spellings) else column
    return bool(cells.unique().to_pylist() == [""])


def _decoded(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if not pa.types.is_dictionary(column.type):
        return column
    kind = column.type.value_type
    if pa.types.is_string_view(kind):  # Arrow cannot take from those.
        kind = pa.large_string()
        column = column.cast(pa.dictionary(column.type.index_type, kind))
    return column.cast(kind)
