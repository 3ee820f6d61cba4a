"""Fits a table to a model: its features to the input, and its labels to the output."""

import re
from collections.abc import Sequence
from dataclasses import asdict

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from trainer.api import ConfigError, DataError, DataRequest, Port, Samples, listing, warn
from trainer_data.cells import NO_VALUE, Array
from trainer_data.classes import UNKNOWN, labelled_port, name_classes, only_port
from trainer_data.data_sets import Csv
from trainer_data.features import Feature, column_kinds, encode, warn_of_case_twins
from trainer_data.table_rows import Selection, feature_columns
from trainer_data.tables import Table, open_table

_SOURCE = "a table"


class SomeWindows:
    """Windows overlap, so a copy of the usable ones would be many times the table's size."""

    def __init__(self, windows: Array, starts: Array) -> None:
        self._windows, self._starts = windows, starts
        self.shape = (len(starts), *windows.shape[1:])

    def __getitem__(self, samples: Array) -> Array:
        return np.asarray(self._windows[self._starts[samples]])


def read(settings: Csv, request: DataRequest) -> Samples:
    settings = completed(settings, request)
    table = open_table(settings, decimals_as_text=_learnt_decimals_as_text(request))
    return from_table(table, settings, request, learnt_features(request))


def learnt_features(request: DataRequest) -> list[Feature] | None:
    return [Feature(**stored) for stored in (request.fitted or {}).get("features", ())] or None


def from_table(
    table: Table, settings: Csv, request: DataRequest, features: Sequence[Feature] | None
) -> Samples:
    """Without `features`, they are learnt from this table."""
    port = only_port(request.inputs, "input", _SOURCE)
    label_names: list[str] = []
    if request.needs_labels:
        label_names = table.find_all(settings.label)
        if not label_names:
            raise ConfigError(f'needs the key "label": one of {listing(table.names)}.')
    elif features is None:
        features = _plain_features(table, settings)

    selection = Selection(table, settings, label_names, features)
    labels, classes = _labels(selection, request) if label_names else (None, [])
    train, valid = selection.split(labels if classes else None)
    features = features or selection.learn(train)
    _check_fit(features, table, settings, port)
    return Samples(
        _inputs(encode(selection.cells, features), selection, port),
        labels,
        classes,
        {"features": list(map(asdict, features)), "labels": label_names, "typed": True},
        split=(train, valid) if len(valid) else None,
        names=[str(row + 1) for row in selection.label_rows] if settings.window else (),
        columns=column_kinds(features),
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
    from_parquet = isinstance(training, Csv) and training.path.suffix.lower() == ".parquet"
    return from_parquet and bool(request.fitted and "typed" not in request.fitted)


def completed(settings: Csv, request: DataRequest) -> Csv:
    """With the keys that it leaves open taken from the training set."""
    training = request.blueprint.settings.data_sets.get("train_set")
    if not isinstance(training, Csv):
        return settings
    keys = training.model_fields_set - settings.model_fields_set - {"validation_split"}
    return settings.model_copy(update={key: getattr(training, key) for key in keys})


def _plain_features(table: Table, settings: Csv) -> list[Feature]:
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


def _labels(selection: Selection, request: DataRequest) -> tuple[Array, list[str]]:
    """Class numbers and their names, or else values and no names."""
    port, cells, names = labelled_port(request, _SOURCE), selection.cells, selection.labels
    if len(names) == 1 and _holds_classes(selection, port, request.classes):
        return _class_numbers(selection, port, request.classes)
    if len(names) != port.spec.size:
        raise DataError(
            f'the output "{port.name}" has {port.spec.size} values ({port.spec}), so label must '
            f"name as many columns, and it names {len(names)}."
        )
    values = np.stack([cells.numbers(name)[selection.label_rows] for name in names], axis=1)
    return values.reshape(-1, *port.shape), []


def _holds_classes(selection: Selection, port: Port, known: Sequence[str]) -> bool:
    if port.spec.size > 1:
        return port.spec.size == port.spec.shape[-1]
    (name,) = selection.labels
    if known or port.task == "classes":
        return True
    if port.task == "values":
        return not selection.cells.holds_numbers(name)
    values = selection.cells.parse(name).values
    return not ((values > 0) & (values < 1)).any()  # Those would be probabilities.


def _class_numbers(
    selection: Selection, port: Port, known: Sequence[str]
) -> tuple[Array, list[str]]:
    cells, (name,), rows = selection.cells, selection.labels, selection.label_rows
    distinct, codes = cells.words(name)
    if not known:
        found = [distinct[code] for code in np.unique(codes[rows])]
        warn_of_case_twins(found, cells, name)
        for word in found:
            if word.lower() in NO_VALUE and word.lower() not in ("none", "-"):
                row = int(np.argmax(codes == distinct.index(word)))
                warn(f"{cells.describe(name, row)} counts as a class. A missing label is empty.")
        known = name_classes(found, port, f'the column "{name}" of {cells.table.source}')
    numbers = cells.places(name, known)[rows]
    if (unknown := numbers == UNKNOWN).any():
        problem = f"is not one of the model's classes: {listing(known)}."
        raise cells.error(name, int(rows[unknown.argmax()]), problem)
    return numbers, list(known)


def _check_fit(features: Sequence[Feature], table: Table, settings: Csv, port: Port) -> None:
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
