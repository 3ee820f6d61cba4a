"""Sorts a forecast's further columns: known ahead, static, or neither."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from trainer.api import listing
from trainer_data.commands.survey.roles import role_of
from trainer_data.encoders.cells import Array, Cells
from trainer_data.sets.kinds import Csv
from trainer_data.timeline.order import ABSENT, Timeline


class Columns:
    """Of all but the label, the time and the series."""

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
        filled = [name for name in varying if has_future and not cells.empty(name)[future].all()]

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


def _is_static(cells: Cells, name: str, rows: Array, series: Array) -> bool:
    values = cells.parse(name).values if cells.holds_numbers(name) else cells.words(name).codes
    return not np.diff(np.nan_to_num(values[rows]))[np.diff(series) == 0].any()


def _quoted(names: Sequence[str]) -> str:
    return listing(f'"{name}"' for name in names)
