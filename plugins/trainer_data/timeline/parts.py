"""The parts of the calendar that a time may be spread over, each in a column of its own."""

import re
from collections.abc import Mapping

import numpy as np
import pyarrow.compute as pc

from trainer_data.encoders.cells import Array, Cells
from trainer_data.encoders.date_spellings import MONTH_NUMBERS
from trainer_data.readers.names import column_key
from trainer_data.timeline.steps import DAY, WEEK, start_of_month

#: The lowest and the highest value of each. A `clock` is a time of day, such as 14:30.
RANGES = {
    "year": (1, 9999),
    "quarter": (1, 4),
    "month": (1, 12),
    "week": (0, 53),
    "day": (1, 31),
    "hour": (0, 24),
    "minute": (0, 59),
}
SECONDS_OF = {"hour": 3600, "minute": 60, "clock": 1}

_NAMES = {
    "year": r"(fiscal|calendar|iso)?(year|yr)|fy",
    "quarter": r"(fiscal)?(quarter|qtr)(ofyear)?",
    "month": r"(fiscal)?(month|mnth|mon|mo)(ofyear)?",
    "week": r"(fiscal|calendar|iso)?(week|wk)(ofyear)?",
    "day": r"day(ofmonth)?",
    "hour": r"(hour|hr)(ofday)?",
    "minute": r"minute",
}
_CELLS = {
    "quarter": r"(?i)^q[1-4]$",
    "month": r"(?i)^m(0[1-9]|1[0-2])$",
    "clock": r"(?i)^\d\d?:\d\d(:\d\d)?( ?[ap]m)?$",
}


def part_of(cells: Cells, name: str) -> str | None:
    """Going by the column's cells, or else by its name."""
    if not cells.holds_numbers(name):
        texts = cells.table.spellings(name).texts
        for part, pattern in _CELLS.items():
            if pc.all(pc.match_substring_regex(texts, pattern)).as_py():
                return part
    key = re.sub(r"(no|num|number)$", "", column_key(name))
    return next((part for part, names in _NAMES.items() if re.fullmatch(names, key)), None)


def is_fiscal(name: str) -> bool:
    return column_key(name).startswith(("fiscal", "fy"))


def read_part(cells: Cells, name: str, part: str) -> Array:
    values = cells.parse(name).values
    if not cells.holds_numbers(name):
        words, codes = cells.words(name)
        values = np.array([_number_in(word.lower(), part) for word in words])[codes]
    lowest, highest = RANGES[part]
    if not (fits := (values >= lowest) & (values <= highest) & (values % 1 == 0)).all():
        raise cells.error(name, int(fits.argmin()), f"is no {part} from {lowest} to {highest}.")
    return values.astype(np.int64)


def joined(parts: Mapping[str, Array]) -> Array:
    """The start of that day, in seconds since 1970. A week starts on its Monday, as in ISO 8601."""
    month = parts.get("month", 3 * parts.get("quarter", 1) - 2)
    first = start_of_month(12 * (parts["year"] - 1970) + month - 1)
    if "week" in parts:
        fourth = first + 3 * DAY
        return np.asarray(fourth - (fourth + 3 * DAY) % WEEK + (parts["week"] - 1) * WEEK)
    return np.asarray(first + DAY * (parts.get("day", 1) - 1))


def split(seconds: Array, *, by_week: bool = False) -> dict[str, Array]:
    """Each part, and the `date`, the `clock` and the whole `moment` as text."""
    moments = seconds.astype("datetime64[s]")
    days, months = moments.astype("datetime64[D]"), moments.astype("datetime64[M]")
    text = [moment.replace("T", " ") for moment in moments.astype(str)]
    month = months.astype(np.int64) % 12
    thursdays = days + 3 - (days.astype(np.int64) + 3) % 7  # A week belongs to their year.
    years = (thursdays if by_week else days).astype("datetime64[Y]")
    return {
        "moment": np.array(text, object),
        "date": days.astype(str).astype(object),
        "clock": np.array([moment[-8:] for moment in text], object),
        "year": years.astype(np.int64) + 1970,
        "quarter": month // 3 + 1,
        "month": month + 1,
        "week": (thursdays - years).astype(np.int64) // 7 + 1,
        "day": (days - months).astype(np.int64) + 1,
        "hour": seconds % DAY // 3600,
        "minute": seconds % 3600 // 60,
    }


def in_one_number(numbers: Array) -> dict[str, Array] | None:
    """The parts, if all numbers are like 20243, 202403 or, with any over 12, the week 202427."""
    for part, base in (("quarter", 10), ("month", 100), ("week", 100)):
        years, rest = np.divmod(numbers, base)
        fits = (years >= 1900) & (years <= 2100) & (rest >= 1) & (rest <= RANGES[part][1])
        if (fits & (rest % 1 == 0)).all():
            return {"year": years.astype(np.int64), part: rest.astype(np.int64)}
    return None


def _number_in(word: str, part: str) -> float:
    if found := re.fullmatch(rf"{part[0]}(\d\d?)", word):
        return int(found[1])
    return MONTH_NUMBERS.get(word, np.nan) if part == "month" else np.nan
