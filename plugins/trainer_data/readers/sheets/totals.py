"""Finds the rows that only add up other rows. A name alone never tells: the figures must agree."""

from collections.abc import Sequence

import numpy as np

from trainer_data.readers import numbers
from trainer_data.readers.columns import PlainNumbers, Spellings, Written, cells_at
from trainer_data.readers.numbers import Array

_SUM_WORDS = (
    "(sub|grand|eind)?tota(l|ls|le|li|les|ux|al|lt)|sum|sums|summe|summa|suma|soma|somme|overall|"
    "(zwischen|gesamt)(summe|ergebnis)|gesamt|insgesamt|ergebnis|razem|toplam|итого|всего|"
    "[合总總小][计計]|합계"
)
_MEAN_WORDS = "mean|average|avg|mittelwert|durchschnitt|moyenne|promedio|média|gemiddelde|平均"
#: Figures may be shown rounded, and added before that.
_TOLERANCE = 1e-3
#: A total without a name must be this many times any other row, which chance does not bring.
_TOWERS = 2.5
_LAST_ROWS = 4


def find_totals(columns: Sequence[Written], numeric: Sequence[bool], rows: int) -> list[int]:
    """Subtotals of the rows since the one before, and totals or means of all, first or last."""
    amounts = [column for column, holds in zip(columns, numeric, strict=True) if holds]
    if not amounts or rows < 3:
        return []
    texts = [c for c in columns if isinstance(c, Spellings) and numbers.may_have_letters(c.texts)]
    says_sum = _says(texts, _SUM_WORDS, rows)
    is_total = _subtotals(amounts, says_sum)
    ends = np.unique([0, *range(max(rows - _LAST_ROWS, 0), rows)])
    means = ends[_says([Spellings(text.cells(ends)) for text in texts], _MEAN_WORDS, len(ends))]
    named = [row for row in ends.tolist() if says_sum[row] or row in means]
    for row in sorted({0, rows - 1, *named}, reverse=True):
        others = ~is_total
        others[row] = False
        if row in named:
            # The other named rows at the ends are totals too, or else samples.
            unnamed = others.copy()
            unnamed[named] = False
            is_total[row] |= any(
                _sums_up(amounts, row, parts, or_averages=row in means)
                for parts in (unnamed, others)
            )
        elif _may_tower(amounts, row, rows):
            is_total[row] = _towers(amounts, row, others)
    return list(np.flatnonzero(is_total).tolist())


def is_called_total(columns: Sequence[Written], row: int) -> bool:
    """Whether it says just `Total` or the like, in a column where no other row does."""
    name = rf"(?i)^(grand )?({_SUM_WORDS}|{_MEAN_WORDS}):?$"
    return any(
        column.counts()[numbers.matches(column.texts, name)].sum() == 1
        for column in columns
        if isinstance(column, Spellings) and numbers.matches(cells_at(column, [row]), name)[0]
    )


def _says(texts: Sequence[Spellings], words: str, rows: int) -> Array:
    found = np.zeros(rows, bool)
    for column in texts:
        says = numbers.matches(column.texts, rf"(?i)(^|\PL)({words})($|\PL)")
        if says.any():
            found |= column.per_cell(says)
    return found


def _subtotals(amounts: Sequence[Written], says_sum: Array) -> Array:
    is_total, named = np.zeros(len(says_sum), bool), np.flatnonzero(says_sum)
    if not len(named):
        return is_total
    # Each named row is set against the rows back to the named row before it.
    starts = np.concatenate([[0], named[:-1] + 1])
    agreeing, filled = np.zeros((2, len(named)), int)
    for values in map(_figures, amounts):
        before = np.concatenate([[0], np.nancumsum(values)])
        stated = values[named]
        filled += np.nan_to_num(stated) != 0
        agreeing += _agree(stated, before[named] - before[starts])
    agrees = (agreeing > 0) & (2 * agreeing >= filled)
    # Among the many rows of a shop called Total, a few will agree by chance.
    if 2 * agrees.sum() >= len(named) and (agrees & (named - starts > 1)).any():
        is_total[named[agrees]] = True
    return is_total


def _sums_up(amounts: Sequence[Written], row: int, others: Array, *, or_averages: bool) -> bool:
    sums = means = filled = 0
    for values in map(_figures, amounts):
        parts = values[others & ~np.isnan(values)]
        if np.nan_to_num(values[row]) and len(parts) > 1:
            filled += 1
            sums += bool(_agree(values[row], parts.sum()))
            means += bool(abs(values[row] - parts.mean()) <= 0.02 * parts.std())
    return bool(sums or (or_averages and means)) and 2 * (sums + means) >= filled


def _may_tower(amounts: Sequence[Written], row: int, rows: int) -> bool:
    """A look at a few rows, which spares most tables the reading of all their figures."""
    some = np.array([row, *range(1, min(rows - 1, 50))])
    figures = (np.abs(np.nan_to_num(_figures(column, some))) for column in amounts)
    return any(values[0] > _TOWERS * values[1:].max() for values in figures)


def _towers(amounts: Sequence[Written], row: int, others: Array) -> bool:
    sums = filled = 0
    for values in map(_figures, amounts):
        parts = np.nan_to_num(values[others])
        filled += bool(np.nan_to_num(values[row]))
        towers = abs(values[row]) > _TOWERS * np.abs(parts).max(initial=0)
        sums += bool(towers and len(parts) > 9 and _agree(values[row], parts.sum()))
    return sums > 0 and 2 * sums >= filled


def _agree(stated: Array, sums: Array) -> Array:
    return np.asarray((stated != 0) & (np.abs(stated - sums) <= _TOLERANCE * np.abs(sums)))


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
