"""Reads each row's time from the columns of the key `time`, and writes times in their form."""

import calendar
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from trainer.api import ConfigError, listing
from trainer_data.encoders import dates
from trainer_data.encoders.cells import Array, Cells
from trainer_data.encoders.date_spellings import DateOrder
from trainer_data.readers.names import column_key
from trainer_data.timeline.steps import DAY

#: The lowest and the highest value of each column that a time may be spread over.
PARTS = {
    "year": (1, 9999),
    "quarter": (1, 4),
    "month": (1, 12),
    "day": (1, 31),
    "hour": (0, 24),
    "minute": (0, 59),
}
_MONTH_NAMES = {
    name.lower(): number
    for names in (calendar.month_name, calendar.month_abbr)
    for number, name in enumerate(names)
}
_SECONDS_OF = {"hour": 3600, "minute": 60}
_NO_TIME = "is no time. A time is a number or a date, and each row needs one."


class Times:
    """`values` has seconds since 1970 if they `are_dates`, and else plain numbers."""

    def __init__(
        self, cells: Cells, names: Sequence[str], order: DateOrder | None, *, declared: bool = False
    ) -> None:
        """`declared` says that the first column has dates, whatever it looks like."""
        self._cells, self.names = cells, names
        first, *rest = names
        self._has_date = declared or dates.holds_dates(cells, first) or is_compact(cells, first)
        self.are_dates = self._has_date or bool(rest)
        self.order = dates.find_order(cells, first, order) if self._has_date else None
        if self._has_date:
            self.values = self._dates(first) + sum(map(self._clock, rest))
        elif rest:
            self.values = self._from_parts()
        else:
            self.values = cells.numbers(first, " A time is a number or a date.")
            self._refuse(first, np.isnan(self.values), _NO_TIME)

    def as_columns(self, values: Array) -> Mapping[str, Array]:
        """Dates are written as in ISO 8601."""
        if not self.are_dates:
            is_whole = not (self.values % 1).any()
            return {self.names[0]: values.round().astype(int) if is_whole else values.round(6)}
        parts = _parts_of(values)
        if not self._has_date:
            return {name: parts[column_key(name)] for name in self.names}
        first, *rest = self.names
        has_clock = not rest and (self.values % DAY).any()
        columns = {first: parts["moment" if has_clock else "date"]}
        return columns | {name: parts.get(column_key(name), parts["clock"]) for name in rest}

    def as_text(self, values: Array) -> list[str]:
        if len(self.names) == 1:
            return list(map(str, self.as_columns(values)[self.names[0]]))
        return list(_parts_of(values)["moment" if (self.values % DAY).any() else "date"])

    def _dates(self, name: str) -> Array:
        if _are_compact_months(numbers := self._cells.parse(name).values):
            years, months = np.divmod(numbers.astype(np.int64), 100)
            return _seconds(12 * years + months - 1)
        values = dates.seconds(self._cells, name, self.order)
        self._refuse(name, values == dates.NO_DATE, _NO_TIME)
        return values

    def _clock(self, name: str) -> Array:
        """The seconds that a column adds to a day."""
        if (key := column_key(name)) in _SECONDS_OF and self._cells.holds_numbers(name):
            return self._part(name) * _SECONDS_OF[key]
        values = dates.times_of_day(self._cells, name)
        self._refuse(name, np.isnan(values), "is no time of day, such as 14:30.")
        return values.astype(np.int64)

    def _from_parts(self) -> Array:
        names = {column_key(name): name for name in self.names}
        if "year" not in names or not names.keys() <= PARTS.keys():
            message = "several columns are a date and its time of day, or are called"
            raise ConfigError(f"{message} {listing(PARTS)}, with a year among them.", "time")
        parts = {key: self._part(name) for key, name in names.items()}
        months = 12 * parts["year"] + parts.get("month", 3 * parts.get("quarter", 1) - 2) - 1
        days = _seconds(months) + DAY * (parts.get("day", 1) - 1)
        if "day" in names:
            self._refuse(names["day"], days >= _seconds(months + 1), "is no day of that month.")
        return np.asarray(days + sum(parts.get(key, 0) * span for key, span in _SECONDS_OF.items()))

    def _part(self, name: str) -> Array:
        key = column_key(name)
        lowest, highest = PARTS[key]
        values = self._cells.parse(name).values
        if not self._cells.holds_numbers(name):
            words, codes = self._cells.words(name)
            known = _MONTH_NAMES if key == "month" else {f"q{n}": n for n in range(1, 5)}
            values = np.array([known.get(word.lower(), np.nan) for word in words])[codes]
        fits = (values >= lowest) & (values <= highest) & (values % 1 == 0)
        self._refuse(name, ~fits, f"is no {key} from {lowest} to {highest}.")
        return values.astype(np.int64)

    def _refuse(self, name: str, wrong: Array, problem: str) -> None:
        if wrong.any():
            raise self._cells.error(name, int(wrong.argmax()), problem)


def is_compact(cells: Cells, name: str) -> bool:
    """Whether all its numbers are like 20240304, or all like 202403."""
    numbers = cells.parse(name).values
    days = numbers % 100
    are_days = (days >= 1) & (days <= 31) & (days % 1 == 0)
    return _are_compact_months(numbers // 100 if are_days.all() and numbers[0] > 1e7 else numbers)


def _are_compact_months(numbers: Array) -> bool:
    years, months = np.divmod(numbers, 100)
    fits = (years >= 1800) & (years <= 2200) & (months >= 1) & (months <= 12) & (months % 1 == 0)
    return bool(fits.all())


def _seconds(months_since_0: Array) -> Array:
    months = np.asarray(months_since_0 - 12 * 1970).astype("datetime64[M]")
    return months.astype("datetime64[s]").astype(np.int64)


def _parts_of(seconds: Array) -> dict[str, Any]:
    moments = seconds.astype("datetime64[s]")
    days, months = moments.astype("datetime64[D]"), moments.astype("datetime64[M]")
    text = np.array([moment.replace("T", " ") for moment in moments.astype(str)], object)
    month = months.astype(np.int64) % 12
    return {
        "moment": text,
        "date": days.astype(str).astype(object),
        "clock": np.array([moment[-8:] for moment in text], object),
        "year": months.astype(np.int64) // 12 + 1970,
        "quarter": month // 3 + 1,
        "month": month + 1,
        "day": (days - months).astype(np.int64) + 1,
        "hour": seconds % DAY // 3600,
        "minute": seconds % 3600 // 60,
    }
