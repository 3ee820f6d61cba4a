"""Chooses the columns and the rows of a table that make samples."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from trainer.api import ConfigError, DataError, listing, warn
from trainer_data.encoders.cells import Array, Cells
from trainer_data.encoders.features import Feature, learn_feature
from trainer_data.readers.tables import Table
from trainer_data.sets.tables.options import TableOptions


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
        known: Sequence[Feature] | None,
        *,
        predicts: bool = False,
    ) -> None:
        """`known` is `None` until features are learnt. Where it `predicts`, no row is left out."""
        self._settings, self.labels, self._predicts = settings, labels, predicts
        self._weight = _weight_column(table, settings, known, predicts=predicts)
        #: The columns that are read at a sample's label row.
        self._answers = [*labels, self._weight] if self._weight and not predicts else labels
        self.length = settings.window or 1
        #: From a sample's first row to the row of its label.
        self.reach = self.length - 1 + (settings.horizon if settings.window else 0)
        if known is None:
            names = feature_columns(table, settings, labels or table.find_all(settings.label))
            declared = table.find_all(settings.categorical)
        else:
            names = [table.find(feature.name) for feature in known]
            declared = [table.find(f.name) for f in known if f.categories is not None]
            _refuse_other_columns(table, settings, names, [*declared, *labels])
        if strays := [name for name in declared if name not in {*names, *labels}]:
            raise ConfigError(f'"{strays[0]}" is categorical, but not a feature.', "categorical")
        numeric = [name for name in dict.fromkeys([*names, *self._answers]) if name not in declared]
        self.cells = Cells(table, numeric, settings.decimal)
        self._is_category = {
            name: name in declared or (known is None and not self.cells.holds_numbers(name))
            for name in names
        }
        self.starts = self._usable_starts(known)

    @property
    def label_rows(self) -> Array:
        return self.starts + self.reach

    def split(self, classes: Array | None) -> tuple[Array, Array]:
        """The samples to train and to validate on. Of a time series, the last ones validate."""
        train, valid = self._settings.split(len(self.starts), classes)
        if self._settings.window:
            return np.arange(len(train)), len(train) + np.arange(len(valid))
        return train, valid

    def learn(self, samples: Array) -> list[Feature]:
        """The features, from the rows of these samples alone."""
        rows = self.starts[samples]
        if self._settings.window:
            rows = np.arange(rows[-1] + self.length)
        return [
            learn_feature(self.cells, name, rows, categorical=categorical)
            for name, categorical in self._is_category.items()
        ]

    def weights(self) -> SampleWeights | None:
        return SampleWeights(self.cells, self._weight, self.label_rows) if self._weight else None

    def _usable_starts(self, known: Sequence[Feature] | None) -> Array:
        table, policy = self.cells.table, self._settings.missing
        needed = self.reach + 1 if self._answers else self.length
        if table.rows < needed:
            raise DataError(f"{table.source} has {table.rows} rows, and one sample takes {needed}.")
        starts = np.arange(table.rows - needed + 1)
        has_means = all(f.categories is not None or f.mean is not None for f in known or ())
        gaps, unlabelled = np.zeros((2, table.rows), bool)
        if policy != "mean" or not has_means:
            for name, categorical in self._is_category.items():
                gaps |= self._empty(name, among_numbers=not categorical)
        for name in self._answers:
            unlabelled |= self._empty(name, among_numbers=self.cells.holds_numbers(name))
        if self._predicts:
            return starts
        gaps_before = np.concatenate([[0], gaps.cumsum()])
        usable = gaps_before[starts + self.length] == gaps_before[starts]
        if self._answers:
            usable &= ~unlabelled[starts + self.reach]
        if not usable.all():
            first = table.locate(int((gaps | unlabelled).argmax()))
            left_out = f"{(~usable).sum():,} of {len(starts):,} samples"
            if not usable.any():
                raise DataError(f"{first}: a value is missing, here and in all {left_out}.")
            warn(f"{first}: a value is missing. For that, {left_out} are left out.")
        return np.asarray(starts[usable])

    def _empty(self, name: str, *, among_numbers: bool) -> Array:
        empty = self.cells.empty(name, among_numbers=among_numbers)
        if empty.any() and (self._settings.missing == "error" or self._predicts):
            advice = "missing = mean" if self._predicts else "missing = mean or missing = drop"
            raise DataError(
                f'{self.cells.table.locate(int(empty.argmax()))}: the column "{name}" has no '
                f"value. Fill it in, or set {advice}, in the config or with "
                "--set train_set.missing=..."
            )
        return empty


def _weight_column(
    table: Table, settings: TableOptions, known: Sequence[Feature] | None, *, predicts: bool
) -> str | None:
    """The table that the features are learnt from must have it."""
    if settings.weight is None or (predicts and settings.weight not in table):
        return None
    if known is None or settings.weight in table:
        return table.find(settings.weight)
    warn(f'{table.source} has no column "{settings.weight}", so its samples count alike.')
    return None


def _refuse_other_columns(
    table: Table, settings: TableOptions, features: Sequence[str], categorical: Sequence[str]
) -> None:
    """Once features are learnt, the keys that choose them can only agree."""

    def present(names: Sequence[str]) -> set[str]:
        return {table.find(name) for name in names if name in table}

    disagreeing = {
        "features": settings.features and {*table.find_all(settings.features)} != {*features},
        "ignore": present(settings.ignore) & {*features},
        "weight": settings.weight and present([settings.weight]) & {*features},
        "categorical": present(settings.categorical) & {*features} - {*categorical},
    }
    if key := next(filter(disagreeing.get, disagreeing), None):
        message = f"{key} differs from the columns that the model has learnt: {listing(features)}."
        raise ConfigError(message, key)


def feature_columns(table: Table, settings: TableOptions, labels: Sequence[str]) -> list[str]:
    # The past of a time series' label is known, and often says the most about its future.
    answers = set() if settings.window and settings.horizon else set(labels)
    weight = table.find(settings.weight) if settings.weight and settings.weight in table else None
    if settings.features:
        names = table.find_all(settings.features)
        if weight in names:
            raise ConfigError(f'"{weight}" is the weight, so it cannot be a feature.', "features")
        if leaks := [name for name in names if name in answers]:
            raise ConfigError(f'"{leaks[0]}" is the label, so it cannot be a feature.', "features")
        return list(dict.fromkeys(names))
    left_out = {*answers, weight, *table.find_all(settings.ignore)}
    names = [table.find(name) for name in table.names if name not in left_out]
    if not names:
        raise DataError(f"{table.source} has no column that could be a feature.")
    return names
