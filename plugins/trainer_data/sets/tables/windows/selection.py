"""The windows of a table that has the key `time` or `series`, for a model with a plain input."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from trainer.api import DataError, Samples
from trainer_data.encoders.cells import Array
from trainer_data.sets.tables.rows import Selection
from trainer_data.sets.tables.splitting import Split
from trainer_data.sets.tables.windows import timelines
from trainer_data.timeline.baselines import Baselines
from trainer_data.timeline.on_demand import OnDemand
from trainer_data.timeline.order import TimedSamples, Timeline


class TimedSelection(Selection):
    @cached_property
    def timeline(self) -> Timeline:
        return timelines.read_timeline(self.cells, self.settings, self.fitted)

    @property
    def order(self) -> Array:
        return self.timeline.rows

    def split(self, classes: Array | None) -> Split:
        """A sample validates if its label lies in its series' last stretch before any fold."""
        labels, series = self.starts + self.reach, self.timeline.series_at(self.starts)
        first, after = (bounds[series] for bounds in self._fold)
        trains = labels < self._cuts[series]
        validates = ~trains & (labels < first)
        if self.settings.validation_split and not validates.any():
            raise DataError(
                f"{self.cells.table.source}: no series has a window to validate on, after one to "
                "train on. Lower window, or do without validation_split."
            )
        if self.settings.held_fold() is None:
            return Split(np.flatnonzero(~validates), np.flatnonzero(validates))
        if not trains.any():
            raise DataError(f"{self.cells.table.source}: no window comes before the fold.")
        return Split(
            *map(np.flatnonzero, (trains, validates, (first <= labels) & (labels < after)))
        )

    def row_keys(self, samples: Array) -> Mapping[str, Array]:
        origins = self.starts[samples] + self.length - 1
        return self.timeline.key_columns(origins, self.settings.horizon)

    def completed(self, samples: Samples) -> Samples:
        timeline, settings, origins = self.timeline, self.settings, self.starts + self.length - 1
        if self.predicts:
            keys = timeline.key_columns(origins, settings.horizon)
            return TimedSamples(samples.inputs, keys=keys)
        samples = replace(samples, fitted={**samples.fitted, **timelines.learnt(timeline)})
        if samples.classes or len(self.labels) != 1 or not settings.horizon:
            return samples
        values = timeline.along(self.cells.numbers(self.labels[0]))
        season = timelines.main_season(timeline, settings)
        baselines = Baselines(timeline, values, season, np.array([settings.horizon]))
        scales = baselines.error_scales(self._cuts)
        usual = OnDemand(lambda places: scales[timeline.series_at(places)], origins)
        return replace(samples, baselines=baselines.columns(origins), error_scales=usual)

    @cached_property
    def _fold(self) -> tuple[Array, Array]:
        ends = self.timeline.series_bounds[1:]
        return timelines.fold_bounds(self.timeline, ends, self.settings.held_fold(), 1)

    @cached_property
    def _cuts(self) -> Array:
        """A series that has nothing to train on before its last stretch keeps that for training."""
        timeline, ends = self.timeline, self._fold[0]
        cuts = timelines.validation_cuts(timeline, ends, self.settings.validation_split, 1)
        series = timeline.series_at(self.starts)
        trains = np.isin(np.arange(len(ends)), series[self.starts + self.reach < cuts[series]])
        return np.where(trains, cuts, ends)

    def _has_label(self) -> Array:
        """By place. A file to predict from need not have the column."""
        cells, has_label = self.cells, np.ones(len(self.timeline), bool)
        for name in (cells.table.find(n) for n in self.settings.label if n in cells.table):
            has_label &= ~cells.empty(name)[self.order]
        return has_label if has_label.any() else ~has_label

    def _whole_starts(self, needed: int) -> Array:
        """Within one run. To look ahead from the end, only the last window of each series."""
        timeline, source = self.timeline, self.cells.table.source
        starts = np.arange(len(timeline))
        if self.predicts and self.settings.horizon:
            starts = timeline.series_ends(self._has_label()) - needed
            starts = starts[starts >= timeline.series_bounds[:-1]]
        starts = starts[starts + needed <= timeline.run_at(starts)[1]]
        need = f"a sample takes {needed} rows without a gap"
        if not len(starts):
            raise DataError(f"{source}: {need}, and no series has those.")
        is_short = np.bincount(timeline.series_at(starts), minlength=timeline.series_count) == 0
        timeline.warn_of_series(is_short, f"too short, and left out: {need}.")
        return starts
