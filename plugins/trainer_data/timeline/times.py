"""Reads each row's time from the columns of the key `time`, and writes times in their form."""

from collections.abc import Mapping, Sequence

import numpy as np

from trainer.api import ConfigError, listing, warn
from trainer_data.encoders import dates
from trainer_data.encoders.cells import Array, Cells
from trainer_data.encoders.date_spellings import DateOrder
from trainer_data.readers.names import column_key
from trainer_data.timeline import parts
from trainer_data.timeline.steps import DAY

_NO_TIME = "is no time. A time is a number or a date, and each row needs one."


class Times:
    """`values` has seconds since 1970 if they `are_dates`, and else plain numbers."""

    def __init__(
        self,
        cells: Cells,
        names: Sequence[str],
        order: DateOrder | None,
        declared: Sequence[str] = (),
    ) -> None:
        """`declared` is the key `dates`: those columns have dates, whatever they look like."""
        self._cells, self.names = cells, names
        first, *rest = names
        self._has_date = holds_days(cells, first, declared)
        self.are_dates = self._has_date or bool(rest)
        self.order = dates.find_order(cells, first, order) if self._has_date else None
        #: By part of the calendar, its column.
        self._parts = self._find_parts(rest if self._has_date else names) if rest else {}
        if self.are_dates:
            days = self._dates(first) if self._has_date else self._days()
            clock = (part for part in self._parts if part in parts.SECONDS_OF)
            self.values = days + sum(map(self._seconds, clock))
        else:
            self.values = cells.numbers(first, " A time is a number or a date.")
            self._refuse(first, np.isnan(self.values), _NO_TIME)

    def as_columns(self, values: Array) -> Mapping[str, Array]:
        """Dates are written as in ISO 8601."""
        if not self.are_dates:
            is_whole = not (self.values % 1).any()
            return {self.names[0]: values.round().astype(int) if is_whole else values.round(6)}
        written = parts.split(values, by_week="week" in self._parts)
        has_clock = not self._parts and (self.values % DAY).any()
        own = {name: part for part, name in self._parts.items()}
        whole = "moment" if has_clock else "date"
        return {name: written[own.get(name, whole)] for name in self.names}

    def as_text(self, values: Array) -> list[str]:
        if len(self.names) == 1:
            return list(map(str, self.as_columns(values)[self.names[0]]))
        return list(parts.split(values)["moment" if (self.values % DAY).any() else "date"])

    def _find_parts(self, names: Sequence[str]) -> dict[str, str]:
        found = {parts.part_of(self._cells, name) or "": name for name in names}
        of_days = found.keys() - parts.SECONDS_OF.keys()
        allowed = [
            {"year", "quarter"},
            {"year", "month"},
            {"year", "week"},
            {"year", "month", "day"},
        ]
        if len(found) < len(names) or of_days not in ([set()] if self._has_date else allowed):
            raise ConfigError(
                f"{listing(self.names)} make no time. Several columns are a date with its hour or "
                "time of day, or are called year, and quarter, week, month, or month and day.",
                "time",
            )
        return found

    def _dates(self, name: str) -> Array:
        if compact := parts.in_one_number(self._cells.parse(name).values):
            return parts.joined(compact)
        values = dates.seconds(self._cells, name, self.order)
        self._refuse(name, values == dates.NO_DATE, _NO_TIME)
        return values

    def _days(self) -> Array:
        names = {part: name for part, name in self._parts.items() if part not in parts.SECONDS_OF}
        values = {part: parts.read_part(self._cells, name, part) for part, name in names.items()}
        is_fiscal = {part: parts.is_fiscal(name) for part, name in names.items()}
        if is_fiscal["year"] and not is_fiscal.get("month", True):
            warn(
                f'{self._cells.table.source}: each "{names["year"]}" is taken to start with month '
                "1. If it starts with another, the order is wrong: give the rows a date instead."
            )
        if "day" in values:
            next_month = parts.joined({"year": values["year"], "month": values["month"] + 1})
            self._refuse(
                names["day"], parts.joined(values) >= next_month, "is no day of its month."
            )
        return parts.joined(values)

    def _seconds(self, part: str) -> Array:
        name = self._parts[part]
        if part != "clock":
            return parts.read_part(self._cells, name, part) * parts.SECONDS_OF[part]
        values = dates.times_of_day(self._cells, name)
        self._refuse(name, np.isnan(values), "is no time of day, such as 14:30.")
        return values.astype(np.int64)

    def _refuse(self, name: str, wrong: Array, problem: str) -> None:
        if wrong.any():
            raise self._cells.error(name, int(wrong.argmax()), problem)


def holds_days(cells: Cells, name: str, declared: Sequence[str]) -> bool:
    """Declared dates, written ones, or numbers that are all like 20240304 or 202403."""
    # A list splits a name such as `Day, local` in two.
    is_declared = column_key(name) in map(column_key, [*declared, ",".join(declared)])
    if is_declared or dates.holds_dates(cells, name):
        return True
    numbers = cells.parse(name).values
    months, days = np.divmod(numbers, 100)
    are_days = ((days >= 1) & (days <= 31) & (days % 1 == 0)).all()
    if are_days and "month" in (parts.in_one_number(months) or {}):
        return True
    return parts.in_one_number(numbers) is not None
