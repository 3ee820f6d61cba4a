"""Chooses the rows of a table that make samples."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from trainer.api import CellForm, DataError, Samples, warn
from trainer_data.encoders import typed
from trainer_data.encoders.cells import Array, Cells
from trainer_data.encoders.features import Feature, learn_feature
from trainer_data.network.stored import TypedColumn
from trainer_data.readers.table_file import NoRows
from trainer_data.readers.tables import Table
from trainer_data.sets.tables import features, splitting
from trainer_data.sets.tables.column_types import ColumnTypes
from trainer_data.sets.tables.options import TableOptions
from trainer_data.sets.tables.splitting import Split
from trainer_data.timeline.disorder import warn_of_disorder

#: The features that have been learnt, or `None` until then.
Known = Sequence[Feature] | Sequence[TypedColumn] | None
#: The values of `missing` under which a sample stays in spite of an empty feature.
_KEEPING = ("mean", "keep")


class SampleWeights:
    """Read on first use, since `predict` does not mind what the column holds."""

    def __init__(self, cells: Cells, name: str, rows: Array) -> None:
        self._cells, self._name, self._rows = cells, name, rows
        self.shape = rows.shape

    def __getitem__(self, samples: Array) -> Array:
        return np.asarray(self._values[samples])

    @cached_property
    def _values(self) -> Array:
        cells, rows = self._cells, self._rows
        if rows[-1] >= cells.table.rows:
            raise DataError(f"{cells.table.source} ends before the weight of its last window.")
        weights = cells.numbers(self._name)[rows]
        if not (valid := weights >= 0).all():
            raise cells.error(self._name, int(rows[valid.argmin()]), "is no weight of 0 or more.")
        return np.asarray(weights)


class Selection:
    """Each sample is `length` rows from one of `starts`. Without a window, that is one row."""

    def __init__(
        self,
        table: Table,
        settings: TableOptions,
        labels: Sequence[str],
        known: Known,
        *,
        predicts: bool = False,
        types: ColumnTypes | None = None,
        fitted: Mapping[str, Any] | None = None,
    ) -> None:
        """Where it `predicts`, no row is left out. With `types`, the model takes typed columns."""
        self.settings, self.labels, self.predicts = settings, labels, predicts
        self.fitted = fitted or {}
        has_policy = types is None or "missing" in settings.model_fields_set
        self._is_typed = types is not None
        self._date_orders = {
            table.find(f.name): f.date_order for f in known or () if isinstance(f, TypedColumn)
        }
        self._missing = settings.missing if has_policy else "keep"
        self._weight = _weight_column(table, settings, known, predicts=predicts)
        #: The columns that are read at a sample's label row.
        self._answers = [*labels, self._weight] if self._weight and not predicts else labels
        self.length = settings.window or 1
        #: From a sample's first row to the row of its label.
        self.reach = self.length - 1 + (settings.horizon if settings.window else 0)
        #: `types` are there only while typed features are being learnt.
        self.cells, self._forms, self.types = (
            features.find(table, settings, labels, self._answers, types)
            if known is None
            else features.recall(table, settings, self._answers, known, self.fitted)
        )
        fills = types or all(f.form != "numbers" or f.mean is not None for f in known or ())
        self.starts = self._usable_starts(keeps_gaps=bool(fills) and self._missing in _KEEPING)

    @property
    def order(self) -> Array | slice:
        """The table's rows as `starts` counts them."""
        return slice(None)

    @property
    def label_rows(self) -> Array:
        places, order = self.starts + self.reach, self.order
        return places if isinstance(order, slice) else order[places.clip(max=len(order) - 1)]

    def split(self, classes: Array | None) -> Split:
        """The samples to train and to validate on. Of a time series, the last ones validate."""
        settings, cells, fold = self.settings, self.cells, self.settings.held_fold()
        splits = settings.validation_split or fold
        if splits and settings.group:
            group = cells.table.find(settings.group)
            return splitting.by_group(cells, group, self.starts, settings)
        if splits and settings.time:
            return splitting.by_time(cells, self.starts, settings)
        if fold and settings.window:
            return splitting.in_order(self.starts, settings, cells, "place")
        train, valid = settings.split(len(self.starts), classes)
        if settings.window:
            return Split(np.arange(len(train)), len(train) + np.arange(len(valid)))
        return Split(train, valid)

    def row_keys(self, samples: Array) -> Mapping[str, Array]:
        """The `id` of each sample or, counted from 1, the row of its label."""
        table, name, rows = self.cells.table, self.settings.id, self.label_rows[samples]
        if name and name in table:
            return {name: np.array(table.as_given(table.find(name)), object)[rows]}
        return {"row": rows + 1}

    def learn(self, samples: Array) -> list[Feature]:
        """The features, from the rows of these samples alone."""
        rows = self.starts[samples]
        if self.settings.follows_time:
            rows = np.arange(self.cells.table.rows)[self.order][self.uses(samples) > 0]
        elif self.settings.window:
            rows = np.arange(rows[-1] + self.length)
        return [
            learn_feature(self.cells, name, rows, categorical=form == "text")
            for name, form in self._forms.items()
        ]

    def uses(self, samples: Array) -> Array:
        """For each row, in `order`, the number of these samples that it is in."""
        entering = np.bincount(self.starts[samples], minlength=self.cells.table.rows).cumsum()
        entering[self.length :] -= entering[: -self.length].copy()
        return entering

    def completed(self, samples: Samples) -> Samples:
        """With what only this kind of selection knows."""
        if self.settings.window:
            warn_of_disorder(self.cells)
        return samples

    def weights(self) -> SampleWeights | None:
        return SampleWeights(self.cells, self._weight, self.label_rows) if self._weight else None

    def sample_names(self) -> Sequence[str]:
        """For predictions: each sample's `id` or, for a window, the number of its label's row."""
        table, name = self.cells.table, self.settings.id
        if self.settings.window and self.predicts and not self.settings.follows_time:
            return [str(row + 1) for row in self.label_rows]
        if not (self.predicts and name and name in table):
            return ()
        ids = table.as_given(table.find(name))
        return [ids[row] for row in self.starts]

    def _usable_starts(self, *, keeps_gaps: bool) -> Array:
        table = self.cells.table
        starts = self._whole_starts(self.reach + 1 if self._answers else self.length)
        gaps, unlabelled = np.zeros((2, table.rows), bool)
        if not keeps_gaps:
            for name, form in self._forms.items():
                gaps |= self._allowed(name, self._empty_features(name, form))
        for name in self._answers:
            empty = self.cells.empty(name)
            unlabelled |= self._allowed(name, empty)
        if self.predicts:
            return starts
        gaps_before = np.concatenate([[0], gaps[self.order].cumsum()])
        usable = gaps_before[starts + self.length] == gaps_before[starts]
        if self._answers:
            usable &= ~unlabelled[self.order][starts + self.reach]
        if not usable.all():
            first = table.locate(int((gaps | unlabelled).argmax()))
            left_out = f"{(~usable).sum():,} of {len(starts):,} samples"
            if not usable.any():
                raise NoRows(f"{first}: a value is missing, here and in all {left_out}.")
            warn(f"{first}: a value is missing. For that, {left_out} are left out.")
        return np.asarray(starts[usable])

    def _whole_starts(self, needed: int) -> Array:
        table = self.cells.table
        if table.rows < needed:
            raise DataError(f"{table.source} has {table.rows} rows, and one sample takes {needed}.")
        return np.arange(table.rows - needed + 1)

    def _empty_features(self, name: str, form: CellForm) -> Array:
        if not self._is_typed:  # Among one-hot flags, `NA` is a category.
            return self.cells.empty(name, among_numbers=form != "text")
        order = self.settings.date_order or self._date_orders.get(name)
        return typed.empty(self.cells, name, form, order)

    def _allowed(self, name: str, empty: Array) -> Array:
        """The column's empty cells, unless one of them stops the run."""
        if empty.any() and (self._missing == "error" or self.predicts):
            advice = "missing = mean" if self.predicts else "missing = mean or missing = drop"
            raise DataError(
                f'{self.cells.table.locate(int(empty.argmax()))}: the column "{name}" has no '
                f"value. Fill it in, or set {advice}, in the config or with "
                "--set train_set.missing=..."
            )
        return empty


def _weight_column(
    table: Table, settings: TableOptions, known: Known, *, predicts: bool
) -> str | None:
    """The table that the features are learnt from must have it."""
    if settings.weight is None or (predicts and settings.weight not in table):
        return None
    if known is None or settings.weight in table:
        return table.find(settings.weight)
    warn(f'{table.source} has no column "{settings.weight}", so its samples count alike.')
    return None
