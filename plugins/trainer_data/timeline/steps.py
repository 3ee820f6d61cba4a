"""The step from one time of a series to the next."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from trainer_data.encoders.cells import Array

DAY = 86_400
WEEK = 7 * DAY
#: 1970 began on a Thursday.
_SINCE_MONDAY = 3 * DAY
_WEEKEND = (5, 6)
_LONGEST_HOLIDAYS = 4
_LONGEST_SEASON = 400
_SPANS = {"week": WEEK, "day": DAY, "hour": 3600, "minute": 60, "second": 1}


@dataclass(frozen=True)
class Step:
    """Times are plain numbers, or seconds since 1970. The fields are part of the run format."""

    unit: Literal["number", "second", "month"]
    size: float
    #: If some days or hours never occur: the seconds into the week of those that do.
    slots: Sequence[int] = ()
    #: Whether each time is the last day of its month.
    month_ends: bool = False

    def __str__(self) -> str:
        if self.unit == "number":
            return f"{self.size:.4g}"
        spans = {"year": 12, "quarter": 3, "month": 1} if self.unit == "month" else _SPANS
        name, span = next((name, span) for name, span in spans.items() if self.size % span == 0)
        if self.slots:
            name = f"business {name}"
        return f"1 {name}" if self.size == span else f"{self.size // span:.0f} {name}s"

    @property
    def seasons(self) -> list[int]:
        """The steps after which the calendar repeats, the shortest first."""
        lengths: list[float] = []
        if self.unit == "month":
            lengths = [12 / self.size]
        elif self.unit == "second":
            of_week = len(self.slots) or WEEK / self.size
            lengths = [self._in_a_day, of_week, 52 if self.size == WEEK else 0]
        return [int(n) for n in lengths if n % 1 == 0 and 1 < n <= _LONGEST_SEASON]

    @property
    def holidays(self) -> int:
        """How many steps may be absent in a row, where business has its own calendar."""
        return int(_LONGEST_HOLIDAYS * self._in_a_day) if self.slots else 0

    def position(self, times: Array) -> Array:
        """In steps since some start. NaN for a time that the slots lack."""
        if self.unit == "month":
            return np.asarray(_months(times) / self.size)
        if not self.slots:
            return np.asarray(times / self.size)
        weeks, rest = np.divmod(times + _SINCE_MONDAY, WEEK)
        places = np.searchsorted(self.slots, rest).clip(max=len(self.slots) - 1)
        return np.where(
            np.take(self.slots, places) == rest, weeks * len(self.slots) + places, np.nan
        )

    def after(self, times: Array, steps: Array | int) -> Array:
        if self.unit == "number":
            return np.asarray(times + steps * self.size)
        if self.slots:
            weeks, places = np.divmod(self.position(times).astype(int) + steps, len(self.slots))
            return np.asarray(weeks * WEEK + np.take(self.slots, places) - _SINCE_MONDAY)
        if self.unit == "second":
            return np.asarray(times + steps * int(self.size))
        months = _months(times) + steps * int(self.size)
        last_day = _start_of(months + 1) - DAY + times % DAY
        same_day = _start_of(months) + times - _start_of(_months(times))
        return last_day if self.month_ends else np.asarray(np.minimum(same_day, last_day))

    @property
    def _in_a_day(self) -> float:
        return len({slot % DAY for slot in self.slots}) or DAY / self.size


def find_step(earlier: Array, later: Array, *, are_dates: bool) -> Step:
    """From pairs of times that follow each other in a series."""
    spans = later - earlier
    if not are_dates:
        return Step("number", _usual(spans))
    months = _months(later) - _months(earlier)
    if spans.min() >= 25 * DAY and months.min() >= 1:
        is_end = _months(later + DAY) > _months(later)
        shift = spans - (_start_of(_months(later)) - _start_of(_months(earlier)))
        if is_end.all() or not shift.any() or (spans % spans.min()).any():
            return Step("month", round(_usual(months)), month_ends=bool(is_end.all()))
    size = round(_usual(spans))
    has_calendar = size >= 60 and DAY % size == 0 and not (spans % size).any()
    return Step("second", size, _slots(np.append(earlier, later), size) if has_calendar else ())


def _usual(spans: Array) -> float:
    """The shortest span that is common. Those near it are rounded or a little late."""
    least = spans.min()
    if not (spans % least).any() and (spans == least).sum() >= max(3, len(spans) / 50):
        return float(least)
    short = np.quantile(spans, 0.2, method="lower")
    near = spans[(spans > 0.7 * short) & (spans < 1.45 * short)]
    return float(np.mean(near) if (near % 1).any() else np.quantile(near, 0.5, method="lower"))


def _slots(times: Array, size: int) -> list[int]:
    """Nothing, unless the times skip the same weekdays or hours again and again."""
    days, clock = (np.unique(part) for part in np.divmod(times + _SINCE_MONDAY, DAY))
    weekdays = np.unique(days % 7)
    skips_weekend = not np.isin(_WEEKEND, weekdays).any() and days[0] // 7 < days[-1] // 7
    if skips_weekend and len(days) < 10:
        weekdays = np.arange(5)
    elif len(days) < 10:
        weekdays = np.arange(7)
    if len(days) < 3 or len(np.unique(clock % size)) > 1:
        return []
    slots = np.add.outer(weekdays * DAY, clock).ravel()
    return [] if len(slots) == WEEK // size else slots.tolist()


def _months(seconds: Array) -> Array:
    return seconds.astype("datetime64[s]").astype("datetime64[M]").astype(np.int64)


def _start_of(months: Array) -> Array:
    return months.astype("datetime64[M]").astype("datetime64[s]").astype(np.int64)
