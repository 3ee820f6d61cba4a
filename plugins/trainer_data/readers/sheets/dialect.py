"""Finds what separates the cells of a text, and undoes padding and quoting that would hide it."""

import codecs
import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import dropwhile, islice
from typing import IO

from trainer.api import DataError
from trainer_data.readers.sheets.layout import (
    Row,
    commonest,
    holds_number,
    skip_short_titles,
    skip_titles,
)
from trainer_data.readers.sheets.preamble import ROWS_LOOKED_AT, first_rows
from trainer_data.readers.table_file import TableFile, how_to_set

IF_QUOTES_ARE_TEXT = f"If quotes are part of the text, set {how_to_set('quotes', 'false')}"
#: Commas come last, since they also stand inside cells: `Weight, kg;1,5`.
_GUESSED = {"tab": "\t", "semicolon": ";", "bar": "|", "comma": ","}
_SEPARATORS = {**_GUESSED, "space": " "}
_BYTES_LOOKED_AT = 2**20
_QUOTED_LINE = re.compile(rb'(?<![^\r\n])"((?:[^"\r\n]++|"")*+)"[,;]*+(?![^\r\n])')

# The default is 128 kB, less than a text column may hold. There is no setting per reader.
csv.field_size_limit(max(csv.field_size_limit(), 2**24))


def split(
    stream: IO[bytes], separator: str, file: TableFile, *, strict: bool = False
) -> Iterator[Row]:
    """The rows that are neither empty nor skipped."""
    with io.TextIOWrapper(stream, "utf-8-sig", "replace", newline="") as text:
        # A skipped line is never parsed, so it may hold a stray quote.
        blanked = ("\n" if file.skips(n) else line for n, line in enumerate(text, start=1))
        reader = csv.reader(
            blanked if file.skip_lines else text,
            delimiter=separator,
            quoting=csv.QUOTE_MINIMAL if file.quotes else csv.QUOTE_NONE,
            strict=strict,
        )
        line = 1
        try:
            for cells in reader:
                if any(map(str.strip, cells)):
                    yield Row(line, reader.line_num, cells)
                line = reader.line_num + 1
        except csv.Error:
            raise DataError(
                f"{file.path}:{line}: a quote is opened and not closed. {IF_QUOTES_ARE_TEXT}"
            ) from None


def normalized(content: bytes, file: TableFile) -> tuple[bytes, str]:
    """The text with its lines in their places, and its separator. Most texts stay as they are."""
    if file.quotes and _has_quoted_rows(content, file):
        content = _unquoted(content)
    if file.separator:
        separator = _SEPARATORS[file.separator]
    else:
        regularity = {mark: _regularity(content, mark, file) for mark in _GUESSED.values()}
        separator = max(regularity, key=regularity.__getitem__)
        if not regularity[separator] and _is_spaced(content, file):
            return _with_single_spaces(content), " "
    if separator == " ":
        is_aligned = not _has_single_spaces(_first_rows(content, " ", file))
        return _with_single_spaces(content) if is_aligned else content, " "
    return _without_spaces_around_quotes(content, separator) if file.quotes else content, separator


def _first_rows(content: bytes, separator: str, file: TableFile) -> list[Row]:
    return first_rows(split(io.BytesIO(content), separator, file), file)


def _regularity(content: bytes, separator: str, file: TableFile) -> float:
    """How many of the first rows it splits into as many cells as the header."""
    with_titles = _first_rows(content, separator, file)
    rows = skip_short_titles(with_titles)
    if len(rows) < len(with_titles) and re.fullmatch(
        r"[-+]?\d+,\d+", separator.join(rows[0].cells)
    ):
        return 0  # One column with decimal commas, whose header is no title.
    if len(rows) == len(with_titles) - 1 and _are_sentences(rows):
        return 0
    widths = [len(row.cells) for row in skip_titles(rows)]
    if not widths or widths[0] == 1:
        return 0
    usual = commonest(widths)
    if usual > 1 and abs(usual - widths[0]) == 1:  # Row names, or a separator at the lines' ends.
        return widths.count(usual) + 0.5
    return widths.count(widths[0])


