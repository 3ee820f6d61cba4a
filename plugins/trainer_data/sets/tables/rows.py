"""Chooses the columns and the rows of a table that make samples."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from trainer.api import CellForm, ConfigError, DataError, listing, warn
from trainer_data.encoders.cells import Array, Cells
from trainer_data.encoders.features import Feature, learn_feature
from trainer_data.network.stored import TypedColumn
from trainer_data.readers.tables import Table
from trainer_data.sets.tables import splitting
from trainer_data.sets.tables.column_types import ColumnTypes
from trainer_data.sets.tables.options import TableOptions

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
        self.settings, self.labels, self._predicts = settings, labels, predicts
        has_policy = types is None or "missing" in settings.model_fields_set
        self._missing = settings.missing if has_policy else "keep"
        self._weight = _weight_column(table, settings, known, predicts=predicts)
        #: The columns that are read at a sample's label row.
        self._answers = [*labels, self._weight] if self._weight and not predicts else labels
        self.length = settings.window or 1
        #: From a sample's first row to the row of its label.
        self.reach = self.length - 1 + (settings.horizon if settings.window else 0)
        #: The type of each feature, while they are being learnt.
        self.types = types.declared(table, settings) if types and known is None else {}
        if known is None:
            names = feature_columns(table, settings, labels or _present(table, settings.label))
            forms: dict[str, CellForm] = dict.fromkeys(table.find_all(settings.categorical), "text")
            forms |= {name: kind.reads for name, kind in self.types.items()}
        else:
            forms = {table.find(feature.name): feature.form for feature in known}
            names = list(forms)
            _refuse_other_columns(table, settings, forms, labels)
        self._refuse_strays(table, forms, names)
        columns = dict.fromkeys([*names, *self._answers])
        numeric = [name for name in columns if forms.get(name, "numbers") == "numbers"]
        # A table with other separators than the training set's comes from another program.
        separator, mark = (fitted or {}).get("decimal", (None, None))
        usual = mark if separator == table.separator else None
        self.cells = Cells(table, numeric, settings.decimal, usual)
        if types and known is None:
            self.types = {n: self.types.get(n) or types.shown_by(self.cells, n) for n in names}
            forms = {name: kind.reads for name, kind in self.types.items()}
        self._forms = {name: forms.get(name) or self._form_shown(name) for name in names}
        fills = types or all(f.form != "numbers" or f.mean is not None for f in known or ())
        self.starts = self._usable_starts(keeps_gaps=bool(fills) and self._missing in _KEEPING)

    @property
    def label_rows(self) -> Array:
        return self.starts + self.reach

    def split(self, classes: Array | None) -> tuple[Array, Array]:
        """The samples to train and to validate on. Of a time series, the last ones validate."""
        settings, cells, share = self.settings, self.cells, self.settings.validation_split
        if share and settings.group:
            return splitting.by_group(cells, cells.table.find(settings.group), self.starts, share)
        if share and settings.time:
            return splitting.by_time(cells, cells.table.find(settings.time), self.starts, settings)
        train, valid = settings.split(len(self.starts), classes)
        if settings.window:
            return np.arange(len(train)), len(train) + np.arange(len(valid))
        return train, valid

    def learn(self, samples: Array) -> list[Feature]:
        """The features, from the rows of these samples alone."""
        rows = self.starts[samples]
        if self.settings.window:
            rows = np.arange(rows[-1] + self.length)
        return [
            learn_feature(self.cells, name, rows, categorical=form == "text")
            for name, form in self._forms.items()
        ]

    def weights(self) -> SampleWeights | None:
        return SampleWeights(self.cells, self._weight, self.label_rows) if self._weight else None

    def sample_names(self) -> Sequence[str]:
        """For predictions: each sample's `id` or, for a window, the number of its label's row."""
        table, name = self.cells.table, self.settings.id
        if self.settings.window:
            return [str(row + 1) for row in self.label_rows]
        if not (self._predicts and name and name in table):
            return ()
        return list(table.text(table.find(name)).to_pylist())

    def _form_shown(self, name: str) -> CellForm:
        return "numbers" if self.cells.holds_numbers(name) else "text"

    def _refuse_strays(self, table: Table, typed: Iterable[str], features: Sequence[str]) -> None:
        settings = self.settings
        others = _present(table, [*settings.label, settings.time or ""])
        if strays := [name for name in typed if name not in {*features, *self.labels, *others}]:
            if strays[0] in _present(table, settings.categorical):
                message = f'"{strays[0]}" is categorical, but not a feature.'
                raise ConfigError(message, "categorical")
            raise ConfigError(f'"{strays[0]}" has a column type, but is not a feature.', "dates")

    def _usable_starts(self, *, keeps_gaps: bool) -> Array:
        table = self.cells.table
        needed = self.reach + 1 if self._answers else self.length
        if table.rows < needed:
            raise DataError(f"{table.source} has {table.rows} rows, and one sample takes {needed}.")
        starts = np.arange(table.rows - needed + 1)
        gaps, unlabelled = np.zeros((2, table.rows), bool)
        if not keeps_gaps:
            for name, form in self._forms.items():
                gaps |= self._empty(name, among_numbers=form != "text")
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
        if empty.any() and (self._missing == "error" or self._predicts):
            advice = "missing = mean" if self._predicts else "missing = mean or missing = drop"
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


def _refuse_other_columns(
    table: Table, settings: TableOptions, forms: Mapping[str, CellForm], labels: Sequence[str]
) -> None:
    """Once features are learnt, the keys that choose them can only agree."""
    features = list(forms)

    def present(names: Sequence[str], but: CellForm | None = None) -> list[str]:
        return [name for name in _present(table, names) if forms.get(name, but) != but]

    disagreeing = {
        "features": settings.features and {*table.find_all(settings.features)} != {*features},
        "ignore": present(settings.ignore),
        "weight": present([settings.weight or ""]),
        "id": present([settings.id or ""]),
        "categorical": {*present(settings.categorical, but="text")} - {*labels},
        "dates": present(settings.dates, but="dates"),
    }
    if key := next(filter(disagreeing.get, disagreeing), None):
        message = f"{key} differs from the columns that the model has learnt: {listing(features)}."
        raise ConfigError(message, key)


def _present(table: Table, names: Sequence[str]) -> list[str]:
    """Those of a key's columns that this table has."""
    whole = ",".join(names)
    return [table.find(name) for name in ([whole] if whole in table else names) if name in table]


def feature_columns(table: Table, settings: TableOptions, labels: Sequence[str]) -> list[str]:
    # The past of a time series' label is known, and often says the most about its future.
    answers = set() if settings.window and settings.horizon else set(labels)
    roles = dict.fromkeys(answers, "label")
    roles |= dict.fromkeys(_present(table, [settings.weight or ""]), "weight")
    roles |= {table.find(settings.id): "id"} if settings.id else {}
    if settings.features:
        names = table.find_all(settings.features)
        if taken := next((name for name in names if name in roles), None):
            message = f'"{taken}" is the {roles[taken]}, so it cannot be a feature.'
            raise ConfigError(message, "features")
        return list(dict.fromkeys(names))
    left_out = {*roles, *table.find_all(settings.ignore)}
    left_out |= {table.find(settings.group)} if settings.group else set()
    names = [table.find(name) for name in table.names if name not in left_out]
    if not names:
        raise DataError(f"{table.source} has no column that could be a feature.")
    return names
