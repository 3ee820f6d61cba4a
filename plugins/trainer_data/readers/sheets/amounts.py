"""The figures of a sheet's columns of numbers, among which totals are looked for."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from trainer_data.readers import numbers
from trainer_data.readers.columns import PlainNumbers, Spellings, Written
from trainer_data.readers.numbers import Array

#: Figures may be shown rounded, and added before that.
_TOLERANCE = 1e-3
_FIRST_ROWS = 10_000
#: With fewer figures added up, a row without a name may well be their sum by chance.
FEWEST_PARTS = 4


class Amounts:
    """Gives each column's figures in turn. Those of a large table are slow to get, and not kept."""

    def __init__(self, columns: Sequence[Written]) -> None:
        self._columns, self.rows = columns, columns[0].rows
        self.are_few = self.rows <= _FIRST_ROWS

    def __iter__(self) -> Iterator[Array]:
        return iter(self.first) if self.are_few else map(_figures, self._columns)

    @cached_property
    def first(self) -> list[Array]:
        """Of the first rows, or of all if they `are_few`."""
        return self.at(np.arange(min(self.rows, _FIRST_ROWS)))

    def at(self, rows: Array) -> list[Array]:
        return [_figures(column, rows) for column in self._columns]


def agree(stated: Array, sums: Array) -> Array:
    return np.asarray((stated != 0) & (np.abs(stated - sums) <= _TOLERANCE * np.abs(sums)))


def outweighs(stated: Array, parts: Array, their_size: Array) -> Array:
    """Whether it is well above the mean size of its parts. Among 1 and -1, a sum of 1 is chance."""
    return np.asarray(np.abs(stated) * parts > 1.5 * their_size)


def _figures(column: Written, rows: Array | None = None) -> Array:
    """With the decimal mark that suits this column, since the table's is not known yet."""
    if isinstance(column, PlainNumbers):
        values = column.values if rows is None else column.values[rows]
    else:
        column = column if rows is None else Spellings(column.cells(rows))
        some = numbers.bare(column.texts[:1000])
        mark = max(numbers.NUMBER, key=lambda m: numbers.matches(some, numbers.NUMBER[m]).sum())
        values = column.per_cell(numbers.parse(column.texts, mark))
    return np.where(np.isinf(values), np.nan, values)
