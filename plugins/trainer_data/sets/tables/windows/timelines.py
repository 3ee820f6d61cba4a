"""The timeline that a table's keys ask for, and what a run remembers of it."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from trainer.api import warn
from trainer_data.encoders.cells import Array, Cells
from trainer_data.network.series.keys import SEASONS
from trainer_data.readers.table_file import how_to_set
from trainer_data.sets.tables.options import TableOptions
from trainer_data.sets.tables.splitting import ROLLING_SHARE
from trainer_data.timeline.order import Timeline
from trainer_data.timeline.steps import Step
from trainer_data.timeline.times import Times

Fitted = Mapping[str, Any]
_STEP, _ORDER = "step", "time_order"


def read_timeline(
    cells: Cells, settings: TableOptions, fitted: Fitted, *, warns: bool = True
) -> Timeline:
    """Any table has the step of the training table. A gap is named."""
    names, order = cells.table.find_all(settings.time), settings.date_order or fitted.get(_ORDER)
    times = Times(cells, names, order, settings.dates) if names else None
    step = Step(**fitted[_STEP]) if fitted.get(_STEP) else None
    series, fills = cells.table.find_all(settings.series), bool(settings.forecast)
    timeline = Timeline(cells, times, series, step, settings.max_gap, fills=fills)
    if warns and (gaps := timeline.describe_gaps()):
        advice = (
            f" For missing values instead, set {how_to_set('max_gap', 'STEPS')}" if fills else ""
        )
        warn(f"{gaps} No window crosses a gap.{advice}")
    return timeline


def learnt(timeline: Timeline) -> dict[str, Any]:
    if not (timeline.times and timeline.step):
        return {}
    step = timeline.step
    return {_STEP: asdict(step), SEASONS: step.seasons, _ORDER: timeline.times.order}


def main_season(timeline: Timeline, settings: TableOptions) -> int:
    usual: Sequence[int] = timeline.step.seasons if timeline.step else ()
    return next(iter(settings.season or usual), 1)


def fold_bounds(
    timeline: Timeline, ends: Array, fold: tuple[int, int] | None, least: int
) -> tuple[Array, Array]:
    """For each series, the first place of a fold and the place after it. Without one, its end."""
    if fold is None:
        return ends, ends
    (index, count), starts = fold, timeline.series_bounds[:-1]
    length = np.maximum((ROLLING_SHARE * (ends - starts) // count).astype(int), least)
    first = ends - (count - index) * length
    return np.maximum(first, starts), np.maximum(first + length, starts)


def validation_cuts(timeline: Timeline, ends: Array, share: float, least: int) -> Array:
    """For each series, the first place that is held back, of those before its end."""
    lengths = ends - timeline.series_bounds[:-1]
    return ends - np.maximum((share * lengths).round().astype(int), least) if share else ends
