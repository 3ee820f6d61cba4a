"""Reads a column of dates as seconds since 1970.

A time is what its own clock shows, so that the hour and the weekday are those that the user sees:
`14:00+02:00` in a text and 14:00 in a column of the zone Europe/Athens are both 14:00.
"""

import re
from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trainer_data.encoders.cells import Array, Cells, marker_numbers
from trainer_data.encoders.date_spellings import AFTER_HOUR, DAY_AND_HOUR, DateOrder, Day, read_day
from trainer_data.readers.columns import Spellings
from trainer_data.readers.numbers import NO_VALUE
from trainer_data.readers.table_file import how_to_set

#: For a missing cell. NumPy reads it as NaT.
NO_DATE = np.iinfo(np.int64).min

_NO_DATE_WORDS = (*NO_VALUE, "nat", "0000-00-00", "0000-00-00 00:00:00")
_CELLS_LOOKED_AT = 1000
_SECONDS_A_DAY = 86_400


class _Written(NamedTuple):
    """A column of text. It has few different days, however many rows, and each is read once."""

    days: list[Day | None]
    #: For each cell, its place in `days`.
    codes: Array
    #: For each cell, the seconds since midnight, or NaN if there is no such time.
    clock: Array
    filled: Array

    def days_since_1970(self, order: DateOrder) -> Array:
        """NaN where a cell is no date in this order."""
        dates = (day and getattr(day, order) for day in self.days)
        numbers = [(day - date(1970, 1, 1)).days if day else np.nan for day in dates]
        return np.asarray(np.array(numbers, float)[self.codes])


