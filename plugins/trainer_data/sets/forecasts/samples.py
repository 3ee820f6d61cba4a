"""Feeds each input of a forecaster from the steps around the samples' origins."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from trainer.api import ConfigError, DataError, DataRequest, Port, Samples
from trainer_data.encoders import typed
from trainer_data.encoders.cells import Array, Cells
from trainer_data.network.section import TableInput, takes_columns
from trainer_data.network.series.layers import SeriesInput
from trainer_data.network.stored import stored_columns
from trainer_data.readers.tables import Table
from trainer_data.sets.forecasts import origins as choosing
from trainer_data.sets.forecasts.backtests import Backtests
from trainer_data.sets.forecasts.windows import Windows, missing_value
from trainer_data.sets.ports import wanted_inputs
from trainer_data.sets.tables.features import cells_of, how_it_was_read
from trainer_data.sets.tables.frames import typed_table
from trainer_data.sets.tables.inputs.typed import TypedInputs
from trainer_data.sets.tables.options import TableOptions
from trainer_data.sets.tables.samples import completed, open_file
from trainer_data.sets.tables.windows import timelines
from trainer_data.timeline.baselines import Baselines, OnDemand
from trainer_data.timeline.order import ABSENT, TimedSamples

Loader = Callable[[Array], Array]


def read(settings: TableOptions, request: DataRequest) -> Samples:
    return _from_table(*open_file(settings, request), request)


def read_frame(frame: Any, labels: Any, settings: TableOptions, request: DataRequest) -> Samples:
    settings = completed(settings, request)
    return _from_table(
        typed_table(frame, labels, settings, TypedInputs(request)), settings, request
    )


def _from_table(table: Table, settings: TableOptions, request: DataRequest) -> Samples:
    series = _Series(table, settings, request)
    places, validates, _ = series.origins
    samples = series.inputs_at(places)
    if not request.needs_labels:
        series.require_known_columns()
        steps = settings.forecast or 1
        keys = series.timeline.key_columns(places.repeat(steps), np.tile(series.ahead, len(places)))
        return TimedSamples(samples.inputs, keys=keys)
    backtests = Backtests(series.timeline, series.values, series.baselines, request.blueprint)
    return replace(
        samples,
        labels=OnDemand(partial(series.windows.labels, settings.offsets("ahead")), places),
        fitted=series.fitted,
        split=(np.flatnonzero(~validates), np.flatnonzero(validates)) if validates.any() else None,
        baselines=series.baselines.columns(places),
        error_scales=OnDemand(series.usual_change, places),
        charts=partial(backtests.charts, series.origins, series.inputs_at),
    )


class _Series:
    def __init__(self, table: Table, settings: TableOptions, request: DataRequest) -> None:
        self._settings, self._request, learnt = settings, request, request.fitted or {}
        label = _label(table, settings)
        cells = cells_of(table, settings, [label], learnt)
        self.timeline = timeline = timelines.read_timeline(cells, settings, learnt)
        self.values = values = timeline.along(cells.numbers(label, " A forecast is of numbers."))
        choose = choosing.with_labels if request.needs_labels else choosing.for_prediction
        self.origins = choose(timeline, values, settings)
        self.ahead = np.arange(1, (settings.forecast or 1) + 1)
        season = timelines.main_season(timeline, settings)
        self.baselines = Baselines(timeline, values, season, self.ahead)
        self.windows = Windows(timeline, values, self.origins.cuts)
        self._scales = self.baselines.error_scales(self.origins.cuts).astype(np.float32)
        self._encoded, columns, self._cells = self._read_columns(cells)
        self.fitted = {**columns, **timelines.learnt(timeline), **how_it_was_read(cells, [label])}
        self._blueprint = request.blueprint.fitted_to(self.fitted)

    def usual_change(self, origins: Array) -> Array:
        return np.asarray(self._scales[self.timeline.series_at(origins)])

    def inputs_at(self, origins: Array) -> Samples:
        ports = wanted_inputs(replace(self._request, blueprint=self._blueprint))
        return Samples({port.name: OnDemand(self._loader(port), origins) for port in ports})

    def require_known_columns(self) -> None:
        """A forecast without them would look like any other, and be wrong."""
        settings, timeline, cells = self._settings, self.timeline, self._cells
        rows = self.windows.rows(settings.offsets("ahead"), self.origins.places)
        known = cells.table.find_all(settings.known)
        for column in stored_columns(self.fitted):
            name = cells.table.find(column.name)
            empty = typed.empty(cells, name, column.form, column.date_order)
            # Where the past has empty cells too, as a column of holidays does, they are a value.
            empty &= not empty[timeline.rows[~np.isnan(self.values)]].any()
            if name in known and (lacking := (rows == ABSENT) | empty[rows]).any():
                sample, step = np.argwhere(lacking)[:1].T
                keys = timeline.key_columns(self.origins.places[sample], step + 1)
                where = ", ".join(f"{key} {values[0]}" for key, values in keys.items())
                raise DataError(
                    f'{cells.table.source}: "{name}" is known ahead, and has no value for {where}. '
                    f"Each series needs rows for its next {settings.forecast} steps, with the "
                    "label left empty."
                )

    def _read_columns(self, cells: Cells) -> tuple[Mapping[str, Any], Mapping[str, Any], Cells]:
        """For each input of `type = columns` a row for each of the table's, and what was learnt."""
        if not takes_columns(self._request.blueprint):
            return {}, {}, cells
        inputs, timeline = TypedInputs(self._request), self.timeline
        cuts = np.repeat(self.origins.cuts, np.diff(timeline.series_bounds))
        seen = timeline.rows[(np.arange(len(timeline)) < cuts) & (timeline.rows != ABSENT)]
        selection = inputs.select_all(cells.table, self._settings)
        samples = inputs.samples(selection, seen)
        assert isinstance(samples.inputs, Mapping)
        return samples.inputs, samples.fitted, selection.cells

    def _loader(self, port: Port) -> Loader:
        layer, windows = self._blueprint.graph[port.ref.node].layer, self.windows
        if isinstance(layer, TableInput):
            missing = missing_value(stored_columns(self.fitted)[layer.columns[0]])
            encoded = self._encoded[port.name]
            return partial(windows.columns, encoded, missing, layer.offsets or (0, 0))
        if not isinstance(layer, SeriesInput):
            raise DataError(f'a table cannot feed the plain input "{port.name}" of a forecaster.')
        if layer.gives == "calendar":
            if not (self.timeline.times and self.timeline.times.are_dates):
                raise ConfigError(f'"{port.name}" is a calendar, and time has no dates.', "time")
            return partial(windows.calendar, layer.parts, layer.offsets)
        if layer.gives == "history":
            return partial(windows.history, layer.offsets)
        return self.usual_change


def _label(table: Table, settings: TableOptions) -> str:
    names = table.find_all(settings.label)
    if len(names) != 1:
        message = "a forecast has one label. For several, stack them in one column, and set series."
        raise ConfigError(message, "label")
    return names[0]
