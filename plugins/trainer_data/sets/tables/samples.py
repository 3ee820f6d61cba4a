"""Fits a table to a model: its features to the input, and its labels to the outputs."""

import re
from collections.abc import Sequence
from dataclasses import asdict

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from trainer.api import ConfigError, DataError, DataRequest, Port, Samples, listing
from trainer_data.encoders.cells import Array
from trainer_data.encoders.features import Feature, column_kinds, encode
from trainer_data.readers.tables import Table, open_table
from trainer_data.sets.ports import only_port, wanted_inputs
from trainer_data.sets.tables.labels import classes_to_store, label_columns, read_labels
from trainer_data.sets.tables.options import TableOptions
from trainer_data.sets.tables.rows import Selection, feature_columns

_SOURCE = "a table"


class SomeWindows:
    """Windows overlap, so a copy of the usable ones would be many times the table's size."""

    def __init__(self, windows: Array, starts: Array) -> None:
        self._windows, self._starts = windows, starts
        self.shape = (len(starts), *windows.shape[1:])

    def __getitem__(self, samples: Array) -> Array:
        return np.asarray(self._windows[self._starts[samples]])


def read(settings: TableOptions, request: DataRequest) -> Samples:
    settings = completed(settings, request)
    table = open_table(settings.file, decimals_as_text=_learnt_decimals_as_text(request))
    return from_table(table, settings, request, learnt_features(request))


def learnt_features(request: DataRequest) -> list[Feature] | None:
    return [Feature(**stored) for stored in (request.fitted or {}).get("features", ())] or None


def from_table(
    table: Table, settings: TableOptions, request: DataRequest, features: Sequence[Feature] | None
) -> Samples:
    """Without `features`, they are learnt from this table."""
    port = only_port(wanted_inputs(request), "input", _SOURCE)
    if not (request.labels or settings.label):
        settings = _without_horizon(settings)
    label_names: list[str] = []
    if request.needs_labels and request.labels:
        label_names = label_columns(table, settings.label, request.labels)
    elif features is None and not request.needs_labels:
        features = _plain_features(table, settings)

    selection = Selection(table, settings, label_names, features, predicts=not request.needs_labels)
    labels = read_labels(selection, request) if label_names else {}
    first = next(iter(labels.values()), None)
    train, valid = selection.split(first.values if first and first.classes else None)
    features = features or selection.learn(train)
    # Narrower types are checked against their range when they are fed.
    dtype = port.dtype if port.dtype.startswith("float") else "int64"
    if dtype == "int64" and settings.missing == "mean":
        _refuse_means(selection, features, port)
    _check_fit(features, table, settings, port)
    fitted = {"features": list(map(asdict, features)), "labels": label_names, "typed": True}
    return Samples(
        _inputs(encode(selection.cells, features, dtype), selection, port),
        {name: label.values for name, label in labels.items()} or None,
        first.classes if first else [],
        fitted | classes_to_store(labels),
        weights=selection.weights(),
        split=(train, valid) if len(valid) else None,
        names=[str(row + 1) for row in selection.label_rows] if settings.window else (),
        columns=column_kinds(features),
    )


def _without_horizon(settings: TableOptions) -> TableOptions:
    if "horizon" in settings.model_fields_set and settings.horizon:
        raise ConfigError("horizon needs a label, and the model takes none.", "horizon")
    return settings.model_copy(update={"horizon": 0})


def _refuse_means(selection: Selection, features: Sequence[Feature], port: Port) -> None:
    """The mean of some ids is no id."""
    table = selection.cells.table
    for name in (table.find(f.name) for f in features if f.categories is None):
        empty = selection.cells.empty(name, among_numbers=True)
        if empty.any():
            raise DataError(
                f'{table.locate(int(empty.argmax()))}: the column "{name}" has no value, and a '
                f'mean cannot stand in for it, since "{port.name}" takes whole numbers.'
            )


def _inputs(rows: Array, selection: Selection, port: Port) -> Array | SomeWindows:
    """A view of the rows, unless samples have been left out."""
    starts = selection.starts
    windows = sliding_window_view(rows, (selection.length, rows.shape[1])).reshape(-1, *port.shape)
    if starts[-1] == len(starts) - 1:
        return windows[: len(starts)]
    return windows[starts] if selection.length == 1 else SomeWindows(windows, starts)


def _learnt_decimals_as_text(request: DataRequest) -> bool:
    """A run that was stored without `typed` may have weights that expect 1637 for 1.637."""
    training = request.blueprint.settings.data_sets.get("train_set")
    from_parquet = isinstance(training, TableOptions) and training.path.suffix.lower() == ".parquet"
    return from_parquet and bool(request.fitted and "typed" not in request.fitted)


def completed(settings: TableOptions, request: DataRequest) -> TableOptions:
    """With the keys that it leaves open taken from the training set."""
    training = request.blueprint.settings.data_sets.get("train_set")
    if not isinstance(training, TableOptions):
        return settings
    keys = training.model_fields_set - settings.model_fields_set - {"validation_split"}
    return settings.model_copy(update={key: getattr(training, key) for key in keys})


def _plain_features(table: Table, settings: TableOptions) -> list[Feature]:
    """For a model that has seen no table: every column is a number, in the file's order."""
    numbered = [str(number) for number in range(len(table.names))]
    numbers = all(re.fullmatch(r"[-+]?[\d.,]+([eE][-+]?\d+)?", name) for name in table.names)
    if settings.header and numbers and (table.names != numbered or len(numbered) < 3):
        raise DataError(f"{table.source} starts with numbers. Add a first row of column names.")
    present = {
        key: tuple(name for name in getattr(settings, key) if name in table)
        for key in ("label", "ignore")
    }
    labels = table.find_all(present["label"])
    return [Feature(n) for n in feature_columns(table, settings.model_copy(update=present), labels)]


def _check_fit(
    features: Sequence[Feature], table: Table, settings: TableOptions, port: Port
) -> None:
    width, steps = sum(feature.width for feature in features), settings.window or 1
    if port.spec.size == steps * width and (steps == 1 or port.spec.shape[-2:] == (steps, width)):
        return
    columns = listing(
        f.name if f.categories is None else f"{f.name} ({f.width} categories)"
        for f in sorted(features, key=lambda feature: -feature.width)
    )
    raise DataError(
        f"{table.source} needs an input_shape of 1:{steps}:{width}, and "
        f'"{port.name}" has {port.spec}. Its features are: {columns}.'
    )
