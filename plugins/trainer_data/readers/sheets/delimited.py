"""Splits CSV and TSV text into columns.

Arrow does the work, a block at a time. It knows no line numbers and takes no uneven rows, so the
`csv` module looks at the first rows, takes over where Arrow stops, and finds a message's line.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache, partial
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from trainer.api import DataError, warn
from trainer_data.readers import numbers
from trainer_data.readers.columns import PlainNumbers, Spellings, Written, encoded
from trainer_data.readers.file_bytes import as_utf8, open_again
from trainer_data.readers.numbers import Text
from trainer_data.readers.sheets import dialect
from trainer_data.readers.sheets.layout import Layout, Row
from trainer_data.readers.sheets.preamble import first_rows
from trainer_data.readers.table_file import NoRows, TableFile

_BLOCK_BYTES_PER_COLUMN = 2**16
_LARGEST_BLOCK_BYTES = 2**23
_BYTES_LOOKED_AT = 2**16
_ROWS_PER_BLOCK = 10_000
_CELLS_COMPARED = 200_000
#: A text up to this size is kept. A larger one is read from its file again when it is needed.
_KEPT_BYTES = 2**24
#: How pandas writes a row of a single column that has no value.
_EMPTY_CELL = re.compile(rb'\n""(?![^\r\n])')

#: The text of each column, for some rows.
Block = Sequence[Text]


class _NeedsLines(Exception):
    """The rest of the file takes a reader that counts lines."""


class DelimitedText:
    def __init__(self, content: bytes, file: TableFile) -> None:
        self._file = file
        text, self.separator = dialect.normalized(as_utf8(content, file), file)
        self._is_large = len(text) > _KEPT_BYTES
        self._text = None if self._is_large and file.path.is_file() and text == content else text
        self.layout = Layout(first_rows(self._rows(), file, warns=True), file)
        header_lines = text[:_BYTES_LOOKED_AT].splitlines(True)[: self.layout.lines_before_data]
        self._has_quotes = file.quotes and text.rfind(b'"') >= sum(map(len, header_lines))
        if len(self.layout.names) == 1 and (empty := len(_EMPTY_CELL.findall(text))):
            warn(f'{file.path}: the rows that hold only "" are left out: {empty:,}.')
        self._version = self._version_of_file()

    def read(self) -> list[Written]:
        """Each column's trimmed cells, without the rows that are empty."""
        blocks = self._blocks()
        first = next(blocks, None)
        if first is None:
            raise NoRows(f"{self._file.path} has no rows below its header.")
        plain = [n for n, cells in enumerate(first) if self._is_large and _are_fractions(cells)]
        values: dict[int, list[pa.Array]] = {place: [] for place in plain}
        texts: dict[int, list[Text]] = {n: [] for n in range(len(first)) if n not in values}
        for block in chain([first], blocks):
            for place, chunks in texts.items():
                chunks.append(block[place])
            for place in list(values):
                values[place].append(numbers.plain(block[place]))
                if values[place][-1] is None:
                    del values[place]
        columns: dict[int, Written] = {n: _spellings(texts.pop(n)) for n in list(texts)}
        columns |= self._read_text([place for place in plain if place not in values])
        read_again = cache(partial(self._read_text, list(values)))

        def spellings(place: int) -> Spellings:
            return read_again()[place]

        for place in list(values):
            floats = numbers.as_numpy(pa.concat_arrays(values.pop(place)).fill_null(np.nan))
            head = pa.chunked_array([pc.utf8_trim_whitespace(first[place])])
            columns[place] = PlainNumbers(floats, head, partial(spellings, place))
        return [columns[place] for place in range(len(first))]

    def lines(self, rows: Sequence[int]) -> list[int]:
        """Where these rows start."""
        wanted, some = set(rows), islice(self._data_rows(), max(rows, default=-1) + 1)
        found = {index: row.line for index, row in enumerate(some) if index in wanted}
        return [found[row] for row in rows]

    def _read_text(self, places: Sequence[int]) -> dict[int, Spellings]:
        texts: dict[int, list[Text]] = {place: [] for place in places}
        for block in self._blocks() if places else ():
            for place in places:
                texts[place].append(block[place])
        return {place: _spellings(texts.pop(place)) for place in places}

    def _blocks(self) -> Iterator[Block]:
        if self._version_of_file() != self._version:
            raise DataError(f"{self._file.path} has changed while it was being read.")
        spans_lines = False
        for block in self._split():
            spans_lines = spans_lines or (self._has_quotes and any(map(_spans_lines, block)))
            yield block
        if spans_lines:
            self._check_quotes()

    def _split(self) -> Iterator[Block]:
        rows_read = 0
        try:
            for block in self._split_with_arrow():
                rows_read += len(block[0])
                yield block
        except (pa.ArrowInvalid, _NeedsLines):
            rows = self.layout.fitted(islice(self._data_rows(), rows_read, None))
            try:
                while some := list(islice(rows, _ROWS_PER_BLOCK)):
                    yield [pa.array(cells, pa.string()) for cells in zip(*some, strict=True)]
            except DataError:
                self._check_quotes()
                raise

    def _split_with_arrow(self) -> Iterator[Block]:
        layout, count = self.layout, len(self.layout.names)
        if any(lines.stop > layout.lines_before_data + 1 for lines in self._file.skip_lines):
            raise _NeedsLines
        names = [str(place) for place in range(max(count, layout.width))]
        block_size = min(_BLOCK_BYTES_PER_COLUMN * count, _LARGEST_BLOCK_BYTES)
        for batch in pyarrow.csv.open_csv(
            self._open(),
            pyarrow.csv.ReadOptions(
                column_names=names,
                skip_rows=layout.lines_before_data,
                block_size=block_size,
                use_threads=False,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.separator,
                quote_char=self._file.quotes and '"',
                newlines_in_values=self._has_quotes,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        ):
            block = _without_empty_rows(batch.columns)
            if any(numbers.matches(spare, r"\S").any() for spare in block[count:]):
                raise _NeedsLines
            if len(block[0]):
                yield block[:count]

    def _check_quotes(self) -> None:
        """A quote that is never closed swallows the rows after it."""
        swallowing = [row for row in self._rows(strict=True) if self._looks_like_several(row)]
        for line, last_line, _ in swallowing[:1]:
            warn(
                f"{self._file.path}:{line}: quotes make one row of the lines up to {last_line}, "
                f"though each has the tabs of a row. {dialect.IF_QUOTES_ARE_TEXT}"
            )

    def _looks_like_several(self, row: Row) -> bool:
        """Commas are too common in a text to tell."""
        if self.separator != "\t" or row.line == row.last_line or len(row.cells) == 1:
            return False
        lines = "\t".join(row.cells).split("\n")
        return all(line.count("\t") == len(row.cells) - 1 for line in lines)

    def _version_of_file(self) -> tuple[int, int] | None:
        if self._text is not None:
            return None
        status = self._file.path.stat()
        return status.st_size, status.st_mtime_ns

    def _open(self) -> pa.NativeFile:
        return open_again(self._file.path) if self._text is None else pa.BufferReader(self._text)

    def _rows(self, *, strict: bool = False) -> Iterator[Row]:
        return dialect.split(self._open(), self.separator, self._file, strict=strict)

    def _data_rows(self) -> Iterator[Row]:
        return (row for row in self._rows() if row.line > self.layout.lines_before_data)


def _without_empty_rows(block: Block) -> Block:
    empty = np.ones(len(block[0]), bool)
    for cells in block:
        empty &= numbers.as_numpy(pc.equal(pc.utf8_trim_whitespace(cells), ""))
        if not empty.any():
            return block
    return [cells.filter(pa.array(~empty)) for cells in block]


def _spans_lines(cells: Text) -> bool:
    return numbers.contains(cells, "\n") or numbers.contains(cells, "\r")


def _are_fractions(cells: Text) -> bool:
    """Whole numbers and values that recur may be codes, whose spelling matters."""
    return numbers.contains(cells, ".") and not _recur(cells) and numbers.plain(cells) is not None


def _recur(cells: Text) -> bool:
    return bool(2 * len(cells.unique()) <= len(cells))


def _spellings(chunks: Sequence[Text]) -> Spellings:
    cells = pa.chunked_array(chunks)
    texts, codes = encoded(cells) if _recur(cells[:_CELLS_COMPARED]) else (cells, None)
    return Spellings(pc.utf8_trim_whitespace(texts), codes)
