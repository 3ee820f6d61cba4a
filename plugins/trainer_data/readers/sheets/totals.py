"""Finds the rows that only sum up other rows. A name alone never tells: the figures must agree."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from trainer_data.readers import numbers
from trainer_data.readers.columns import Spellings, Written, cells_at
from trainer_data.readers.numbers import Array
from trainer_data.readers.sheets.amounts import FEWEST_PARTS, Amounts, agree, outweighs
from trainer_data.readers.sheets.layout import is_prose
from trainer_data.readers.sheets.subtotals import named_subtotals, nameless_subtotals

_SUM_WORDS = (
    "(sub|grand|eind)?tota(l|ls|le|li|les|ux|al|lt)|sum|sums|summe|summa|suma|soma|somme|overall|"
    "(zwischen|gesamt)(summe|ergebnis)|gesamt|insgesamt|ergebnis|razem|toplam|итого|всего|"
    "[合总總小][计計]|합계"
)
_MEAN_WORDS = "mean|average|avg|mittelwert|durchschnitt|moyenne|promedio|média|gemiddelde|平均"
_STATISTIC_WORDS = (
    "count|counts|median|std|stdev|stddev|sd|deviation|variance|minimum|maximum|anzahl|"
    "standardabweichung|médiane|mediana|écart|recuento|aantal|件数|计数|中央値|最[大小][値值]?"
)
#: These name samples too.
_SHORT_STATISTIC_WORDS = "min|max|n"
#: A total without a name must be this many times any other row, which chance does not bring.
_TOWERS = 2.5
_LAST_ROWS = 12
_ROWS_COMPARED = 1000


class Totals(NamedTuple):
    rows: list[int]
    #: The first row that is none of those, and yet stands below the total of all.
    stray: int | None = None


def find_totals(columns: Sequence[Written], numeric: Sequence[bool], rows: int) -> Totals:
    """Subtotals, and the totals and other statistics of all rows that stand first or last."""
    if not any(numeric) or rows < 3:
        return Totals([])
    amounts = Amounts([column for column, holds in zip(columns, numeric, strict=True) if holds])
    texts = [c for c in columns if isinstance(c, Spellings) and numbers.may_have_letters(c.texts)]
    says_sum = _says(texts, _SUM_WORDS, rows)
    is_total, is_nameless = named_subtotals(amounts, says_sum), np.zeros(rows, bool)
    for blank in _blank_names(columns, numeric):
        is_total |= nameless_subtotals(amounts, blank | says_sum)
        is_nameless |= blank
    return _Ends(amounts, texts, says_sum, is_nameless, is_total).totals()


class _Ends:
    """The first row and the last ones, where a row may sum up all the others."""

    def __init__(
        self,
        amounts: Amounts,
        texts: Sequence[Spellings],
        says_sum: Array,
        is_nameless: Array,
        is_subtotal: Array,
    ) -> None:
        self._amounts, self._is_total, rows = amounts, is_subtotal.copy(), amounts.rows
        self._last = list(range(max(rows - _LAST_ROWS, 2), rows))
        self._ends = ends = np.array([0, *self._last])
        names = [Spellings(text.cells(ends)) for text in texts]
        self._means, self._statistics, self._short = (
            set(ends[_says(names, words, len(ends))].tolist())
            for words in (_MEAN_WORDS, _STATISTIC_WORDS, _SHORT_STATISTIC_WORDS)
        )
        self._sums = set(ends[says_sum[ends]].tolist())
        self._nameless = set(ends[is_nameless[ends]].tolist())
        self._named = self._sums | self._means | self._statistics | self._short
        samples = set(self._last) - self._named - self._nameless
        #: The rows below the last that is plainly a sample.
        self._foot = [row for row in self._last if row > max(samples, default=0)]

    def totals(self) -> Totals:
        is_total, towering = self._is_total, _may_tower(self._amounts, self._ends)
        for row in reversed(self._ends.tolist()):
            is_total[row] = is_total[row] or self._is_sum_or_mean(row, may_tower=row in towering)
        closing = self._closing_total()
        below = [row for row in self._last if closing and row > closing and not is_total[row]]
        is_total[self._other_statistics(below)] = True
        stray = next((row for row in below if not is_total[row]), None)
        return Totals(np.flatnonzero(is_total).tolist(), stray)

    def _is_sum_or_mean(self, row: int, *, may_tower: bool) -> bool:
        amounts = self._amounts
        is_named = row in self._sums or row in self._means
        is_at_an_end = row == 0 or row in self._foot
        lacks_name = row in self._nameless and is_at_an_end and (may_tower or amounts.are_few)
        if not (is_named or lacks_name or may_tower):
            return False
        # The other named rows at the ends are totals too, or else samples.
        choices = [self._others(row, self._named), self._others(row, set())]
        if row in self._foot or (row and not is_named):
            choices += [_above(row, parts) for parts in choices]
        if lacks_name and not is_named:
            choices = [parts for parts in choices if _is_beyond_chance(amounts, row, parts)]
        if is_named or lacks_name:
            is_mean = row in self._means
            return any(_sums_up(amounts, row, parts, or_averages=is_mean) for parts in choices)
        return any(_towers(amounts, row, parts) for parts in choices)

    def _closing_total(self) -> int | None:
        """The last sum, if it is that of all rows above it."""
        sums = [row for row in self._last if self._is_total[row] and row not in self._means]
        if not sums or sums[-1] == self._last[-1]:
            return None
        choices = (_above(sums[-1], self._others(sums[-1], but)) for but in (self._named, set()))
        return sums[-1] if any(_sums_up(self._amounts, sums[-1], c) for c in choices) else None

    def _other_statistics(self, below_total: Sequence[int]) -> list[int]:
        """Below the total, a row's name or its figures will do. Elsewhere it takes both."""
        words = self._statistics | self._short
        named = [row for row in self._foot if row in words and row not in below_total]
        if not (named or below_total):
            return []
        samples = ~self._is_total
        samples[[*named, *below_total]] = False
        found = [row for row in named if _is_statistic(self._amounts, row, samples)]
        if len(found) == 1 and found[0] not in self._statistics:
            found = found if self._is_total[self._foot].any() else []
        return found + [
            row
            for row in below_total
            if row in words | self._means or _is_statistic(self._amounts, row, samples)
        ]

    def _others(self, row: int, but: set[int]) -> Array:
        others = ~self._is_total
        others[[row, *but]] = False
        return others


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
        if says.any() and is_prose(column.texts[:_ROWS_COMPARED].to_pylist()):
            says = says & numbers.matches(column.texts, r"^\S+( \S+){0,2}$")
        if says.any():
            found |= column.per_cell(says)
    return found


