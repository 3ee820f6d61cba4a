"""Finds the keys that a table of series needs, and what a forecaster for it must be like."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from trainer.api import ConfigError, listing
from trainer_data.commands.series.axes import find_axes, reasons_for
from trainer_data.commands.series.seasons import find_seasons
from trainer_data.commands.survey.markers import warn_of_markers
from trainer_data.commands.survey.roles import role_of
from trainer_data.commands.survey.tables import label_names
from trainer_data.encoders.cells import Array, Cells
from trainer_data.readers.tables import open_table
from trainer_data.sets.forecasts import origins
from trainer_data.sets.kinds import Csv
from trainer_data.sets.tables.windows.timelines import read_timeline
from trainer_data.timeline.order import ABSENT, Timeline
from trainer_data.timeline.steps import DAY

_VALIDATION_SPLIT, _MOST_VALIDATION_ROWS = 0.1, 10_000
_SHORTEST_WINDOW, _LONGEST_WINDOW = 48, 1000
#: Up to so many absent steps in a row are taken as missing values.
_SHORT_GAP = 7
#: A stand-in, while the window is not known.
_ANY_WINDOW = 10**6
_NO_TIME = (
    "No column looks like a time, so the rows are taken in their order, the oldest first. If one "
    "is, name it with --set train_set.time=COLUMN."
)


@dataclass(frozen=True)
class SeriesSurvey:
    #: Those of `[train_set]`.
    keys: Mapping[str, Any]
    steps: int
    series: int
    #: The samples to train on.
    samples: int
    lowest: float
    #: The years that a typical series spans, if its steps are days or shorter. Otherwise 0.
    years: float
    known: Sequence[str]
    #: The columns that never change within a series.
    static: Sequence[str]
    #: The remaining columns.
    others: Sequence[str]
    summary: str
    #: Why the keys are as they are.
    reasons: Sequence[str]


def with_axes(path: Path, label: Sequence[str], keys: Mapping[str, Any]) -> dict[str, Any]:
    """The user's keys for windows, with the columns of the time and the series."""
    settings = Csv.parse({"path": path, **keys})
    cells, labels = _open(settings, label)
    return {**find_axes(cells, settings, labels), **keys}


def survey_series(path: Path, label: Sequence[str], given: Mapping[str, Any]) -> SeriesSurvey:
    """`given` are the keys of `[train_set]` that the user has set, with `forecast` among them."""
    keys: dict[str, Any] = {"type": Csv.name, "path": path, "label": []}

    def settings() -> Csv:
        known = {"window": _ANY_WINDOW, **keys, **given}
        return Csv.parse({key: value for key, value in known.items() if key != "type"})

    cells, keys["label"] = _open(Csv.parse({"path": path, **_file_keys(given)}), label)
    if len(keys["label"]) > 1:
        raise ConfigError("--forecast takes one label. Stack several in one column, as series.")
    keys |= (
        axes := find_axes(cells, Csv.parse({"path": path, **_file_keys(given)}), keys["label"])
    )
    reasons, timeline = reasons_for(axes), read_timeline(cells, settings(), {}, warns=False)
    if (absent := timeline.gaps[2]).size and absent.min() <= _SHORT_GAP and "max_gap" not in given:
        keys["max_gap"] = int(absent[absent <= _SHORT_GAP].max())
        reasons.append(f"max_gap: {timeline.describe_gaps()} Short ones count as missing values.")
    if not timeline.times:
        reasons.append(_NO_TIME)
    timeline = read_timeline(cells, settings(), {})
    values = timeline.along(cells.numbers(keys["label"][0], " A forecast is of numbers."))
    warn_of_markers(cells, keys["label"])

    steps = settings().forecast or 1
    keys |= _sizes(timeline, values, steps, settings().season, int(given.get("window", 0)))
    if "season" not in given:
        reasons.append(_of_seasons(keys["season"]))
    columns = _Columns(timeline, values, settings())
    keys |= columns.keys
    chosen = origins.with_labels(timeline, values, settings())
    plural = "s" if steps > 1 else ""
    summary = f"{cells.table.rows:,} rows of {timeline.series_count:,} series, {steps} step{plural}"
    return SeriesSurvey(
        {**keys, **given},
        steps,
        timeline.series_count,
        int((~chosen.validates).sum()),
        float(np.nanmin(values)),
        _years(timeline),
        columns.known,
        columns.static,
        columns.others,
        f"{summary} of {timeline.step} ahead" if timeline.step else f"{summary} ahead",
        [*reasons, *columns.reasons],
    )


