"""Finds the keys that a table of series needs, and what a forecaster for it must be like."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from trainer.api import ConfigError, DataError
from trainer_data.commands.series.axes import find_axes, reasons_for
from trainer_data.commands.series.columns import Columns
from trainer_data.commands.series.seasons import find_seasons
from trainer_data.commands.survey.markers import warn_of_markers
from trainer_data.commands.survey.tables import label_names
from trainer_data.encoders.cells import Array, Cells
from trainer_data.readers.tables import open_table
from trainer_data.sets.forecasts import origins
from trainer_data.sets.kinds import Csv
from trainer_data.sets.tables.windows.timelines import read_timeline
from trainer_data.timeline.order import Timeline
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
    draft = _Draft(path, label, given)
    timeline = draft.find_timeline()
    values = timeline.along(draft.cells.numbers(draft.label, " A forecast is of numbers."))
    warn_of_markers(draft.cells, [draft.label])
    draft.find_sizes(timeline, values)
    columns = Columns(timeline, values, draft.settings)
    draft.keys |= columns.keys
    samples, steps = draft.count_samples(timeline, values), draft.settings.forecast or 1
    ahead = f"{steps} {'steps' if steps > 1 else 'step'}"
    ahead += f" of {timeline.step}" if timeline.step else ""
    return SeriesSurvey(
        {"type": Csv.name, **draft.keys, **given},
        steps,
        timeline.series_count,
        samples,
        float(np.nanmin(values)),
        _years(timeline),
        columns.known,
        columns.static,
        columns.others,
        f"{draft.cells.table.rows:,} rows of {timeline.series_count:,} series, {ahead} ahead",
        [*draft.reasons, *columns.reasons],
    )


class _Draft:
    """The keys of `[train_set]`, while they are being found."""

    def __init__(self, path: Path, label: Sequence[str], given: Mapping[str, Any]) -> None:
        self._given = given
        early = {key: value for key, value in given.items() if key != "max_gap"}  # It needs a time.
        settings = Csv.parse({"path": path, "window": _ANY_WINDOW, **early})
        self.cells, labels = _open(settings, label)
        if len(labels) > 1:
            raise ConfigError("--forecast takes one label. Stack several in one column, as series.")
        axes, self.label = find_axes(self.cells, settings, labels), labels[0]
        self.keys: dict[str, Any] = {"path": path, "label": labels, **axes}
        self.reasons = reasons_for(axes)

    @property
    def settings(self) -> Csv:
        return Csv.parse({"window": _ANY_WINDOW, **self.keys, **self._given})

    def find_timeline(self) -> Timeline:
        strict = read_timeline(self.cells, self.settings, {}, warns=False)
        short = strict.gaps[2][strict.gaps[2] <= _SHORT_GAP]
        if len(short) and "max_gap" not in self._given:
            self.keys["max_gap"] = int(short.max())
            self.reasons.append(f"max_gap: {strict.describe_gaps()} Short ones are missing values.")
        if not strict.times:
            self.reasons.append(_NO_TIME)
        return read_timeline(self.cells, self.settings, {}) if len(strict.gaps[2]) else strict

    def find_sizes(self, timeline: Timeline, values: Array) -> None:
        settings = self.settings
        self.keys |= _sizes(timeline, values, settings)
        if not settings.season:
            self.reasons.append(_of_seasons(self.keys["season"]))

    def count_samples(self, timeline: Timeline, values: Array) -> int:
        """Those to train on. Series that are too short to validate do without."""
        try:
            chosen = origins.with_labels(timeline, values, self.settings)
        except DataError:
            del self.keys["validation_split"]
            chosen = origins.with_labels(timeline, values, self.settings)
            self.reasons.append("There is no validation: no series is long enough for it.")
        return int((~chosen.validates).sum())


def _open(settings: Csv, label: Sequence[str]) -> tuple[Cells, list[str]]:
    table = open_table(settings.file)
    labels = label_names(table, label or settings.label)
    return Cells(table, labels, settings.decimal), labels


def _sizes(timeline: Timeline, values: Array, settings: Csv) -> dict[str, Any]:
    """The seasons that the typical run is long enough to show, and a window of several."""
    bounds, steps = timeline.run_bounds, settings.forecast or 1
    lengths = np.diff(bounds)
    typical, longest = int(np.median(np.repeat(lengths, lengths))), int(lengths.argmax())
    has_calendar = timeline.step and timeline.step.unit != "number"
    usual = timeline.step.seasons if timeline.step and has_calendar else []
    usual = usual or _seasons_of(timeline, values[bounds[longest] : bounds[longest + 1]])
    # It is seen twice, and leaves a few samples to train on before those that validate.
    room = min(typical / 2, typical - steps - 4, (settings.window or 1) - 1)
    seasons = list(settings.season) or [length for length in usual if length <= room] or [1]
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
