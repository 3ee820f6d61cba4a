"""Finds the rows of a sheet that are no samples: more headers, totals and notes.

Each kind that is left out is named with its line, and `keep_lines` overrules it.
"""

import re
from collections.abc import Callable, Sequence

import numpy as np
import pyarrow.compute as pc

from trainer.api import listing, warn
from trainer_data.readers import numbers
from trainer_data.readers.columns import Spellings, Written, cells_at
from trainer_data.readers.numbers import Array
from trainer_data.readers.sheets import totals
from trainer_data.readers.sheets.layout import MOST_NOTES, Layout, holds_number, is_word
from trainer_data.readers.table_file import TableFile

_MOST_HEADER_ROWS = 4


class ExtraRows:
    def __init__(
        self,
        columns: Sequence[Written],
        layout: Layout,
        lines: Callable[[Sequence[int]], list[int]],
        file: TableFile,
    ) -> None:
        self.columns, self._layout, self._lines, self._file = columns, layout, lines, file
        #: The rows of the sheet that `columns` still have.
        self.rows: Array = np.arange(columns[0].rows)

    def leave_out(self) -> None:
        if self._file.header:
            self._drop(self._repeated_headers(), "the header over again")
            self._drop(self._header_rows(), "a further row of the header")
        self._drop(self._notes(), "a note below the table")
        found = totals.find_totals(self.columns, self._layout.numeric, len(self.rows))
        if found.stray is not None:
            self._name_doubtful(found.stray, "stands below the total, but is no statistic of the")
        self._drop(found.rows, "a total or a statistic of other rows")
        last = len(self.rows) - 1
        if last > 1 and any(self._layout.numeric) and totals.is_called_total(self.columns, last):
            self._name_doubtful(last, "is named like a total, but is not the sum of the")

    def _drop(self, rows: Sequence[int], what: str) -> None:
        if not rows or len(rows) == len(self.rows):
            return
        lines = zip(rows, self._lines(self.rows[list(rows)].tolist()), strict=True)
        dropped = {row: line for row, line in lines if not self._file.keeps(line)}
        if not dropped:
            return
        first, *others = dropped.values()
        likewise = f" Other such lines: {listing(others, 8)}." if others else ""
        warn(
            f"{self._file.path}:{first}: line {first} is {what}, and is left out.{likewise} To say "
            f"so, list {self._file.item(first)} in skip_lines. If it is a sample, set "
            f"{self._file.how_to_list('keep_lines', first)}"
        )
        kept = np.delete(np.arange(len(self.rows)), list(dropped))
        self.columns, self.rows = [column.take(kept) for column in self.columns], self.rows[kept]

    def _cells(self, row: int) -> list[str]:
        return [cells_at(column, [row])[0].as_py() for column in self.columns]

    def _repeated_headers(self) -> list[int]:
        """Files that were joined end to end have them, each perhaps with a byte-order mark."""
        named = [(n.strip(), c) for n, c in zip(self._layout.names, self.columns, strict=True) if n]
        if not any(is_word(name) for name, _ in named) or (
            len(named) == 1 and not any(self._layout.numeric)
        ):
            return []
        same = np.ones(len(self.rows), bool)
        for name, column in named:
            if isinstance(column, Spellings):
                texts = pc.utf8_trim(column.texts, '\ufeff"')
                same &= column.per_cell(numbers.as_numpy(pc.equal(texts, name)))
            else:
                same &= holds_number(name)
            if not same.any():
                break
        return list(np.flatnonzero(same).tolist())

    def _header_rows(self) -> list[int]:
        """Such as units. They have words of their own over the numbers, and no number."""
        places = [place for place, holds in enumerate(self._layout.numeric) if holds]
        found: list[int] = []
        for row in range(min(_MOST_HEADER_ROWS, len(self.rows) - 2)):
            cells = self._cells(row)
            if any(holds_number(cells[place]) for place in places):
                break
            words = sum(self._is_own_word(cells[place], place) for place in places)
            # pandas ends a header of several rows with the name of its index, alone in a row.
            names_index = found and not any(cells[1:]) and not re.search(r"\d", cells[0])
            # A single word beside other cells may be a slip in a sample.
            is_alone = words == 1 and sum(map(is_word, cells)) == 1 and len(cells) > 1
            if not (words > 1 or is_alone or names_index):
                break
            found.append(row)
        return found

    def _is_own_word(self, cell: str, place: int) -> bool:
        """Whether it is a word that no sample further down has."""
        column = self.columns[place]
        if not is_word(cell) or re.match(r"[<>~≤≥]?\s*[-+]?\d[\d.,]*($|[^/\d.,])", cell):
            return False
        if cell.lower() in map(str.lower, self._file.missing_values):
            return False
        assert isinstance(column, Spellings)
        same = column.per_cell(numbers.as_numpy(pc.equal(column.texts, cell)))
        return not same[_MOST_HEADER_ROWS:].any()

    def _notes(self) -> list[int]:
        """From the first that reads like one, since its further lines may read like anything."""
        last, layout = len(self.rows) - 1, self._layout
        first = last + 1
        for row in range(last, max(last - MOST_NOTES, 0), -1):
            cells = self._cells(row)
            if layout.is_note(cells):
                first = row
            elif not layout.is_lone_text(cells):
                break
        return list(range(first, last + 1))

    def _name_doubtful(self, row: int, doubt: str) -> None:
        file, (line,) = self._file, self._lines([int(self.rows[row])])
        if not file.keeps(line):
            warn(
                f"{file.path}:{line}: line {line} {doubt} other rows, so it is a sample. To say "
                f"so, list {file.item(line)} in keep_lines. If it is none, set "
                f"{file.how_to_list('skip_lines', line)}"
            )