def _blank_names(columns: Sequence[Written], numeric: Sequence[bool]) -> Iterator[Array]:
    """The empty cells of each column that may name the rows, and mostly does."""
    for place, column in enumerate(columns):
        if isinstance(column, Spellings) and (place == 0 or not numeric[place]):
            blank = numbers.as_numpy(pc.equal(column.texts, ""))
            if blank.any() and 2 * (blank := column.per_cell(blank)).sum() <= len(blank):
                yield blank


def _above(row: int, rows: Array) -> Array:
    return np.asarray(rows & (np.arange(len(rows)) < row))


def _sums_up(amounts: Amounts, row: int, others: Array, *, or_averages: bool = False) -> bool:
    sums = means = filled = 0
    for values in amounts:
        parts = values[others & ~np.isnan(values)]
        if np.nan_to_num(values[row]) and len(parts) > 1:
            filled += 1
            sums += bool(agree(values[row], parts.sum()))
            means += bool(_is_near(values[row], parts.mean(), parts))
    return bool(sums or (or_averages and means)) and 2 * (sums + means) >= filled


def _is_beyond_chance(amounts: Amounts, row: int, others: Array) -> bool:
    added = 0
    for values in map(np.nan_to_num, amounts):
        parts = values[others & (values != 0)]
        is_large = outweighs(values[row], np.array(len(parts)), np.abs(parts).sum())
        added += len(parts) * bool(is_large and agree(values[row], parts.sum()))
    return added >= FEWEST_PARTS


def _is_statistic(amounts: Amounts, row: int, samples: Array) -> bool:
    """Whether most of its figures are the same statistic of their columns."""
    matches = []
    for values in amounts:
        parts = values[samples & ~np.isnan(values)]
        if not np.isnan(values[row]) and len(parts) > 1:
            places = [parts.mean(), np.median(parts), parts.min(), parts.max()]
            near = _is_near(values[row], np.array([*places, parts.std(), parts.std(ddof=1)]), parts)
            exact = agree(values[row], np.array([len(parts), parts.var(), parts.var(ddof=1)]))
            matches.append([*near, *exact])
    return bool(matches) and bool(np.mean(matches, axis=0).max() > 0.5)


def _is_near(stated: float, statistics: Array, parts: Array) -> Array:
    return np.asarray(np.abs(stated - statistics) <= 0.02 * parts.std())


def _may_tower(amounts: Amounts, ends: Array) -> set[int]:
    """A look at some rows, which spares most tables the reading of all their figures."""
    stop = amounts.rows - _LAST_ROWS
    spread = np.linspace(1, stop, _ROWS_COMPARED, endpoint=False).astype(int) if stop > 1 else [1]
    towers = np.zeros(len(ends), bool)
    for values in amounts.at(np.concatenate([ends, np.unique(spread)])):
        sizes = np.abs(np.nan_to_num(values))
        towers |= sizes[: len(ends)] > _TOWERS * sizes[len(ends) :].max()
    return set(ends[towers].tolist())


def _towers(amounts: Amounts, row: int, others: Array) -> bool:
    sums = filled = 0
    for values in amounts:
        parts = np.nan_to_num(values[others])
        filled += bool(np.nan_to_num(values[row]))
        towers = abs(values[row]) > _TOWERS * np.abs(parts).max(initial=0)
        sums += bool(towers and len(parts) > 9 and agree(values[row], parts.sum()))
    return sums > 0 and 2 * sums >= filled
