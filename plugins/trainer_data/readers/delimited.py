"""Splits CSV and TSV text into cells.

Arrow does the work. It knows no line numbers, so the `csv` module looks at the first rows, and
goes through the file again when a message needs a line.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import islice
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from trainer.api import DataError
from trainer_data.readers.table_file import TableFile

#: Commas come last, since they also stand inside cells: `Weight, kg;1,5`.
_GUESSED = {"tab": "\t", "semicolon": ";", "bar": "|", "comma": ","}
_SEPARATORS = {**_GUESSED, "space": " "}
_ROWS_LOOKED_AT = 50
_BLOCK_BYTES = 2**24

# The default is 128 kB, less than a text column may hold. There is no setting per reader.
csv.field_size_limit(max(csv.field_size_limit(), _BLOCK_BYTES))


class _Row(NamedTuple):
    line: int
    last_line: int
    cells: list[str]


class DelimitedText:
    def __init__(self, content: bytes, file: TableFile) -> None:
        self._path, self._has_header = file.path, file.header
        self._content = _as_utf8(content, file)
        self.separator = (
            _SEPARATORS[file.separator]
            if file.separator
            else max(_GUESSED.values(), key=self._regularity)
        )
        self._content = _without_spaces_around_quotes(self._content, self.separator)
        rows = list(islice(self._rows(self.separator), _ROWS_LOOKED_AT))
        if not rows:
            raise DataError(f"{self._path} is empty.")
        self._first = _skip_titles(rows)[0] if self._has_header else rows[0]
        self._lines_before_data = self._first.last_line if self._has_header else 0

    def read(self) -> pa.Table:
        """Every cell as trimmed text, without the rows that are empty."""
        numbers = [str(number + 1) for number in range(len(self._first.cells))]
        names = self._first.cells if self._has_header else numbers
        if next(self._data_rows(), None) is None:
            raise DataError(f"{self._path} has no rows below its header.")
        try:
            cells = pyarrow.csv.read_csv(
                pa.BufferReader(self._content),
                pyarrow.csv.ReadOptions(
                    column_names=numbers,
                    skip_rows=self._lines_before_data,
                    block_size=_BLOCK_BYTES,
                    use_threads=False,
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self.separator,
                    newlines_in_values=True,
                    invalid_row_handler=self._skip_if_empty,
                ),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(numbers, pa.string())),
            )
        except pa.ArrowInvalid as error:
            self._check_rows()
            raise DataError(f"{self._path}: {error}") from None
        if b'"' in self._content and any(map(_spans_lines, cells.columns)):
            self._check_rows()  # A quote that is never closed swallows the rows after it.
        columns = [pc.utf8_trim_whitespace(column) for column in cells.columns]
        filled = reduce(pc.or_, (pc.not_equal(column, "") for column in columns))
        table = pa.Table.from_arrays(columns, names)
        return table if pc.all(filled).as_py() else table.filter(filled)

    def locate(self, row: int) -> str:
        return f"{self._path}:{next(islice(self._data_rows(), row, None)).line}"

    def _rows(self, separator: str, *, strict: bool = False) -> Iterator[_Row]:
        lines = io.TextIOWrapper(io.BytesIO(self._content), "utf-8", newline="")
        reader = csv.reader(lines, delimiter=separator, strict=strict)
        line = 1
        try:
            for cells in reader:
                if any(map(str.strip, cells)):
                    yield _Row(line, reader.line_num, cells)
                line = reader.line_num + 1
        except csv.Error:
            raise DataError(f"{self._path}:{line}: a quote is opened and not closed.") from None

    def _data_rows(self, *, strict: bool = False) -> Iterator[_Row]:
        rows = self._rows(self.separator, strict=strict)
        return (row for row in rows if row.line > self._lines_before_data)

    def _regularity(self, separator: str) -> int:
        """How many of the first rows it splits into as many cells as the header."""
        first_rows = list(islice(self._rows(separator), _ROWS_LOOKED_AT))
        rows = _skip_titles(first_rows)
        if len(rows) < len(first_rows) and re.fullmatch(
            r"[-+]?\d+,\d+", separator.join(rows[0].cells)
        ):
            return 0  # One column with decimal commas, whose header is no title.
        widths = [len(row.cells) for row in rows]
        return widths.count(widths[0]) if widths and widths[0] > 1 else 0

    def _skip_if_empty(self, row: pyarrow.csv.InvalidRow) -> str:
        return "error" if row.text.replace(self.separator, "").replace('"', "").strip() else "skip"

    def _check_rows(self) -> None:
        width = len(self._first.cells)
        for index, row in enumerate(self._data_rows(strict=True)):
            if len(row.cells) != width:
                hint = " Put quotes around a cell that holds the separator."
                if index == 0 and self._has_header:
                    hint += f" If line {self._first.line} is a title, start it with #."
                raise DataError(
                    f"{self._path}:{row.line}: this row has {len(row.cells)} "
                    f"{'cells' if len(row.cells) > 1 else 'cell'}, and the "
                    f"{'header' if self._has_header else 'row'} on line {self._first.line} has "
                    f"{width}.{hint if len(row.cells) > width else ''}"
                )


def _as_utf8(content: bytes, file: TableFile) -> bytes:
    try:
        text = content.decode(file.encoding)
    except UnicodeError:
        text = None
    if text is None or "\0" in text:
        raise DataError(
            f"{file.path} is not {file.encoding.upper()} text. Save it as CSV in UTF-8, "
            "or name its encoding, such as cp1252 or utf-16, in the config or with "
            "--set train_set.encoding=..."
        )
    return text.removeprefix("\ufeff").encode()


def _without_spaces_around_quotes(content: bytes, separator: str) -> bytes:
    """In `1, "a, b"` the quotes would not count, since they do not start the cell."""
    if separator == " " or not (b' "' in content or b'" ' in content):
        return content
    cell_start = rf"(?<![^\r\n{re.escape(separator)}])"
    return re.sub(rf'{cell_start} *+("(?:[^"]++|"")*+") *+'.encode(), rb"\1", content)


def _skip_titles(rows: Sequence[_Row]) -> Sequence[_Row]:
    """From the header on. A title is a comment, or reaches at most halfway across the table."""
    reaches = [max(n for n, cell in enumerate(row.cells, 1) if cell.strip()) for row in rows]
    widths = Counter(reversed(reaches))
    width = max(widths, key=widths.__getitem__, default=0)
    for index, (row, reach) in enumerate(zip(rows, reaches, strict=True)):
        if reach > width / 2 and (reach >= width or not row.cells[0].startswith("#")):
            return rows[index:]
    return rows


def _spans_lines(column: pa.ChunkedArray) -> bool:
    return any(pc.any(pc.match_substring(column, end)).as_py() for end in "\r\n")
