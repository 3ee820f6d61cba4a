"""Cuts the steps around an origin from a table's columns, when a batch asks for them."""

from collections.abc import Sequence

import numpy as np

from trainer_data.encoders.cells import Array
from trainer_data.encoders.dates import NO_DATE
from trainer_data.encoders.types import MISSING_ID
from trainer_data.network.series.layers import NO_LABEL, CalendarPart
from trainer_data.network.stored import TypedColumn
from trainer_data.timeline.order import ABSENT, Timeline
from trainer_data.timeline.steps import DAY

#: The first and the last step, counted from the origin.
Offsets = tuple[int, int]


class Windows:
    """Whatever lies outside the origin's run is missing."""

    def __init__(self, timeline: Timeline, values: Array, cuts: Array) -> None:
        """`values` are the label's, by place. `cuts` are where each series' validation starts."""
        self._timeline, self._values, self._cuts = timeline, values.astype(np.float32), cuts

    def history(self, offsets: Offsets, origins: Array) -> Array:
        places, is_inside = self._around(origins, offsets)
        return np.where(is_inside, self._values[places], np.float32("nan"))

    def labels(self, offsets: Offsets, origins: Array) -> Array:
        """Those of a training sample end where validation starts."""
        places, is_inside = self._around(origins, offsets)
        values, cuts = self._values[places], self._cuts[self._timeline.series_at(origins), None]
        counts = is_inside & ~np.isnan(values) & ((places < cuts) | (origins[:, None] + 1 >= cuts))
        return np.where(counts, values, np.float32(NO_LABEL))

    def rows(self, offsets: Offsets, origins: Array) -> Array:
        places, is_inside = self._around(origins, offsets)
        return np.where(is_inside, self._timeline.rows[places], ABSENT)

    def columns(self, encoded: Array, missing: float, offsets: Offsets, origins: Array) -> Array:
        """`encoded` has a row of values for each row of the table."""
        rows = self.rows(offsets, origins)
        values = encoded[rows]
        values[rows == ABSENT] = missing
        return np.asarray(values)

    def calendar(self, parts: Sequence[CalendarPart], offsets: Offsets, origins: Array) -> Array:
        timeline, firsts = self._timeline, self._timeline.run_at(origins)[0]
        # An origin may be an absent step, and a run starts with a row.
        has_row = timeline.rows[origins] != ABSENT
        anchors = np.where(has_row, origins, firsts)[:, None]
        steps = origins[:, None] - anchors + np.arange(offsets[0], offsets[1] + 1)
        times, codes = np.unique(timeline.times_after(anchors, steps), return_inverse=True)
        ids = np.stack([_part(part, times) for part in parts], -1)
        return ids.take(codes.reshape(steps.shape), 0)

    def _around(self, origins: Array, offsets: Offsets) -> tuple[Array, Array]:
        places = origins[:, None] + np.arange(offsets[0], offsets[1] + 1)
        firsts, ends = (bounds[:, None] for bounds in self._timeline.run_at(origins))
        inside = places.clip(firsts, ends - 1)
        return inside, inside == places


def missing_value(column: TypedColumn) -> float:
    """What a step without a row is given."""
    if column.dtype == "float32":
        return np.nan if column.form == "numbers" else 0
    return NO_DATE if column.form == "dates" else MISSING_ID


def _part(part: CalendarPart, seconds: Array) -> Array:
    """Each counts from 0. Days are those of a leap year, so that a date keeps its number."""
    days = (seconds // DAY).astype("datetime64[D]")
    months = days.astype("datetime64[M]")
    month, day = months.astype(np.int64) % 12, (days - months).astype(np.int64)
    firsts = np.cumsum([0, 31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30])
    parts = {
        "month": month,
        "week": (firsts[month] + day) // 7,
        "day": day,
        "day_of_year": firsts[month] + day,
        "weekday": (days.astype(np.int64) + 3) % 7,
        "hour": seconds % DAY // 3600,
    }
    return np.asarray(parts[part])