def _are_sentences(rows: Sequence[Row]) -> bool:
    """Whether the separator is their punctuation, so that the line above is a column's name."""
    cells = [cell for row in rows for cell in row.cells]
    is_spaced = all(cell.startswith(" ") for row in rows for cell in row.cells[1:])
    has_phrases = any(len(cell.split()) > 1 for cell in cells)
    return (
        is_spaced and has_phrases and not any(map(holds_number, [*rows[0].cells, *rows[-1].cells]))
    )


def _has_quoted_rows(content: bytes, file: TableFile) -> bool:
    """A spreadsheet that took each line for one cell saves it in quotes."""
    start = content[:_BYTES_LOOKED_AT].removeprefix(codecs.BOM_UTF8)
    uncommented = dropwhile(lambda line: line.startswith((b"# ", b'"# ')), start.splitlines())
    lines = [line for line in islice(uncommented, ROWS_LOOKED_AT) if line.strip()]
    if not lines or not all(map(_QUOTED_LINE.fullmatch, lines[len(lines) // 2 :])):
        return False
    inner = _unquoted(b"\n".join(lines))
    for separator in _GUESSED.values():
        rows = skip_short_titles(_first_rows(inner, separator, file._replace(skip_lines=())))
        widths = {len(row.cells) for row in rows}
        if len(widths) == 1 and widths != {1} and not _is_one_column(rows):
            return True
    return False


def _is_one_column(rows: Sequence[Row]) -> bool:
    """Whether the quotes are there because the cells of a single column hold a separator."""
    first, last = rows[0], rows[-1]
    if len(first.cells) == 2 and first.cells[1].startswith(" "):  # As in `Weight, kg`.
        return True
    if holds_number(",".join(first.cells)):
        return True
    # What was taken for a title is the column's name, unless a header over numbers follows it.
    is_header = not any(map(holds_number, first.cells)) and any(map(holds_number, last.cells))
    return first.line > 1 and not is_header


def _unquoted(content: bytes) -> bytes:
    content = content.removeprefix(codecs.BOM_UTF8)
    return _QUOTED_LINE.sub(lambda line: line[1].replace(b'""', b'"'), content)


def _is_spaced(content: bytes, file: TableFile) -> bool:
    """Whether what would be a single column is several, with numbers among them."""
    rows = _first_rows(_with_single_spaces(content[:_BYTES_LOOKED_AT]), " ", file)
    rows = [row for row in rows if not row.cells[0].startswith("#")]
    if len(rows) < 2:
        return False
    first, last = rows[0].cells, rows[-1].cells
    widths = [len(row.cells) for row in rows[1:]]
    if len(first) < 2 or commonest(widths) - len(first) not in (0, 1):
        return False
    are_grouped_digits = all(holds_number(" ".join(row.cells)) for row in rows[1:])
    return not are_grouped_digits and any(map(holds_number, [*rows[1].cells, *last]))


def _has_single_spaces(rows: Sequence[Row]) -> bool:
    """Whether two spaces in a row stand around an empty cell, and do not line up columns."""
    rows = skip_short_titles(rows)
    if len({len(row.cells) for row in rows}) != 1:
        return False
    return all(map(any, zip(*(row.cells for row in rows), strict=True)))


def _with_single_spaces(content: bytes) -> bytes:
    content = content.removeprefix(codecs.BOM_UTF8).replace(b"\t", b" ")
    at_an_end = rb"(?<![^\r\n]) ++| ++(?![^\r\n])"
    return re.sub(rb'("[^"\r\n]*+")|' + at_an_end + rb"|( ) ++", rb"\1\2", content)


def _without_spaces_around_quotes(content: bytes, separator: str) -> bytes:
    """In `1, "a, b"` the quotes would not count, since they do not start the cell."""
    end = content.rfind(b'"') + 2  # Often only the header has quotes.
    if content.find(b' "', 0, end) < 0 and content.find(b'" ', 0, end) < 0:
        return content
    cell_start = rf"(?<![^\r\n{re.escape(separator)}])"
    pattern = rf'{cell_start} *+("(?:[^"]++|"")*+") *+'.encode()
    return re.sub(pattern, rb"\1", content.removeprefix(codecs.BOM_UTF8))
