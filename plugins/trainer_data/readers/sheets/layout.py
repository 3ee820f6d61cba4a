"""Finds the header among a sheet's first rows, and the notes below its last."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import pyarrow as pa

from trainer.api import DataError, warn
from trainer_data.readers.numbers import NO_VALUE, is_number
from trainer_data.readers.table_file import NoRows, TableFile, how_to_set

MOST_NOTES = 30
_NO_VALUE = frozenset(NO_VALUE)
_COLONS = ":\N{FULLWIDTH COLON}"
#: How a remark starts: with a footnote's sign, or as `Source: ...` does.
_REMARK = re.compile(
    rf"[#*†©(\[]\s*\w.* |[※\N{{FULLWIDTH LEFT PARENTHESIS}}]|[^\W\d][\w .()]*[{_COLONS}]"
)
_FEWEST_WORDS_IN_A_SENTENCE = 3
#: For scripts that have no spaces.
_FEWEST_LETTERS_IN_A_SENTENCE = 12


class Row(NamedTuple):
    line: int
    last_line: int
    cells: list[str]

    @property
    def reach(self) -> int:
        """The number of its last filled cell."""
        return max(number for number, cell in enumerate(self.cells, 1) if cell.strip())


class Layout:
    """What the first rows that are not empty say of a sheet's columns."""

    def __init__(self, rows: Sequence[Row], file: TableFile) -> None:
        if not rows:
            raise DataError(f"{file.path} is empty.")
        self._file = file
        rows = skip_titles(rows) if file.header else rows
        self._first, body = rows[0], rows[1:] if file.header else rows
        if not body:
            raise NoRows(f"{file.path} has no rows below its header.")
        self.lines_before_data = body[0].line - 1
        #: The number of cells in most rows.
        self.width = commonest(len(row.cells) for row in body)
        self.names = self._names(body)
        #: Whether each column holds numbers, as far as these rows show.
        self.numeric = numeric_columns(body, len(self.names))
        usually_filled = commonest(len(_filled(row.cells)) for row in body)
        self._most_in_a_note = min(len(self.names) // 2, usually_filled - 1)
        #: The rows that show what a sample's cells look like.
        self._samples = [row.cells for row in body if len(_filled(row.cells)) >= usually_filled]
        self._warned = False

    def fitted(self, rows: Iterable[Row]) -> Iterator[list[str]]:
        """The cells of each row, one for each name. Uneven rows at the end may be notes."""
        notes: list[Row] = []
        for row in rows:
            cells = self._fit(row)
            if cells is not None and not notes:
                yield cells
                continue
            notes.append(row)
            if len(notes) > MOST_NOTES or not self.is_note(row.cells) or self._file.keeps(row.line):
                raise self._misfit(notes[0])
        if notes and notes[0].line == self.lines_before_data + 1:
            raise self._misfit(notes[0])
        if notes:
            warn(
                f'{self._file.path}:{notes[0].line}: "{notes[0].cells[0][:60]}" and any lines '
                "after it are left out, as notes below the table. To say so, set "
                f"{self._file.how_to_list('skip_lines', f'{notes[0].line}-')}"
            )

    def is_note(self, cells: Sequence[str]) -> bool:
        """Whether a row at the end is a remark, and not a sample that lacks some cells."""
        filled, first = _filled(cells), cells[0].strip()
        is_whole = len(cells) == len(self.names)
        if is_whole and len(filled) > self._most_in_a_note:
            is_labelled = len(filled) == 2 and first.endswith(tuple(_COLONS))
            return is_labelled and is_word(filled[1]) and self._is_remark(cells)
        if self._is_remark(cells) or (self.numeric[0] and is_word(first)):
            return True
        return not is_whole and not any(map(holds_number, filled))

    def is_lone_text(self, cells: Sequence[str]) -> bool:
        """Whether it may be a line of a note, as well as a sample with nothing but a name."""
        filled = _filled(cells)
        return len(filled) <= self._most_in_a_note and all(map(is_word, filled))

    def _is_remark(self, cells: Sequence[str]) -> bool:
        """Whether its first text reads like one, and the samples' cells in that column do not."""
        place, text = next((n, cell.strip()) for n, cell in enumerate(cells) if cell.strip())
        usual = [row[place].strip() for row in self._samples if place < len(row)]
        usual = [cell for cell in usual if cell != text]
        if is_prose(usual):
            return False
        if _REMARK.match(text):
            return 2 * sum(bool(_REMARK.match(cell)) for cell in usual) <= len(usual)
        words = len(text.split())
        is_sentence = words >= _FEWEST_WORDS_IN_A_SENTENCE or (
            len(text) >= _FEWEST_LETTERS_IN_A_SENTENCE and not re.search("[A-Za-z]", text)
        )
        is_longer = all(
            len(text) > 2 * len(cell) or words > len(cell.split()) + 1 for cell in usual
        )
        return is_sentence and is_longer and self.is_lone_text(cells)

    def _names(self, body: Sequence[Row]) -> list[str]:
        cells = self._first.cells
        if not self._file.header:
            return [str(number + 1) for number in range(len(cells))]
        if self.width == len(cells) + 1 and self._has_row_names(body):
            return ["", *cells]
        return cells[: max(self.width, self._first.reach)]

    def _has_row_names(self, body: Sequence[Row]) -> bool:
        """R writes no header cell for them. An unquoted separator in each row looks much alike."""
        rows = [row for row in body if len(row.cells) == self.width]
        if self._file.row_names is not None or all(row.reach < self.width for row in rows):
            return bool(self._file.row_names)
        firsts = [row.cells[0].strip() for row in rows]
        if all(name.isdecimal() for name in firsts):
            are_names = all(float(a) < float(b) for a, b in pairwise(firsts))
        else:
            are_names = len(set(firsts)) == len(firsts) and all(map(is_word, firsts))
        if not are_names or len(rows) < 3:
            return False
        warn(
            f"{self._file.path}:{self._first.line}: the header is one cell short, so each row's "
            "first cell is taken for its name, and left out. To say so, set "
            f"{how_to_set('row_names', 'true')}"
        )
        return True

    def _fit(self, row: Row) -> list[str] | None:
        """Without the empty cells that a separator at the line's end makes."""
        count = len(self.names)
        if len(row.cells) == count:
            return row.cells
        if len(row.cells) < count or row.reach > count:
            return None
        if len(row.cells) != self.width and not self._warned:
            self._warned = True
            warn(
                f"{self._file.path}:{row.line}: unlike most rows, this one ends in a spare "
                "separator. If one of its cells holds the separator, put quotes around that."
            )
        return row.cells[:count]

    def _misfit(self, row: Row) -> DataError:
        count, first = len(row.cells), self._first
        hints = []
        if count > len(self.names):
            hints.append("Put quotes around a cell that holds the separator.")
        if count == 1:
            hints.append("Quotes around a whole row make it one cell.")
        if count > len(self.names) and count == self.width and self._file.header:
            hints.append(f"If line {first.line} is a title, start it with #.")
            if count == len(self.names) + 1:
                hints.append("If each row starts with its name, set row_names = true.")
        hints.append(
            f"If the row is no sample, set {self._file.how_to_list('skip_lines', row.line)}"
        )
        return DataError(
            f"{self._file.path}:{row.line}: this row has {count} "
            f"{'cells' if count > 1 else 'cell'}, and the "
            f"{'header' if self._file.header else 'row'} on line {first.line} has "
            f"{len(first.cells)}. {' '.join(hints)}"
        )


def skip_titles(rows: Sequence[Row]) -> Sequence[Row]:
    """From the header on."""
    rows = skip_short_titles(rows)
    width = commonest(row.reach for row in rows)
    start = next((index for index, row in enumerate(rows) if row.reach >= width), 0)
    return rows[start:] if start and is_header(rows[start - 1], rows[start:]) else rows


def skip_short_titles(rows: Sequence[Row]) -> Sequence[Row]:
    """Without the first rows that are comments, or reach at most halfway across the table."""
    width = commonest(row.reach for row in rows)
    for index, row in enumerate(rows):
        if row.reach > width / 2 and (row.reach >= width or not row.cells[0].startswith("#")):
            return rows[index:]
    return rows


def is_header(above: Row, rows: Sequence[Row]) -> bool:
    """Whether the first of `rows` has words over numbers, or is set off by an empty line."""
    first, *body = rows
    if not body:
        return False
    numeric = numeric_columns(body, len(first.cells))
    over_numbers = [cell for cell, holds in zip(first.cells, numeric, strict=True) if holds]
    if over_numbers:
        return all(is_word(cell) or not cell.strip() for cell in over_numbers) and any(
            map(is_word, over_numbers)
        )
    return first.line > above.last_line + 1 and body[0].line == first.last_line + 1


def numeric_columns(rows: Sequence[Row], width: int) -> list[bool]:
    """For each column, whether most of its cells that have a value are numbers."""
    whole = [row.cells[:width] for row in rows if len(row.cells) >= width]
    cells = [cell.strip() for row in whole for cell in row]
    numbers = is_number(pa.array(cells, pa.string())).reshape(-1, width).sum(axis=0)
    values = [sum(cell.lower() not in _NO_VALUE for cell in cells[n::width]) for n in range(width)]
    return list((2 * numbers > values).tolist())


def _filled(cells: Sequence[str]) -> list[str]:
    return [cell.strip() for cell in cells if cell.strip()]


def is_prose(cells: Sequence[str]) -> bool:
    """Whether they are free text, which may say anything without being a note or a total."""
    return 2 * sum(len(cell.split(maxsplit=4)) > 4 for cell in cells) > len(cells)


def holds_number(cell: str) -> bool:
    return bool(is_number(pa.array([cell.strip()]))[0])


def is_word(cell: str) -> bool:
    return cell.strip().lower() not in _NO_VALUE and not holds_number(cell)


def commonest(numbers: Iterable[int]) -> int:
    """Of several, the one that came last."""
    counts = Counter(reversed(list(numbers)))
    return max(counts, key=counts.__getitem__, default=0)
