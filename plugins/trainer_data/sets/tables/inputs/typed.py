"""A table's columns as the inputs of the model's sections of `type = columns`."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from trainer.api import (
    Blueprint,
    ColumnType,
    ConfigError,
    DataError,
    DataRequest,
    Port,
    Samples,
    TableColumn,
    listing,
)
from trainer_data.encoders import dates, typed
from trainer_data.encoders.cells import Array
from trainer_data.network.section import TableInput, takes_columns
from trainer_data.network.series.layers import SeriesInput
from trainer_data.network.stored import COLUMNS, TypedColumn, stored_columns
from trainer_data.readers.tables import Table
from trainer_data.sets.files.exhibits import of_documents, together
from trainer_data.sets.ports import wanted_inputs
from trainer_data.sets.tables.column_types import ColumnTypes
from trainer_data.sets.tables.features import feature_columns
from trainer_data.sets.tables.inputs.own import OwnInputs
from trainer_data.sets.tables.options import TableOptions
from trainer_data.sets.tables.rows import Selection


class TypedInputs:
    def __init__(self, request: DataRequest) -> None:
        self._request, blueprint = request, request.blueprint
        self._types = ColumnTypes(blueprint.registry, blueprint.settings.column_types)
        self._own = OwnInputs(request)
        #: The columns of the sections of `type = columns`. `None` until they have been learnt.
        self.known = (stored_columns(request.fitted) or None) if takes_columns(blueprint) else []

    def wanted_names(self, settings: TableOptions) -> list[str]:
        """The features that are known by name before a table is seen."""
        asked = (n for _, layer in _table_inputs(self._request.blueprint) for n in layer.features)
        named = [*asked, *settings.features, *settings.categorical, *settings.dates]
        named += [*settings.known, *settings.text, *self._own.wanted_names]
        return [*named, *(column.name for column in self.known or ())]

    def with_text(self, settings: TableOptions, names: Sequence[str]) -> TableOptions:
        """For a table that was made of bare documents."""
        return settings.model_copy(update={"text": tuple(names)} if self.known is None else {})

    def select(self, table: Table, settings: TableOptions, labels: Sequence[str]) -> Selection:
        predicts, fitted = not self._request.needs_labels, self._request.fitted
        self._own.find_columns(table, settings, labels)
        settings = self._with_features(table, settings, labels)
        selection = Selection(
            table, settings, labels, self.known, predicts=predicts, types=self._types, fitted=fitted
        )
        selection.starts = self._own.decode(table, settings, selection.starts)
        return selection

    def select_all(self, table: Table, settings: TableOptions) -> Selection:
        """Each row as a sample, for a forecaster to cut its windows from."""
        settings = self._with_features(table, settings, ()).model_copy(update={"window": None})
        keys: dict[str, Any] = {"types": self._types, "fitted": self._request.fitted}
        return Selection(table, settings, (), self.known, predicts=True, **keys)

    def samples(self, selection: Selection, train: Array) -> Samples:
        """The inputs alone, with what was learnt."""
        columns = self.known or [
            self._learn(selection, name, kind, selection.starts[train])
            for name, kind in selection.types.items()
        ]
        own = self._own.samples(selection.cells.table, selection.starts, train)
        fitted = {COLUMNS: list(map(asdict, columns)), **own.fitted}
        request = replace(self._request, blueprint=self._request.blueprint.fitted_to(fitted))
        inputs = {
            port.name: self._fill(port, taken, selection)
            for port, taken in _columns_by_input(request.blueprint, columns)
            if port in wanted_inputs(request)
        }
        table = selection.cells.table
        texts = (table.find(column.name) for column in columns if column.form == "documents")
        shown = {
            name: of_documents(typed.documents(table, name)[selection.starts]) for name in texts
        }
        exhibits = together(own.shown | shown)
        return Samples(
            inputs | own.inputs,
            fitted=fitted,
            names=() if selection.settings.id else own.names,
            images=True,
            exhibits=exhibits,
        )

    def table_columns(self, settings: TableOptions) -> Iterator[TableColumn]:
        yield from self._own.table_columns()
        for port, own in _columns_by_input(self._request.blueprint, self.known or ()):
            for column, places in _side_by_side(own):
                found = typed.describe(column, self._types[column.type], port.name, places)
                if column.form == "dates":
                    order = settings.date_order or column.date_order
                    markers = dates.marker_seconds(settings.missing_values, order)
                    found = replace(found, markers=markers)
                yield found

    def _with_features(
        self, table: Table, settings: TableOptions, labels: Sequence[str]
    ) -> TableOptions:
        if not takes_columns(self._request.blueprint):
            return self._own.alone_in(table, settings)
        if not self.known:
            names = self._features(table, settings, labels)
            settings = settings.model_copy(update={"features": tuple(names), "ignore": ()})
        names = [column.name for column in self.known or ()] or names
        return self._own.left_out_of(settings, names)

    def _features(self, table: Table, settings: TableOptions, labels: Sequence[str]) -> list[str]:
        """Those that the sections name and, if one names none, all that the table offers."""
        blueprint = self._request.blueprint
        labels = labels or [table.find(name) for name in settings.label if name in table]
        asked = [layer.features for _, layer in _table_inputs(blueprint)]
        named = [name for names in asked for name in table.find_all(names)]
        offered = feature_columns(table, settings, labels)
        allowed = {*offered, *table.find_all(list(filter(None, [settings.group])))}
        if refused := [name for name in named if name not in allowed]:
            raise ConfigError(
                f'a section of type = columns names "{refused[0]}", which is not among the '
                f"table's features: {listing(offered)}."
            )
        offered = [name for name in offered if name not in self._own]
        names = list(dict.fromkeys(named if all(asked) else [*offered, *named]))
        if not names:
            raise DataError(f"{table.source} has no column left for a section of type = columns.")
        if settings.features and (unused := [name for name in offered if name not in names]):
            raise ConfigError(f'no section of type = columns takes "{unused[0]}".', "features")
        return names

    def _learn(self, selection: Selection, name: str, kind: ColumnType, rows: Array) -> TypedColumn:
        settings = selection.settings
        column = typed.learn(
            selection.cells, name, kind, rows, settings.date_order, settings.missing == "mean"
        )
        # As a run folder will give it back, so that both make the same model.
        return replace(column, learnt=json.loads(json.dumps(column.learnt)))

    def _fill(self, port: Port, columns: Sequence[TypedColumn], selection: Selection) -> Array:
        rows: Any = selection.starts
        inputs = np.empty((len(rows), port.shape[-1]), port.dtype)
        rows = slice(None) if len(rows) == selection.cells.table.rows else rows
        for column, places in _side_by_side(columns):
            kind, order = self._types[column.type], selection.settings.date_order
            if column.form == "dates" and order:
                column = replace(column, date_order=order)
            values = typed.encode(selection.cells, column, kind, warns=self.known is not None)
            if values.shape[1] != len(places):
                raise DataError(
                    f'the column type "{kind.name}" gives {values.shape[1]} values for a cell of '
                    f'"{column.name}", and gave {len(places)} in training.'
                )
            inputs[:, places.start : places.stop] = values[rows]
        return inputs


def _table_inputs(blueprint: Blueprint) -> Iterator[tuple[Port, TableInput]]:
    for port in blueprint.inputs:
        layer = blueprint.graph[port.ref.node].layer
        if isinstance(layer, SeriesInput) or port.reads:
            continue
        if not isinstance(layer, TableInput):
            raise DataError(
                f'a table feeds one plain input, or sections of type = columns. "{port.name}" is '
                "a plain input beside those. Give it that type too."
            )
        yield port, layer


def _columns_by_input(
    blueprint: Blueprint, columns: Sequence[TypedColumn]
) -> Iterator[tuple[Port, list[TypedColumn]]]:
    for port, layer in _table_inputs(blueprint):
        yield port, [columns[place] for place in layer.columns]


def _side_by_side(columns: Sequence[TypedColumn]) -> Iterator[tuple[TypedColumn, range]]:
    start = 0
    for column in columns:
        yield column, range(start, start + column.width)
        start += column.width
