"""Validation rows and folds that share no group with the training rows, or that come after them."""

from typing import NamedTuple

import numpy as np

from trainer.api import DataError
from trainer_data.encoders.cells import Array, Cells
from trainer_data.sets.tables.options import TableOptions
from trainer_data.timeline.times import Times

#: The folds of rows in time together take this last share of them.
ROLLING_SHARE = 0.5


class Split(NamedTuple):
    train: Array
    valid: Array
    #: Of a fold, unless they are all the others.
    held_out: Array | None = None


def by_group(cells: Cells, name: str, rows: Array, settings: TableOptions) -> Split:
    """A row without a group is a group of its own. The order of the rows does not matter."""
    distinct, codes = cells.words(name)
    _, groups = np.unique([word.casefold() for word in distinct], return_inverse=True)
    groups, alone = groups[codes[rows]], cells.empty(name, among_numbers=False)[rows]
    groups[alone] = len(distinct) + np.arange(alone.sum())
    # The legacy generator is the one whose numbers NumPy promises to keep.
    ranks = np.random.RandomState(0).permutation(groups.max() + 1)[groups]
    rest = np.arange(len(rows))
    if fold := settings.held_fold():
        rest = rest[_dealt_out(ranks, fold[1], cells, name) != fold[0]]
    return Split(*_cut(ranks, rest, settings.validation_split, cells, name))


def by_time(cells: Cells, rows: Array, settings: TableOptions) -> Split:
    names = cells.table.find_all(settings.time)
    times = Times(cells, names, settings.date_order, settings.dates).values[rows]
    return in_order(times, settings, cells, ", ".join(names))


def in_order(keys: Array, settings: TableOptions, cells: Cells, name: str) -> Split:
    """A fold trains only on what comes before it."""
    rest, held_out = np.arange(len(keys)), None
    if fold := settings.held_fold():
        index, count = fold
        _, too_late = _cut(keys, rest, ROLLING_SHARE * (count - index - 1) / count, cells, name)
        rest, later = _cut(keys, rest, ROLLING_SHARE * (count - index) / count, cells, name)
        held_out = np.setdiff1d(later, too_late)
    return Split(*_cut(keys, rest, settings.validation_split, cells, name), held_out)


def _dealt_out(groups: Array, folds: int, cells: Cells, name: str) -> Array:
    """Each row's fold. The largest groups come first, each to the fold that has the fewest rows."""
    _, places, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    if len(sizes) < folds:
        message = f'"{name}" has {len(sizes)} groups, which is too few for {folds} folds.'
        raise DataError(f"{cells.table.source}: {message}")
    filled, chosen = [0] * folds, np.empty(len(sizes), int)
    for group in np.argsort(-sizes, kind="stable").tolist():
        chosen[group] = fold = filled.index(min(filled))
        filled[fold] += sizes[group]
    return np.asarray(chosen[places])


def _cut(keys: Array, rows: Array, share: float, cells: Cells, name: str) -> tuple[Array, Array]:
    """The `rows` with the highest keys come second: as near that share as equal keys allow."""
    if not share:
        return rows, rows[:0]
    distinct, sizes = np.unique(keys[rows], return_counts=True)
    if len(distinct) < 2:
        raise DataError(
            f'{cells.table.source}: all rows have the same "{name}", so it cannot split them.'
        )
    last = distinct[np.abs(sizes.cumsum()[:-1] - (1 - share) * len(rows)).argmin()]
    return rows[keys[rows] <= last], rows[keys[rows] > last]
