"""A table's columns as one plain input: a number as it is, and a flag for each category."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from trainer.api import Column, DataError, DataRequest, Port, Samples, TableColumn, listing
from trainer_data.encoders.cells import Array
from trainer_data.encoders.features import Feature, column_kinds, encode
from trainer_data.readers.tables import Table
from trainer_data.sets.ports import only_port, wanted_inputs
from trainer_data.sets.tables.features import feature_columns
from trainer_data.sets.tables.options import TableOptions
from trainer_data.sets.tables.rows import Selection
from trainer_data.sets.tables.windows.selection import TimedSelection
from trainer_data.timeline.on_demand import OnDemand


class OneHotInput:
    def __init__(self, request: DataRequest, features: Sequence[Feature] | None = None) -> None:
        """`features` take the place of those that were learnt."""
        self._request, stored = request, (request.fitted or {}).get("features", ())
        self.known = features or [Feature(**feature) for feature in stored] or None
        self._port = only_port(wanted_inputs(request), "input", "a table")

    def select(self, table: Table, settings: TableOptions, labels: Sequence[str]) -> Selection:
        predicts, fitted = not self._request.needs_labels, self._request.fitted
        if self.known is None and predicts:
            self.known = _plain_features(table, settings)
        kind = TimedSelection if settings.follows_time else Selection
        return kind(table, settings, labels, self.known, predicts=predicts, fitted=fitted)

    def samples(self, selection: Selection, train: Array) -> Samples:
        """The input alone, with what was learnt."""
        features, port = self.known or selection.learn(train), self._port
        # Narrower types are checked against their range when they are fed.
        dtype = port.dtype if port.dtype.startswith("float") else "int64"
        if dtype == "int64" and selection.settings.missing == "mean":
            _refuse_means(selection, features, port)
        _check_fit(features, selection.cells.table, selection.settings, port)
        rows = encode(selection.cells, features, dtype)[selection.order]
        needs_moments = selection.length > 1 and selection.settings.standardize and not self.known
        return Samples(
            _inputs(rows, selection, port),
            fitted={"features": list(map(asdict, features))},
            columns=column_kinds(features),
            column_moments=_moments(rows, selection.uses(train)) if needs_moments else None,
        )

    def table_columns(self, settings: TableOptions) -> Iterator[TableColumn]:
        start, input = 0, self._port.name
        for feature in self.known or ():
            places, start = range(start, start + feature.width), start + feature.width
            if feature.categories is None:
                yield TableColumn(feature.name, input, places, "numbers", fill=feature.mean or 0)
            else:
                ids = {word: place for place, word in enumerate(feature.categories)}
                yield TableColumn(feature.name, input, places, "text", ids, one_hot=True)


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


def _moments(rows: Array, uses: Array) -> tuple[Array, Array]:
    """Those of all training windows, in which a row counts as often as it occurs."""
    means, deviations, shares = [], [], uses / uses.sum()
    for column in rows.T:
        origin = np.float64(column[uses.argmax()])  # So that a constant column has no deviation.
        offsets = column - origin
        mean = offsets @ shares
        means.append(origin + mean)
        deviations.append(np.sqrt((offsets - mean) ** 2 @ shares) or 1.0)
    return np.array(means), np.array(deviations)


def _inputs(rows: Array, selection: Selection, port: Port) -> Column:
    """A view of the rows, unless samples have been left out."""
    starts = selection.starts
    windows = sliding_window_view(rows, (selection.length, rows.shape[1])).reshape(-1, *port.shape)
    if selection.settings.follows_time:
        return OnDemand(windows.__getitem__, starts)
    if starts[-1] == len(starts) - 1:
        return windows[: len(starts)]
    if selection.length == 1:
        return windows[starts]
    # The checksums of stored runs leave these windows out.
    return OnDemand(windows.__getitem__, starts, repeatable=False)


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
