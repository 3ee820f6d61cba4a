"""The step from one time of a series to the next."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from trainer_data.encoders.cells import Array

DAY = 86_400
WEEK = 7 * DAY
#: 1970 began on a Thursday.
_SINCE_MONDAY = 3 * DAY
_WEEKEND = (5, 6)
_LONGEST_HOLIDAYS = 4
#: A weekday or an hour that occurs less than this share of the commonest is an exception.
_EXCEPTIONAL = 0.1
#: Times that have an anchor share it so often. Holidays move the others.
_AGREEMENT = 0.8
_LONGEST_SEASON = 400
_SPANS = {"week": WEEK, "day": DAY, "hour": 3600, "minute": 60, "second": 1}


@dataclass(frozen=True)
class Step:
    """Times are plain numbers, or seconds since 1970. The fields are part of the run format."""

    unit: Literal["number", "second", "month"]
    size: float
    #: If some days or hours never occur: the seconds into the week of those that do.
    slots: Sequence[int] = ()
    #: Where in its step a time lies, if the times agree: a day of the month, `last`,
    #: `last_business` or `first_business`, or else the seconds past a multiple of `size`.
    anchor: int | str | None = None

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
        """In steps since some start. A time that the slots lack is half way between two."""
        if self.unit == "month":
            return np.asarray(_months(times) / self.size)
        if not self.slots:
            return np.asarray(times / self.size)
        weeks, rest = np.divmod(times + _SINCE_MONDAY, WEEK)
        before, through = (np.searchsorted(self.slots, rest, side) for side in ("left", "right"))
        return np.asarray(weeks * len(self.slots) + (before + through - 1) / 2)

    def anchored(self, times: Array, series: Array) -> "Step":
        """For the times that follow these. `series` numbers that of each."""
        if self.unit == "number" or self.slots:
            return self
        anchors: list[int | str] = [_commonest(times % int(self.size))]
        if self.unit == "month":  # Of those that fit equally, the first is taken.
            day = _commonest((times - start_of_month(_months(times))) // DAY) + 1
            anchors = ["last", day, "last_business", "first_business"]
        fits = {each: replace(self, anchor=each).after(times, 0) == times for each in anchors}
        best, series = max(fits, key=lambda each: fits[each].sum()), np.unique_inverse(series)[1]
        by_series = np.bincount(series, fits[best]) / np.bincount(series)
        is_shared = fits[best].mean() >= _AGREEMENT and by_series.min() >= 0.5
        return replace(self, anchor=best if is_shared else None)

    def after(self, times: Array, steps: Array | int) -> Array:
        if self.unit == "number":
            return np.asarray(times + steps * self.size)
        size = int(self.size)
        if self.slots:
            places = np.floor(self.position(times)).astype(int) + steps
            weeks, places = np.divmod(places, len(self.slots))
            return np.asarray(weeks * WEEK + np.take(self.slots, places) - _SINCE_MONDAY)
        if self.unit == "month":
            return np.asarray(self._day_in(_months(times) + steps * size, times) + times % DAY)
        if isinstance(self.anchor, int):
            times = times + (self.anchor - times + size // 2) % size - size // 2
        return np.asarray(times + steps * size)

    def _day_in(self, months: Array, like: Array) -> Array:
        first, last = start_of_month(months), start_of_month(months + 1) - DAY
        if isinstance(self.anchor, str):
            is_first = self.anchor == "first_business"
            day = (first if is_first else last).astype("datetime64[s]").astype("datetime64[D]")
            if self.anchor != "last":
                day = np.busday_offset(day, 0, "forward" if is_first else "backward")
            return day.astype(np.int64) * DAY
        own = (like - start_of_month(_months(like))) // DAY
        return np.asarray(np.minimum(first + DAY * (self.anchor - 1 if self.anchor else own), last))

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
        shift = spans - (start_of_month(_months(later)) - start_of_month(_months(earlier)))
        if is_end.all() or not shift.any() or (spans % spans.min()).any():
            return Step("month", round(_usual(months)))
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
    days, clock = np.divmod(times + _SINCE_MONDAY, DAY)
    days, clock, weekdays = np.unique(days), _usual_values(clock), _usual_values(days % 7)
    skips_weekend = not np.isin(_WEEKEND, weekdays).any() and days[0] // 7 < days[-1] // 7
    if skips_weekend and len(days) < 10:
        weekdays = np.arange(5)
    elif len(days) < 10:
        weekdays = np.arange(7)
    if len(days) < 3 or len(np.unique(clock % size)) > 1:
        return []
    slots = np.add.outer(weekdays * DAY, clock).ravel()
    return [] if len(slots) == WEEK // size else slots.tolist()


def _usual_values(values: Array) -> Array:
    distinct, counts = np.unique(values, return_counts=True)
    return np.asarray(distinct[counts >= _EXCEPTIONAL * counts.max()])


def _commonest(values: Array) -> int:
    distinct, counts = np.unique(values, return_counts=True)
    return int(distinct[counts.argmax()])


def _months(seconds: Array) -> Array:
    return seconds.astype("datetime64[s]").astype("datetime64[M]").astype(np.int64)


def start_of_month(months: Array) -> Array:
    return months.astype("datetime64[M]").astype("datetime64[s]").astype(np.int64)
