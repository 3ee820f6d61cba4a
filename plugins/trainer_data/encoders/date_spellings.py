"""The ways in which a day and a time of day are written."""

import re
from datetime import date
from typing import Literal, NamedTuple

DateOrder = Literal["day_first", "month_first"]

#: For Arrow: what stands before the first colon of a cell with a time, and what follows it.
DAY_AND_HOUR = r"(?i)^(?P<day>.*?)(?:t|,?\s+|\s+at\s+)(?P<hour>\d\d?)$"
AFTER_HOUR = (
    r"(?i)^(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d))?\pZ*(?:(?P<half>[ap])\.?m\.?)?"
    r"\s*(?:z|[a-z]{1,3}[ct]|(?:utc|gmt)?[-+]\d\d(?::?\d\d)?)?$"
)

_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
MONTH_NUMBERS = {
    name[:length]: number for number, name in enumerate(_MONTHS, 1) for length in (3, 4, len(name))
}
_PARTS = {
    "YYYY": r"(?P<year>[12]\d{3}|9999|0001)",
    "YEAR": r"(?P<year>\d{4}|\d\d)",
    "MM": r"(?P<month>\d\d?)",
    "NAME": rf"(?P<month>{'|'.join(MONTH_NUMBERS)})\.?",
    "DD": r"(?P<day>\d\d?)(?:st|nd|rd|th)?",
    "QUARTER": r"q(?P<quarter>[1-4])",
}
_WEEKDAY = re.compile(r"^(mon|tues?|wed(nes)?|thu(rs?)?|fri|sat(ur)?|sun)(day)?\.?,? ")
#: As in POSIX, 69 is 1969 and 68 is 2068.
_FIRST_SHORT_YEAR = 1969


def _patterns(*spellings: str) -> list[re.Pattern[str]]:
    expanded = (re.sub("|".join(_PARTS), lambda part: _PARTS[part[0]], s) for s in spellings)
    return [re.compile(pattern, re.ASCII) for pattern in expanded]


_EITHER_ORDER = _patterns(
    r"DD[-/]MM[-/]YEAR",
    r"DD\. ?MM\. ?YYYY",
    r"(?P<day>\d\d)\.(?P<month>\d\d)\.(?P<year>\d\d)",  # 1.2.10 is a version.
)
_DAYS = _patterns(r"YYYY[-/.]MM[-/.]DD", r"YYYY[-/ ]NAME[-/ ]DD", r"DD\.?[-/ ]?NAME,?[-/ ]?YEAR")
_DAYS += _patterns(r"NAME[-/ ]DD,?[-/ ]YEAR")
_PERIODS = _patterns(
    r"YYYY[-/m](?P<month>\d\d)",
    r"MM[-/]YYYY",
    r"NAME,?[-/ ]?YYYY",
    r"YYYY[-/ ]?NAME",
    r"YYYY[-/ ]?QUARTER",
    r"QUARTER[-/ ]?YYYY",
    r"YYYY[-/ ]?w(?P<week>\d\d?)",
)
_NUMBERS = _patterns(r"YYYY((?P<month>\d\d)(?P<day>\d\d))?(\.0+)?")


class Day(NamedTuple):
    """What a text means in each order. `None` where the calendar has no such day."""

    day_first: date | None
    month_first: date | None
    #: A period is a week, a month or a quarter. A number is a year, or one like 20240304.
    form: Literal["day", "period", "number"]


def read_day(text: str) -> Day | None:
    """`None` if the text is not written like a date."""
    text = _WEEKDAY.sub("", " ".join(text.lower().split()))
    if parts := _match(text, _EITHER_ORDER):
        swapped = parts | {"day": parts["month"], "month": parts["day"]}
        return Day(_date(parts), _date(swapped), "day")
    if parts := _match(text, _DAYS):
        return Day(_date(parts), _date(parts), "day")
    if parts := _match(text, _PERIODS):
        return Day(_date(parts), _date(parts), "period")
    if parts := _match(text, _NUMBERS):
        return Day(_date(parts), _date(parts), "number")
    return None


def _match(text: str, patterns: list[re.Pattern[str]]) -> dict[str, str]:
    for pattern in patterns:
        if found := pattern.fullmatch(text):
            return {part: value for part, value in found.groupdict().items() if value}
    return {}


def _date(parts: dict[str, str]) -> date | None:
    year = int(parts["year"])
    if len(parts["year"]) == 2:
        year = _FIRST_SHORT_YEAR + (year - _FIRST_SHORT_YEAR) % 100
    month = parts.get("month") or str(3 * int(parts.get("quarter", 1)) - 2)
    try:
        if "week" in parts:
            return date.fromisocalendar(year, int(parts["week"]), 1)
        return date(year, MONTH_NUMBERS.get(month) or int(month), int(parts.get("day", 1)))
    except ValueError:
        return None
