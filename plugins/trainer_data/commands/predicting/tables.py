"""Writes a model's predictions as arrays, or as a table for people."""

from __future__ import annotations

import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
from numpy.typing import NDArray

from trainer.api import (
    Blueprint,
    ConfigError,
    Loss,
    Node,
    Samples,
    Task,
    atomic_path,
    listing,
    warn,
)
from trainer_data.network.series.sections import quantiles_of
from trainer_data.sets.tables.options import TableOptions
from trainer_data.timeline.order import TimedSamples

if TYPE_CHECKING:
    from trainer.api import Model

Array = NDArray[Any]

_FORMULA = re.compile(r"\s*[-+=@\N{FULLWIDTH EQUALS SIGN}]|[\t\r]")
_HARMLESS = re.compile(r"[-+]+|[-+][0-9]*\.?[0-9]+([eE][-+]?[0-9]+)?")


@dataclass(frozen=True)
class Output:
    name: str
    values: Array
    task: Task
    classes: Sequence[str] = ()
    #: The columns of the training table that it predicts.
    labels: Sequence[str] = ()
    #: Those of a forecast that it has, along its last axis.
    quantiles: Sequence[float] = ()


@dataclass(frozen=True)
class Predictions:
    outputs: Sequence[Output]
    #: The columns that name each row of a table of them: an id, or a series and a time.
    keys: Mapping[str, Array] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(next(iter(self.keys.values()), self.outputs[0].values))


def described(model: Model, results: Any, keys: Mapping[str, Array]) -> Predictions:
    """`results` are from `Model.predict`."""
    learnt, blueprint = model.data.preprocessing(), model.blueprint
    labelled = blueprint.labels or blueprint.outputs[:1]
    # Several outputs have a column each, so theirs need no telling apart.
    columns = (
        {labelled[0].name: (learnt.fitted or {}).get("labels", ())} if len(labelled) == 1 else {}
    )
    outputs = [
        Output(
            blueprint.array_name(port),
            results[port.name] if isinstance(results, Mapping) else results,
            learnt.tasks.get(port.name) or _task(blueprint.graph[port.ref.node]),
            model.data.classes_of(port.name),
            columns.get(port.name, ()),
            quantiles_of(blueprint).get(port.name, ()),
        )
        for port in blueprint.outputs
    ]
    return Predictions(outputs, keys)


def keys_of(samples: Samples, blueprint: Blueprint, source: Path) -> Mapping[str, Array]:
    if isinstance(samples, TimedSamples):
        return samples.keys
    tables = (s for s in blueprint.settings.data_sets.values() if isinstance(s, TableOptions))
    named_by = next((table.id for table in tables if table.id), None)
    if named_by and not samples.names:
        warn(f'{source} has no column "{named_by}", so its predictions have no id.')
    return {named_by or "sample": np.array(samples.names, object)} if samples.names else {}


def _task(end: Node) -> Task:
    return end.layer.task if isinstance(end.layer, Loss) else "values"


def write_npy(predictions: Predictions, path: Path) -> None:
    if len(predictions.outputs) > 1:
        names = listing(output.name for output in predictions.outputs)
        raise ConfigError(f"{path} can hold one array, and the outputs are {names}. Use .npz.")
    with atomic_path(path) as scratch, scratch.open("wb") as file:
        np.save(file, predictions.outputs[0].values)


def write_npz(predictions: Predictions, path: Path) -> None:
    # `numpy.savez` takes names as keywords, and would mistake an output called "file".
    with atomic_path(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        for output in predictions.outputs:
            with archive.open(f"{output.name}.npy", "w", force_zip64=True) as file:
                np.save(file, output.values)


def write_csv(predictions: Predictions, path: Path) -> None:
    keys = dict(zip(_as_cells(predictions.keys), predictions.keys.values(), strict=True))
    columns = _as_table(replace(predictions, keys=keys), _columns)
    cells = {name: _as_cells(x) if x.dtype == object else x for name, x in columns.items()}
    with atomic_path(path) as scratch, scratch.open("wb") as file:
        pyarrow.csv.write_csv(pa.table(cells), file)


def as_records(predictions: Predictions) -> dict[str, Array]:
    """The columns of that file. An output with several axes, such as a mask, stays one array."""

    def columns(output: Output) -> Iterable[tuple[str, Array]]:
        is_flat = output.quantiles or sum(length > 1 for length in output.values.shape[1:]) < 2
        return _columns(output) if is_flat else [("prediction", output.values)]

    return _as_table(predictions, columns)


def _as_table(
    predictions: Predictions, columns: Callable[[Output], Iterable[tuple[str, Array]]]
) -> dict[str, Array]:
    has_several = sum(not output.quantiles for output in predictions.outputs) > 1
    results = {
        f"{output.name}/{name}" if has_several else name: values
        for output in predictions.outputs
        for name, values in columns(_by_row(output, len(predictions)))
    }
    keys = {
        f"{title}/id" if title in results else title: x for title, x in predictions.keys.items()
    }
    return keys | results


def _by_row(output: Output, rows: int) -> Output:
    """A forecast has a row for each step."""
    is_by_sample = len(output.values) == rows
    return output if is_by_sample else replace(output, values=output.values.reshape(rows, -1))


def _columns(output: Output) -> Iterator[tuple[str, Array]]:
    flat = output.values.reshape(len(output.values), -1)
    if output.quantiles:
        yield from zip((f"quantile_{q:g}" for q in output.quantiles), flat.T, strict=True)
    elif flat.shape[1] == 1 and (output.classes or output.task == "flags"):
        yield from _class_columns(np.hstack([1 - flat, flat]), output.classes, "")
    elif output.task == "classes":
        steps = output.values.reshape(len(flat), -1, output.values.shape[-1]).swapaxes(0, 1)
        for suffix, step in zip(_suffixes(len(steps)), steps, strict=True):
            yield from _class_columns(step, output.classes or output.labels, suffix)
    else:
        for suffix, values in zip(_suffixes(flat.shape[1], output.labels), flat.T, strict=True):
            if output.task == "flags":
                yield f"prediction{suffix}", (values > 0.5).astype(np.int8)
                yield f"probability{suffix}", values
            else:
                yield f"prediction{suffix}", values


def _class_columns(
    probabilities: Array, classes: Sequence[str], suffix: str
) -> Iterator[tuple[str, Array]]:
    count = probabilities.shape[1]
    names = classes if len(classes) == count else [str(number) for number in range(count)]
    yield f"prediction{suffix}", np.array(names, object)[probabilities.argmax(1)]
    for name, values in zip(names, probabilities.T, strict=True):
        yield f"probability{suffix}_{name}", values


def _suffixes(count: int, names: Sequence[str] = ()) -> list[str]:
    if count == 1:
        return [""]
    return [f"_{name}" for name in (names if len(names) == count else range(count))]


def _as_cells(texts: Iterable[str]) -> Array:
    """An apostrophe keeps a spreadsheet from running what starts like a formula."""
    cells = [f"'{t}" if _FORMULA.match(t) and not _HARMLESS.fullmatch(t) else t for t in texts]
    return np.array(cells, object)
