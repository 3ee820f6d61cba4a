"""How much worse a table's rows are predicted when one column is shuffled among them."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, product
from typing import NamedTuple

import numpy as np

from trainer.api import Batch, Blueprint, Model, Run, Samples, TableColumn, flops
from trainer_report.page.outcomes import Array
from trainer_report.page.row_errors import RowErrors

#: The work of all predictions together, in operations: a second or two on one core. It is not a
#: time, so that the same run gives the same page on any machine.
_BUDGET = 8e10
#: Writing one value of a layer's output takes about as long as this many operations.
_COST_OF_A_VALUE = 60
_LEAST_ROWS, _MOST_ROWS, _MOST_SHUFFLES = 32, 5000, 5
#: A model that needs this many budgets, even for the least rows, is not tried.
_MOST_OVERRUN = 10
_VALUES_AT_A_TIME = 2**22

Arrays = Mapping[str, Array]
#: By name, the places where each column reaches a prediction.
Columns = Mapping[str, Sequence[TableColumn]]


class Effect(NamedTuple):
    column: str
    #: The mean rise of the error, and its standard error over the rows.
    rise: float
    error: float


class Importance(NamedTuple):
    #: What is measured, such as "rise in log loss".
    unit: str
    rows: int
    shuffles: int
    #: The largest first.
    effects: Sequence[Effect]


class TooCostly(Exception):
    """The model is too large to be tried on each of its columns."""


def permutation_importance(run: Run) -> dict[str, Importance]:
    """For each output with a label. Nothing without a table, or without validation rows."""
    model = run.model
    columns = _columns(model)
    # Where a text or a file is all there is, nothing is left to compare it with.
    only_media = all(place.form is None for place in chain(*columns.values()))
    has_label = any(term.predicts_label for term in model.blueprint.terms)
    if not (len(columns) > only_media and has_label and "valid_loss" in run.figure_names):
        return {}
    affordable = int(_BUDGET / (cost_of_a_row(model.blueprint) * (len(columns) + 1)))
    if affordable * _MOST_OVERRUN < _LEAST_ROWS:
        raise TooCostly
    with run.trying_result(min(max(affordable, _LEAST_ROWS), _MOST_ROWS)) as batch:
        if batch is None or len(batch) < 2:
            return {}
        shuffles = min(max(affordable // len(batch), 1), _MOST_SHUFFLES, len(batch) - 1)
        return _importance(model, batch, columns, shuffles)


def _columns(model: Model) -> Columns:
    if not model.data.preprocessing().fitted:  # It has only seen arrays.
        return {}
    inputs = [port.name for port in model.blueprint.for_prediction.inputs]
    columns = defaultdict(list)
    for column in model.data.table_columns():
        if column.input in inputs:
            columns[column.name].append(column)
    return columns


def cost_of_a_row(blueprint: Blueprint) -> float:
    graph = blueprint.for_prediction.graph
    values = sum(spec.size for node in graph for spec in node.output_specs)
    return sum(map(flops, graph)) + _COST_OF_A_VALUE * values


def _importance(
    model: Model, batch: Batch, columns: Columns, shuffles: int
) -> dict[str, Importance]:
    names = [port.name for port in model.blueprint.for_prediction.inputs]
    inputs = {name: batch.inputs[name].cpu().numpy() for name in names}
    tasks, (plain,) = model.data.preprocessing().tasks, predict_all(model, [inputs])
    outputs = [term.name for term in model.blueprint.terms if term.predicts_label]
    errors = {name: RowErrors(batch, name, tasks[name], plain[name]) for name in outputs}
    before = {name: errors[name](plain[name]) for name in outputs}
    rises: dict[str, dict[str, Array]] = {name: {} for name in outputs}
    for column, predicted in _trials(model, inputs, columns, _orders(len(batch), shuffles)):
        for name in outputs:
            rise = (errors[name](predicted[name]) - before[name]) / shuffles
            rises[name][column] = rises[name].get(column, 0) + rise
    return {
        name: Importance(errors[name].unit, errors[name].rows, shuffles, _effects(rises[name]))
        for name in outputs
        if errors[name].rows > 1
    }


def _trials(
    model: Model, inputs: Arrays, columns: Columns, orders: Sequence[Array]
) -> Iterator[tuple[str, Arrays]]:
    """The predictions with each column in each order. Small tables would be slow one by one."""
    trials, widths = list(product(columns, orders)), _widths(columns)
    step = max(1, _VALUES_AT_A_TIME // sum(values.size for values in inputs.values()))
    for start in range(0, len(trials), step):
        some = trials[start : start + step]
        tables = [_shuffled(inputs, columns[column], order, widths) for column, order in some]
        yield from zip((column for column, _ in some), predict_all(model, tables), strict=True)


def _orders(rows: int, shuffles: int) -> list[Array]:
    """In each, every row gets the cell of another one. All columns have the same orders."""
    ring = np.random.default_rng(0).permutation(rows)
    return [np.roll(ring, shift + 1)[ring.argsort()] for shift in range(shuffles)]


def _widths(columns: Columns) -> dict[str, int]:
    """For each input, the values of one row of the table. A window has several rows."""
    widths: dict[str, int] = defaultdict(int)
    for column in chain(*columns.values()):
        widths[column.input] = max(widths[column.input], column.places.stop)
    return widths


def _shuffled(
    inputs: Arrays, column: Sequence[TableColumn], order: Array, widths: Mapping[str, int]
) -> Arrays:
    changed = dict(inputs)
    for place in column:
        values = changed[place.input]
        steps = values.reshape(len(values), -1, widths[place.input]).copy()
        steps[..., place.places] = steps[..., place.places][order]
        changed[place.input] = steps.reshape(values.shape)
    return changed


def predict_all(model: Model, tables: Sequence[Arrays]) -> Sequence[Arrays]:
    """For each table, its outputs in the layers' shape."""
    joined = {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}
    predicted, ports = model.predict(Samples(joined)), model.blueprint.outputs
    results: list[dict[str, Array]] = [{} for _ in tables]
    for port in ports:
        values = predicted[port.name] if len(ports) > 1 else predicted
        values = np.moveaxis(values, -1, -3) if port.channels_last else values
        parts = values.reshape(len(tables), -1, *port.spec.shape)
        for result, part in zip(results, parts, strict=True):
            result[port.name] = part
    return results


def _effects(rises: Mapping[str, Array]) -> list[Effect]:
    effects = (
        Effect(column, float(rise.mean()), float(rise.std(ddof=1)) / math.sqrt(len(rise)))
        for column, rise in rises.items()
    )
    finite = (effect for effect in effects if math.isfinite(effect.error))
    return sorted(finite, key=lambda effect: -effect.rise)
