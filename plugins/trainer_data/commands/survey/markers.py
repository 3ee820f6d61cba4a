"""Finds numbers that stand for a missing value, such as -999, or 99 among ages."""

import re

import numpy as np

from trainer.api import listing, warn
from trainer_data.encoders.cells import Array, Cells

#: -9, 99, 9999, 999.9, and the 97 and 998 with which surveys tell their reasons apart.
_NINES = re.compile(r"-9|-?9+[789]|-?9{2,}\.9+")
#: With fewer different values than this, a gap between them says little.
_ENOUGH_VALUES = 10


def warn_of_markers(cells: Cells, names: list[str]) -> None:
    """Once for each marker, since a file often uses one in all its columns."""
    columns: dict[float, list[str]] = {}
    for name in names:
        for marker in find_markers(cells.numbers(name)):
            columns.setdefault(marker, []).append(name)
    for marker, (name, *others) in columns.items():
        rows = np.flatnonzero(cells.numbers(name) == marker)
        elsewhere = f" So it does in {listing(others)}." if others else ""
        warn(
            f"{cells.describe(name, int(rows[0]))} lies apart from the other numbers, in "
            f"{len(rows):,} of {cells.table.rows:,} rows.{elsewhere} If it means that there is no "
            f"value, set missing_values = {marker:.15g} in [train_set]."
        )


def find_markers(values: Array) -> list[float]:
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    if len(distinct) < 3:
        return []
    ends = {*distinct[:3].tolist(), *distinct[-3:].tolist()}
    nines = np.isin(distinct, [end for end in ends if _NINES.fullmatch(f"{end:.15g}")])
    found = [
        value
        for value, count in zip(distinct[nines], counts[nines], strict=True)
        if _nines_stand_out(value, count, distinct[~nines])
    ]
    unmarked = ~np.isin(distinct, found)
    distinct, counts = distinct[unmarked], counts[unmarked]
    if len(distinct) > _ENOUGH_VALUES:
        for end, others in ((0, slice(1, None)), (-1, slice(-1))):
            if _stands_out(distinct[end], counts[end], distinct[others], counts[others]):
                found.append(distinct[end])
    return [float(value) for value in found]


def _nines_stand_out(value: float, count: int, others: Array) -> bool:
    if len(others) < 2:
        return False
    gap, spread = _gap(value, others), np.ptp(others)
    if count == 1:
        return bool(gap > 3 * spread or value <= -99 < 0 <= others[0])
    outermost = others[:4] if value < others[0] else others[-4:]
    return bool(gap > max(spread / 10, 2 * np.diff(outermost).max()))


def _stands_out(value: float, count: int, others: Array, counts: Array) -> bool:
    """A whole number that recurs far from the others, or is the only negative one."""
    if count < 3 or value % 1 or value == 0:
        return False
    gap = _gap(value, others)
    if value < 0 <= others[0]:
        # Among whole numbers from 0, a rarer -1 is simply the next one.
        return bool(gap > 1 or count > counts[0] or (others % 1).any())
    return bool(gap > 3 * np.ptp(others) or (value < 0 and gap > np.ptp(others)))


def _gap(value: float, others: Array) -> float:
    """How far it is outside their range."""
    return float(max(others[0] - value, value - others[-1]))
