"""Finds the columns that give each row its time and its series."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from trainer.api import ConfigError, listing, warn
from trainer_data.commands.survey.roles import words_of
from trainer_data.encoders.cells import Array, Cells
from trainer_data.encoders.dates import holds_dates
from trainer_data.sets.tables.options import TableOptions
from trainer_data.timeline.parts import part_of
from trainer_data.timeline.times import Times, holds_days

_TIME_NAME = re.compile(r"(^| )(date|time|timestamp|datetime|period|epoch)( |$)|^(t|ds|step)$")
_SPREAD_OVER = (("year", "month", "day"), ("year", "week"), ("year", "month"), ("year", "quarter"))
_UNREADABLE = (
    "is no time that can be read. Write dates as in 2024-03-04, or name another column with --set "
    "train_set.time=COLUMN. If the rows are in order, the oldest first, ignore this one."
)
_MOST_SERIES_COLUMNS, _MOST_CANDIDATES = 3, 12
#: With so few times twice, those are mistakes, and no further series.
_FEW_REPEATS = 0.05
_SHORTEST_SERIES = 3


class _Axes(NamedTuple):
    time: list[str]
    series: list[str]
    #: The rows that have the time and the series of another.
    repeats: int = 0

    @property
    def rank(self) -> tuple[int, int]:
        return self.repeats, len(self.series)


def find_axes(cells: Cells, settings: TableOptions, labels: Sequence[str]) -> dict[str, Any]:
    """Those of the keys `time` and `series` that the table has, and the user has not set."""
    table = cells.table
    given = _Axes(table.find_all(settings.time), table.find_all(settings.series))
    taken = {*labels, *given.series, *table.find_all([*settings.ignore, *settings.known])}
    free = [table.find(name) for name in table.names if name not in taken]
    choices = [given.time] if given.time else list(_time_columns(cells, free, settings))
    others = [name for name in free if not any(name in time for time in choices)]

    def tried(time: list[str]) -> _Axes:
        times = _codes(Times(cells, time, settings.date_order, settings.dates))
        series = given.series or _series_columns(cells, times, others)
        return _Axes(time, series, _repeats(cells, times, series))

    found = list(map(tried, choices))
    best = min(found, key=lambda axes: axes.rank, default=given)
    _refuse_rivals(cells, [axes.time for axes in found if axes.rank == best.rank], settings)
    if not best.series:
        _warn_of_blocks(cells, others)
    keys = {"time": [] if given.time else best.time, "series": [] if given.series else best.series}
    return {key: names for key, names in keys.items() if names}


def _time_columns(
    cells: Cells, names: Sequence[str], settings: TableOptions
) -> Iterator[list[str]]:
    """The likeliest first."""
    dates = [name for name in names if holds_days(cells, name, settings.dates)]
    parts = {part_of(cells, name): name for name in reversed(names) if name not in dates}
    of_clock = ["clock"] if "clock" in parts else ["hour", "minute"]
    clock = [parts[part] for part in of_clock if part in parts]
    if full := [name for name in dates if len(dates) == 1 or _is_filled(cells, name)]:
        for name in full:
            yield from ([[name], [name, *clock]] if clock else [[name]])
        return
    named = [name for name in names if _TIME_NAME.search(words_of(name))]
    numbers = [[name] for name in named if _has_numbers(cells, name)]
    spread = next((each for each in _SPREAD_OVER if all(part in parts for part in each)), ())
    if spread:
        numbers.append([*(parts[part] for part in spread), *(clock if "day" in spread else ())])
    counters = [name for name in names if part_of(cells, name) or words_of(name) == "index"]
    numbers = numbers or [[name] for name in counters if _has_numbers(cells, name)]
    if not numbers and (unreadable := [*named, *counters]):
        raise cells.error(unreadable[0], 0, _UNREADABLE)
    yield from numbers


def _series_columns(cells: Cells, times: Array, names: Sequence[str]) -> list[str]:
    """The fewest that leave no time twice in a series, or else next to none."""
    few = _FEW_REPEATS * len(times)
    if _repeats(cells, times, []) <= few:
        return []
    counts = {name: len(cells.words(name).distinct) for name in names if _may_name(cells, name)}
    usable = [name for name in counts if 1 < counts[name] <= len(times) / _SHORTEST_SERIES]
    candidates = sorted(usable, key=cells.holds_numbers)[:_MOST_CANDIDATES]
    for size in range(1, _MOST_SERIES_COLUMNS + 1):
        tried = {some: _repeats(cells, times, some) for some in combinations(candidates, size)}
        best = min(tried, key=lambda some: (tried[some], [counts[n] for n in some]), default=())
        if best and tried[best] <= few:
            return [name for name in names if name in best]
    return []


def _warn_of_blocks(cells: Cells, names: Sequence[str]) -> None:
    """Series that follow each other in time look like one."""
    for name in (n for n in names if not (cells.holds_numbers(n) or part_of(cells, n))):
        words, codes = cells.words(name)
        stand_together = np.count_nonzero(np.diff(codes)) == len(words) - 1
        if stand_together and 1 < len(words) <= len(codes) / _SHORTEST_SERIES:
            warn(
                f'{cells.table.source}: the rows of each "{name}" stand together, and count as one '
                f"series. If they are several, add --set train_set.series={name}."
            )
            return


def _refuse_rivals(cells: Cells, rivals: Sequence[list[str]], settings: TableOptions) -> None:
    """Two columns of dates that both fit are no doubt, as long as they give the same order."""
    dates = [time for time in rivals if len(time) == 1 and holds_dates(cells, time[0])]
    orders = (_codes(Times(cells, time, settings.date_order)).tobytes() for time in dates)
    if len(set(orders)) > 1:
        raise ConfigError(
            f"{cells.table.source}: any of {listing(time[0] for time in dates)} could be the time. "
            "Say which with --set train_set.time=COLUMN."
        )


def _repeats(cells: Cells, times: Array, series: Sequence[str]) -> int:
    for name in series:
        words, codes = cells.words(name)
        times = np.unique(times * len(words) + codes, return_inverse=True)[1]
    return len(times) - int(times.max()) - 1


def _codes(times: Times) -> Array:
    return np.asarray(np.unique(times.values, return_inverse=True)[1])


def _is_filled(cells: Cells, name: str) -> bool:
    return not cells.empty(name, among_numbers=False).any()


def _has_numbers(cells: Cells, name: str) -> bool:
    return cells.holds_numbers(name) and not np.isnan(cells.parse(name).values).all()


def _may_name(cells: Cells, name: str) -> bool:
    """Neither a part of the time nor an amount."""
    if part_of(cells, name):
        return False
    return not (cells.holds_numbers(name) and (np.nan_to_num(cells.parse(name).values) % 1).any())


def reasons_for(axes: Mapping[str, Sequence[str]]) -> list[str]:
    texts = {"time": "gives the rows their order", "series": "tells the series apart"}
    return [f'{key}: "{", ".join(names)}" {texts[key]}.' for key, names in axes.items()]
