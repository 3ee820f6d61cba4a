"""Reads a data set in each way that a run does."""

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from trainer.api import DataRequest, DataSet, Model, Samples, Stream
from trainer_testing.isolation import (
    PluginSource,
    blueprint_of,
    isolated_registry,
    refusals_fail,
    require,
)

#: How much is looked at: the rows of each piece, and the pieces of a stream, which may be endless.
_ROWS, _PIECES = 64, 8


def check_data_set(
    data_set: type[DataSet], config: str | os.PathLike[str], *, plugins: Iterable[PluginSource] = ()
) -> None:
    """Check the first samples of a config's `[train_set]`, which has this type.

    They must fit the model, and be the same when read again: afresh, with what was `fitted`, and
    without labels. A `Stream` must repeat a pass.

    Args:
        config: The path of a config, or the text of an INI file.
        plugins: What else the config needs, beside trainer's own plugins.
    """
    with refusals_fail(f'a run with the data set "{data_set.name}" fails'):
        blueprint = blueprint_of(config, isolated_registry(*plugins, data_set))
        reader = blueprint.settings.data_sets.get("train_set")
        if not isinstance(reader, data_set):
            raise AssertionError(f'the config has no [train_set] of the type "{data_set.name}".')
        request = DataRequest(blueprint, needs_labels=bool(blueprint.labels))
        data = reader.read(request)
        first = _start_of(data)
        require(first, "it gives no samples.")
        model = Model(blueprint)
        for piece in first:
            (model.evaluate if blueprint.labels else model.predict)(piece)
        _require_same(first, _start_of(data), "its columns or its pass are read a second time")
        _require_same(first, _start_of(reader.read(request)), "it is opened a second time")

        fitted, classes = first[0].fitted, first[0].classes
        require(reader.learns or not (fitted or classes), "it learns, so set learns = True.")
        request = replace(request, fitted=_through_json(fitted), classes=classes)
        _require_same(first, _start_of(reader.read(request)), "it is given what it has fitted")
        bare = _start_of(reader.read(replace(request, needs_labels=False)))
        _require_same(first, bare, "it needs no labels", parts=("inputs",))


def _start_of(data: Samples | Stream) -> list[Samples]:
    """The first rows, as arrays."""

    def rows(column: Any) -> Any:
        if isinstance(column, Mapping):
            return {name: rows(part) for name, part in column.items()}
        return None if column is None else np.array(column[np.arange(min(column.shape[0], _ROWS))])

    pieces = islice(data.open(0), _PIECES) if isinstance(data, Stream) else [data]
    return [
        replace(p, inputs=rows(p.inputs), labels=rows(p.labels), weights=rows(p.weights))
        for p in pieces
    ]


def _through_json(fitted: Mapping[str, Any]) -> Any:
    try:
        return json.loads(json.dumps(dict(fitted)))
    except TypeError as error:
        raise AssertionError(f"fitted must hold JSON values: {error}.") from None


def _require_same(
    first: list[Samples],
    second: list[Samples],
    when: str,
    parts: Iterable[str] = ("inputs", "labels", "weights"),
) -> None:
    for part in parts:
        given, expected = ([getattr(piece, part) for piece in side] for side in (second, first))
        np.testing.assert_equal(given, expected, f"it gives other {part} when {when}.")