class _Columns:
    """The others than the label, the time and the series."""

    def __init__(self, timeline: Timeline, values: Array, settings: Csv) -> None:
        cells, table = timeline.cells, timeline.cells.table
        taken = table.find_all(
            [*settings.label, *settings.time, *settings.series, *settings.ignore]
        )
        others = table.find_all(settings.features) or [n for n in table.names if n not in taken]
        has_row = timeline.rows != ABSENT
        rows, series = timeline.rows[has_row], timeline.series_at(np.flatnonzero(has_row))
        is_static = {name: _is_static(cells, name, rows, series) for name in others}
        varying = [name for name in others if not is_static[name]]
        is_future = np.flatnonzero(has_row) >= timeline.series_ends(~np.isnan(values))[series]
        counts = np.bincount(series[is_future], minlength=timeline.series_count)
        # A holiday among the steps ahead has no row.
        least = max((settings.forecast or 1) - (timeline.step.holidays if timeline.step else 0), 1)
        future, has_future = rows[is_future], (counts >= least).mean() >= 0.5
        filled = [name for name in varying if has_future and not _empty(cells, name)[future].all()]

        self.known = table.find_all(settings.known) or filled
        self.static = [n for n in others if is_static[n] and len(cells.words(n).distinct) > 1]
        self.others = [name for name in varying if name not in self.known]
        self.keys: dict[str, Any] = {"known": self.known} if self.known else {}
        self.reasons = []
        if self.known and not settings.known:
            self.reasons.append(f"known: {_quoted(self.known)} go on past the last label.")
        roles = {name: role_of(cells, name, one_hot=False) for name in self.known}
        if codes := [name for name, role in roles.items() if role.key == "categorical"]:
            self.keys["categorical"] = codes


def _open(settings: Csv, label: Sequence[str]) -> tuple[Cells, list[str]]:
    table = open_table(settings.file)
    labels = label_names(table, label or settings.label)
    return Cells(table, labels, settings.decimal), labels


def _file_keys(given: Mapping[str, Any]) -> dict[str, Any]:
    """Without those that would not be valid before the time is known."""
    return {"window": _ANY_WINDOW, **{key: x for key, x in given.items() if key != "max_gap"}}


def _sizes(
    timeline: Timeline, values: Array, steps: int, given: Sequence[int], window: int
) -> dict[str, Any]:
    """The seasons that the typical run is long enough to show, and a window of several."""
    bounds = timeline.run_bounds
    lengths = np.diff(bounds)
    typical, longest = int(np.median(np.repeat(lengths, lengths))), int(lengths.argmax())
    has_calendar = timeline.step and timeline.step.unit != "number"
    usual = timeline.step.seasons if timeline.step and has_calendar else []
    usual = usual or _seasons_of(timeline, values[bounds[longest] : bounds[longest + 1]])
    # It is seen twice, and leaves a few samples to train on before those that validate.
    room = min(typical / 2, typical - steps - 4, (window or math.inf) - 1)
    seasons = list(given) or [length for length in usual if length <= room] or [1]
    wanted = max(_SHORTEST_WINDOW, 3 * steps, (8 if seasons[-1] <= 24 else 4) * seasons[-1])
    window = max(min(wanted, int(lengths.max()), _LONGEST_WINDOW), 2 * seasons[-1] + 1)
    share = min(_VALIDATION_SPLIT, float(f"{_MOST_VALIDATION_ROWS / len(timeline):.1g}"))
    return {"window": window, "forecast": steps, "season": seasons, "validation_split": share}


def _of_seasons(seasons: Sequence[int]) -> str:
    if list(seasons) == [1]:
        return "season: there is none, or the series are too short to show it twice."
    return f"season: a pattern may recur after {' and '.join(map(str, seasons))} steps."


def _seasons_of(timeline: Timeline, values: Array) -> list[int]:
    """Times such as 2024.25 count in seasons."""
    step = timeline.step
    if step and step.unit == "number" and step.size < 0.6:
        parts = 1 / step.size
        if round(parts) in (2, 4, 7, 12, 24, 52) and abs(parts - round(parts)) < 0.01 * parts:
            return [round(parts)]
    return find_seasons(values)


def _years(timeline: Timeline) -> float:
    step = timeline.step
    if not (step and timeline.times and step.unit == "second" and step.size <= DAY):
        return 0
    bounds, times = timeline.series_bounds, timeline.times.values
    spans = times[timeline.rows[bounds[1:] - 1]] - times[timeline.rows[bounds[:-1]]]
    return float(np.median(spans)) / (365.25 * DAY)


def _is_static(cells: Cells, name: str, rows: Array, series: Array) -> bool:
    values = cells.parse(name).values if cells.holds_numbers(name) else cells.words(name).codes
    return not np.diff(np.nan_to_num(values[rows]))[np.diff(series) == 0].any()


def _empty(cells: Cells, name: str) -> Array:
    return cells.empty(name, among_numbers=cells.holds_numbers(name))


def _quoted(names: Sequence[str]) -> str:
    return listing(f'"{name}"' for name in names)
