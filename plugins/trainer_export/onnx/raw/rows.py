"""Rows to try a raw file on. Here a `Batch` has one array for each of the file's inputs."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from trainer.api import DataError, TableColumn, TrainerWarning
from trainer_export.checks import samples
from trainer_export.checks.samples import Array, Batch
from trainer_export.common.names import Namespace
from trainer_export.onnx.raw.spellings import with_variants
from trainer_export.onnx.raw.table import NO_DATE, RawTable

_MADE_UP_ROWS = 16
#: Runtimes differ in how they divide negative numbers, and large ones.
_FAR_DATES = np.array(["1900-03-01", "1969-12-31T23:59:59", "2400-02-29T12"], "datetime64[s]")


def trial_rows(table: RawTable, inputs: Batch) -> list[Batch]:
    """The rows of `inputs` and made-up ones in one batch, and one row by itself."""
    parts = decoded(table, inputs), *made_up_rows(table, _MADE_UP_ROWS)
    whole = [np.concatenate(cells) for cells in zip(*parts, strict=True)]
    return [whole, [cells[:1] for cells in parts[-1]]]


def made_up_rows(table: RawTable, size: int) -> list[Batch]:
    """Ordinary cells, then unusual ones, and then those missing ones that `predict` accepts."""
    plain = decoded(table, samples.random_inputs(table.model, size))
    columns = table.columns.values()
    unusual, *with_gaps = (
        [
            _scattered(cells, odd_cells(column), start)
            for start, (column, cells) in enumerate(zip(columns, plain, strict=True))
        ]
        for odd_cells in (_unusual_cells, _empty_cells, _stand_ins_for_empty)
    )
    return [plain, unusual, *(rows for rows in with_gaps if _is_accepted(table, rows))]


def as_table(table: RawTable, rows: Batch) -> pa.Table:
    """For `predict`, which would take a dict for its inputs if the columns had their names."""
    return pa.table(
        {
            name: cells.astype("datetime64[s]") if form == "dates" else cells
            for (name, form), cells in zip(table.forms.items(), rows, strict=True)
        }
    )


def predict(table: RawTable, rows: Batch) -> Batch:
    return samples.outputs_for(table.model, as_table(table, rows))


def encoded(table: RawTable, rows: Batch) -> Batch:
    """The model's inputs, as `predict` makes them."""
    with warnings.catch_warnings(action="ignore", category=TrainerWarning):
        feed = table.model.data.given(as_table(table, rows), labelled=False)
        return [x.cpu().numpy() for x in feed[:].inputs.values()]


def decoded(table: RawTable, inputs: Batch) -> Batch:
    """Cells that give these inputs of the model."""
    cells = {}
    for columns, values in zip(table.by_input.values(), inputs, strict=True):
        flat = values.reshape(len(values), columns[-1].places.stop)
        for column in columns:
            cells[column.name] = _cells(column, flat[:, column.places])
    return [cells[name] for name in table.forms]


def _cells(column: TableColumn, values: Array) -> Array:
    if column.form != "text":
        return values[:, 0].astype(np.int64 if column.form == "dates" else np.float64)
    # A row without a flag gives -1.
    ids = np.pad(values, [(0, 0), (1, 0)]).argmax(axis=1) - 1 if column.one_hot else values[:, 0]
    words, unseen = {number: word for word, number in column.ids.items()}, _unseen(column)
    return np.array([words.get(number, unseen) for number in ids.tolist()], object)


def _unseen(column: TableColumn) -> str:
    return Namespace(word.casefold() for word in column.ids).claim("unseen")


def _unusual_cells(column: TableColumn) -> Sequence[Any]:
    if column.form == "text":
        last = dict([*column.ids.items()][-1:])
        spaced = (f" {word}  " for word in last if word)
        return [_unseen(column), *spaced, *filter(None, with_variants(last))]
    return _FAR_DATES.astype(np.int64).tolist() if column.form == "dates" else []


def _empty_cells(column: TableColumn) -> Sequence[Any]:
    if column.form == "text":
        return [""]
    return [NO_DATE if column.form == "dates" else np.nan]


def _stand_ins_for_empty(column: TableColumn) -> Sequence[Any]:
    return [np.inf, -np.inf, *column.markers] if column.form == "numbers" else column.markers


def _scattered(cells: Array, odd: Sequence[Any], start: int) -> Array:
    """With the odd ones in some rows. Columns start at different rows, so that gaps don't align."""
    mixed = cells.copy()
    for row, cell in enumerate(odd[: len(cells)], start):
        mixed[row % len(cells)] = cell
    return mixed


def _is_accepted(table: RawTable, rows: Batch) -> bool:
    """With `missing = error`, a row with a gap has no prediction to agree with."""
    try:
        encoded(table, rows)
    except DataError:
        return False
    return True