def holds_dates(cells: Cells, name: str) -> bool:
    """Whether the column's type says so, or most of its filled cells are written like dates."""
    table = cells.table
    if table.typed_times(name) is not None:
        return True
    if table.typed_numbers(name) is not None or table.plain_numbers(name) is not None:
        return False
    column = table.spellings(name)
    rows = np.flatnonzero(column.per_cell(_filled(column.texts)))
    if not len(rows):
        return False
    written = _split(Spellings(column.cells(rows[:: -(-len(rows) // _CELLS_LOOKED_AT)])))
    days = [written.days[code] for code in written.codes]
    forms = [day.form for day in days if day and (day.day_first or day.month_first)]
    periods = [day for day in days if day and day.form == "period"]
    # Seasons such as 2011-12 and 2012-13 look like months, but not all of them are.
    months = len(periods) if len(periods) == forms.count("period") else 0
    return 2 * (forms.count("day") + months) > len(days)


def find_order(cells: Cells, name: str, given: DateOrder | None) -> DateOrder | None:
    """`given`, or else what the cells show. `None` if they are the same dates in either order."""
    if given or _plain_seconds(cells, name) is not None:
        return given
    return _shown_order(cells, name, _split(cells.table.spellings(name)))


def seconds(cells: Cells, name: str, order: DateOrder | None) -> Array:
    """As int64, with `NO_DATE` for a missing cell. Without an `order`, the cells must show it."""
    values = _plain_seconds(cells, name)
    if values is None:
        written = _split(cells.table.spellings(name))
        order = order or _shown_order(cells, name, written) or "day_first"
        values = _written_seconds(cells, name, written, order)
    markers = marker_seconds(cells.table.missing_values, order)
    return np.where(np.isin(values, markers), NO_DATE, values) if markers else values


def times_of_day(cells: Cells, name: str) -> Array:
    """Of a column such as `14:30`, in seconds. NaN where a cell is none."""
    texts, codes = cells.table.spellings(name)
    dated = pc.binary_join_element_wise("1970-01-01", texts.cast(pa.string()), " ")
    has_time = Spellings(texts, codes).per_cell(np.asarray(pc.match_substring(texts, ":")))
    return np.where(has_time, _split(Spellings(dated, codes)).clock, np.nan)


def marker_seconds(markers: Sequence[str], order: DateOrder | None) -> list[int]:
    """The dates among `missing_values`. A number such as 2000 is none, unless it is a whole day."""
    dates = [m for m in markers if re.fullmatch(r"\d{8}", m) or not marker_numbers([m])]
    if not dates:
        return []
    written = _split(Spellings(pa.array(dates, pa.string())))
    days = written.days_since_1970(order or "day_first")
    swapped = written.days_since_1970("day_first" if order == "month_first" else "month_first")
    values = np.where(np.isnan(days), swapped, days) * _SECONDS_A_DAY + written.clock
    return [int(value) for value in values[~np.isnan(values)]]


def _written_seconds(cells: Cells, name: str, written: _Written, order: DateOrder) -> Array:
    values = written.days_since_1970(order) * _SECONDS_A_DAY + written.clock
    if (broken := np.isnan(values) & written.filled).any():
        row = int(broken.argmax())
        day = written.days[written.codes[row]]
        if day and day.day_first != day.month_first and not getattr(day, order):
            raise cells.error(name, row, f"is not a date with date_order = {order}.")
        advice = "Correct it, or list it in missing_values, or the column in categorical."
        raise cells.error(name, row, f"is not a date. {advice}")
    return np.where(written.filled, np.nan_to_num(values).astype(np.int64), NO_DATE)


def _shown_order(cells: Cells, name: str, written: _Written) -> DateOrder | None:
    day_first = written.days_since_1970("day_first")
    month_first = written.days_since_1970("month_first")
    only_day_first = np.isnan(month_first) & ~np.isnan(day_first)
    only_month_first = np.isnan(day_first) & ~np.isnan(month_first)
    if only_day_first.any() and only_month_first.any():
        other = cells.describe(name, int(only_month_first.argmax()))
        problem = f"has the day first, and {other} the month. One date_order must fit all of them."
        raise cells.error(name, int(only_day_first.argmax()), problem)
    if only_day_first.any():
        return "day_first"
    if only_month_first.any():
        return "month_first"
    if (doubtful := np.abs(day_first - month_first) > 0).any():
        key = how_to_set("date_order", "day_first or month_first")
        problem = f"may have the day or the month first, and no other date shows which. Set {key}"
        raise cells.error(name, int(doubtful.argmax()), problem)
    return None


def _plain_seconds(cells: Cells, name: str) -> Array | None:
    """The quick way, for typed columns and for ISO 8601 without a zone."""
    typed = cells.table.typed_times(name)
    if typed is not None:
        has_zone = pa.types.is_timestamp(typed.type) and typed.type.tz
        return _as_seconds(pc.local_timestamp(typed) if has_zone else typed)
    column = cells.table.spellings(name)
    try:
        times = pc.if_else(pc.equal(column.texts, ""), None, column.texts).cast(pa.timestamp("us"))
    except pa.ArrowInvalid:
        return None
    return column.per_cell(_as_seconds(times))


def _as_seconds(times: pa.Array | pa.ChunkedArray) -> Array:
    return np.asarray(times.to_numpy(zero_copy_only=False), "datetime64[s]").view(np.int64)


def _filled(text: pa.Array | pa.ChunkedArray) -> Array:
    return ~np.asarray(pc.is_in(pc.utf8_lower(text), pa.array(_NO_DATE_WORDS)))


def _split(column: Spellings) -> _Written:
    """Times may all differ, but what stands on either side of their first colon recurs."""
    texts = column.texts.cast(pa.string())
    has_time = pc.match_substring(texts, ":")
    timed = pc.if_else(has_time, texts, pc.binary_join_element_wise(texts, "0:00", " "))
    sides = pc.split_pattern(timed, ":", max_splits=1)
    before, before_codes = _distinct(pc.list_element(sides, 0))
    after, after_codes = _distinct(pc.list_element(sides, 1))
    day_and_hour = pc.extract_regex(before, DAY_AND_HOUR)
    days, day_codes = _distinct(pc.struct_field(day_and_hour, "day").fill_null(""))
    clock = _clock(_numbers(day_and_hour, "hour")[before_codes], after, after_codes)
    by_spelling = day_codes[before_codes], clock, _filled(texts)
    return _Written([read_day(day) for day in days.to_pylist()], *map(column.per_cell, by_spelling))


def _clock(hours: Array, endings: pa.Array, codes: Array) -> Array:
    """Seconds since midnight. `codes` has the place in `endings` of what follows each hour."""
    endings, places = _distinct(pc.replace_substring_regex(endings, r"[.,]\d+", ""))
    parts, codes = pc.extract_regex(endings, AFTER_HOUR), places[codes]
    within_hour = (60 * _numbers(parts, "minute") + _numbers(parts, "second"))[codes]
    am, pm = (np.asarray(pc.equal(pc.utf8_lower(parts.field("half")), x))[codes] for x in "ap")
    clock = 3600 * np.where(am | pm, hours % 12 + 12 * pm, hours) + within_hour
    # 24:00 is the end of a day.
    return np.where((clock > _SECONDS_A_DAY) | ((am | pm) & (hours > 12)), np.nan, clock)


def _numbers(parts: pa.StructArray, name: str) -> Array:
    """0 where the part is left out, and NaN where the text did not match."""
    digits = pc.utf8_lpad(pc.struct_field(parts, name), 1, "0")
    return np.asarray(digits.cast(pa.float64()))


def _distinct(text: pa.Array | pa.ChunkedArray) -> tuple[pa.Array, Array]:
    distinct = text.unique()
    return distinct, np.asarray(pc.index_in(text, distinct))
