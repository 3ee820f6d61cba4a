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
from trainer_data.network.stored import TypedColumn, stored_columns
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
from trainer_data.timeline.baselines import Baselines
from trainer_data.timeline.on_demand import OnDemand
from trainer_data.timeline.order import ABSENT, TimedSamples

Loader = Callable[[Array], Array]

#: As a share of a value: about 10 steps of float32.
_FINEST_CHANGE = 1e-6
_TOO_FINE = (
    "its changes are too small beside its values for float32, so forecasts and figures are coarse. "
    "Subtract a constant, or forecast the changes."
)


def read(settings: TableOptions, request: DataRequest) -> Samples:
    return _from_table(*open_file(settings, request), request)


def read_frame(frame: Any, labels: Any, settings: TableOptions, request: DataRequest) -> Samples:
    settings = completed(settings, request)
    return _from_table(
        typed_table(frame, labels, settings, TypedInputs(request)), settings, request
    )


def _from_table(table: Table, settings: TableOptions, request: DataRequest) -> Samples:
    series = _Series(table, settings, request)
    if not request.needs_labels:
        places = series.with_known_columns(series.origins.places)
        return TimedSamples(series.inputs_at(places).inputs, keys=series.keys_after(places))
    places, validates, _, held_out = series.origins
    trains = ~(validates | held_out)
    backtests = Backtests(series.timeline, series.values, series.baselines, request.blueprint)
    return replace(
        series.inputs_at(places),
        labels=OnDemand(partial(series.windows.labels, settings.offsets("ahead")), places),
        fitted=series.fitted,
        split=(np.flatnonzero(trains), np.flatnonzero(validates)),
        held_out=np.flatnonzero(held_out),
        row_keys=lambda rows: series.keys_after(places[rows], with_steps=True),
        baselines=series.baselines.columns(places),
        error_scales=OnDemand(series.usual_change, places),
        charts=partial(backtests.charts, series.origins, series.inputs_at, series.usual_change),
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
        sizes = np.fmax.reduceat(np.abs(values), timeline.series_bounds[:-1])
        timeline.warn_of_series(self._scales < _FINEST_CHANGE * sizes, _TOO_FINE)
        self._encoded, columns, self._cells = self._read_columns(cells)
        self.fitted = {**columns, **timelines.learnt(timeline), **how_it_was_read(cells, [label])}
        self._blueprint = request.blueprint.fitted_to(self.fitted)

    def usual_change(self, origins: Array) -> Array:
        return np.asarray(self._scales[self.timeline.series_at(origins)])

    def keys_after(self, origins: Array, *, with_steps: bool = False) -> Mapping[str, Array]:
        """Of each step ahead. Where forecasts overlap, the step tells them apart."""
        ahead = np.tile(self.ahead, len(origins))
        keys = self.timeline.key_columns(origins.repeat(len(self.ahead)), ahead)
        return {**keys, "steps_ahead": ahead} if with_steps else keys

    def inputs_at(self, origins: Array) -> Samples:
        ports = wanted_inputs(replace(self._request, blueprint=self._blueprint))
        return Samples({port.name: OnDemand(self._loader(port), origins) for port in ports})

    def with_known_columns(self, origins: Array) -> Array:
        """Those that have them ahead. A forecast without would look right, and be wrong."""
        timeline, table = self.timeline, self._cells.table
        places = origins[:, None] + self.ahead
        rows = self.windows.rows(self._settings.offsets("ahead"), origins)
        is_holiday = bool(timeline.step and timeline.step.slots) & (rows == ABSENT)
        is_holiday &= places < timeline.run_at(origins)[1][:, None]
        is_ready = np.ones(len(origins), bool)
        for column in stored_columns(self.fitted):
            if table.find(column.name) not in table.find_all(self._settings.known):
                continue
            lacking = ((rows == ABSENT) | self._unknown(column)[rows]) & ~is_holiday
            if (newly := is_ready & lacking.any(1)).any():
                is_ready &= ~newly
                self._name_lack(column.name, origins[newly], lacking[newly], bool(is_ready.any()))
        return np.asarray(origins[is_ready])

    def _unknown(self, column: TypedColumn) -> Array:
        """Where the past is mostly empty too, as in a column of holidays, that is a value."""
        name = self._cells.table.find(column.name)
        empty = typed.empty(self._cells, name, column.form, column.date_order)
        past = empty[self.timeline.rows[~np.isnan(self.values)]]
        return empty & bool(past.mean() < 0.5)

    def _name_lack(self, name: str, origins: Array, lacking: Array, others_go_on: bool) -> None:
        timeline = self.timeline
        keys = timeline.key_columns(origins[:1], int(lacking[0].argmax()) + 1)
        where = ", ".join(f"{key} {values[0]}" for key, values in keys.items())
        problem = (
            f'"{name}" is known ahead, and has no value for {where}. Each series needs rows for '
            f"its next {len(self.ahead)} steps, with the label left empty."
        )
        if not others_go_on:
            raise DataError(f"{self._cells.table.source}: {problem}")
        chosen = np.isin(np.arange(timeline.series_count), timeline.series_at(origins))
        timeline.warn_of_series(chosen, f"no forecast. {problem}")

    def _read_columns(self, cells: Cells) -> tuple[Mapping[str, Any], Mapping[str, Any], Cells]:
        """For each input of `type = columns` a row for each of the table's, and what was learnt."""
        if not takes_columns(self._request.blueprint):
            return {}, {}, cells
        inputs, timeline = TypedInputs(self._request), self.timeline
        seen = timeline.rows[timeline.before(self.origins.cuts) & (timeline.rows != ABSENT)]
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
