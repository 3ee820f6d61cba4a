"""Validation rows that share no group with the training rows, or that come after them."""

import numpy as np

from trainer.api import DataError
from trainer_data.encoders.cells import Array, Cells
from trainer_data.sets.tables.options import TableOptions
from trainer_data.timeline.times import Times


def by_group(cells: Cells, name: str, rows: Array, share: float) -> tuple[Array, Array]:
    """A row without a group is a group of its own. The order of the rows does not matter."""
    distinct, codes = cells.words(name)
    _, groups = np.unique([word.casefold() for word in distinct], return_inverse=True)
    groups, alone = groups[codes[rows]], cells.empty(name, among_numbers=False)[rows]
    groups[alone] = len(distinct) + np.arange(alone.sum())
    # The legacy generator is the one whose numbers NumPy promises to keep.
    ranks = np.random.RandomState(0).permutation(groups.max() + 1)
    return _cut(ranks[groups], share, cells, name)


def by_time(cells: Cells, rows: Array, settings: TableOptions) -> tuple[Array, Array]:
    names = cells.table.find_all(settings.time)
    times = Times(cells, names, settings.date_order, settings.dates)
    return _cut(times.values[rows], settings.validation_split, cells, ", ".join(names))


def _cut(keys: Array, share: float, cells: Cells, name: str) -> tuple[Array, Array]:
    """The rows with the highest keys validate: as near that share as equal keys allow."""
    distinct, sizes = np.unique(keys, return_counts=True)
    if len(distinct) < 2:
        raise DataError(
            f'{cells.table.source}: all rows have the same "{name}", so it cannot split them.'
        )
    last = distinct[np.abs(sizes.cumsum()[:-1] - (1 - share) * len(keys)).argmin()]
    return np.flatnonzero(keys <= last), np.flatnonzero(keys > last)
