"""Finds which of some marked rows add up the rows above them, or those below."""

from collections.abc import Iterable

import numpy as np

from trainer_data.readers.numbers import Array
from trainer_data.readers.sheets.amounts import FEWEST_PARTS, Amounts, agree, outweighs


def named_subtotals(amounts: Amounts, says_sum: Array) -> Array:
    return _subtotals(amounts, says_sum, are_named=True)


def nameless_subtotals(amounts: Amounts, marked: Array) -> Array:
    """Most empty cells are just that, so the first rows must show that the rest is worth a look."""
    first = marked[: len(amounts.first[0])]
    if amounts.are_few or _subtotals(amounts.first, first, are_named=False).any():
        return _subtotals(amounts, marked, are_named=False)
    return np.zeros(len(marked), bool)


def _subtotals(amounts: Iterable[Array], marked: Array, *, are_named: bool) -> Array:
    """Those of groups first, and then those of groups of groups."""
    is_total = np.zeros(len(marked), bool)
    while (marked & ~is_total).any():
        orders = (np.flatnonzero(~is_total)[::step] for step in (1, -1))
        found = max((_ends_of_groups(amounts, rows, marked, are_named) for rows in orders), key=len)
        if not len(found):
            break
        is_total[found] = True
    return is_total


def _ends_of_groups(amounts: Iterable[Array], rows: Array, marked: Array, are_named: bool) -> Array:
    """In the order of `rows`, each marked one is set against those since the one before."""
    ends = np.flatnonzero(marked[rows])
    starts = np.concatenate([[0], ends[:-1] + 1])
    agreeing, filled, added = np.zeros((3, len(ends)), int)

    def per_group(values: Array) -> Array:
        before = np.concatenate([[0], np.cumsum(values)])
        return np.asarray(before[ends] - before[starts])

    for column in amounts:
        values = np.nan_to_num(column[rows])
        filled += values[ends] != 0
        is_sum = agree(values[ends], per_group(values))
        agreeing += is_sum
        if not are_named:
            parts = per_group(values != 0)
            added += parts * (is_sum & outweighs(values[ends], parts, per_group(np.abs(values))))
    agrees, sizes = (agreeing > 0) & (2 * agreeing >= filled), ends - starts
    if are_named:
        is_shown = (agrees & (sizes > 1)).any()
    else:
        covered = (sizes + 1)[agrees & (added > 0)].sum()
        is_shown = 2 * covered > len(rows) and added[agrees].sum() >= FEWEST_PARTS
    # Among the many rows of a shop called Total, a few will agree by chance.
    is_usual = 2 * agrees.sum() >= len(ends)
    return np.asarray(rows[ends[agrees]] if is_shown and is_usual else rows[:0])
