"""Chooses the columns of a table that are features, and the form that each is read in."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from trainer.api import CellForm, ColumnType, ConfigError, DataError, listing
from trainer_data.encoders.cells import Cells
from trainer_data.encoders.features import Feature
from trainer_data.network.stored import TypedColumn
from trainer_data.readers.tables import Table
from trainer_data.sets.tables.column_types import ColumnTypes
from trainer_data.sets.tables.options import TableOptions

Forms = Mapping[str, CellForm]


class Features(NamedTuple):
    cells: Cells
    forms: Forms
    types: Mapping[str, ColumnType]


def find(
    table: Table,
    settings: TableOptions,
    labels: Sequence[str],
    answers: Sequence[str],
    types: ColumnTypes | None,
) -> Features:
    """In the training table. `answers` are the labels and the weight, which may be numbers too."""
    labels = labels or _present(table, settings.label)
    names = feature_columns(table, settings, labels)
    declared = types.declared(table, settings) if types else {}
    forms: dict[str, CellForm] = dict.fromkeys(table.find_all(settings.categorical), "text")
    forms |= {name: kind.reads for name, kind in declared.items()}
    _refuse_strays(table, settings, forms, {*names, *labels})
    cells = Cells(table, _numeric([*names, *answers], forms), settings.decimal)
    if types:
        chosen = {name: declared.get(name) or types.shown_by(cells, name) for name in names}
        return Features(cells, {name: kind.reads for name, kind in chosen.items()}, chosen)
    forms |= {n: "numbers" if cells.holds_numbers(n) else "text" for n in names if n not in forms}
    return Features(cells, {name: forms[name] for name in names}, {})


def recall(
    table: Table,
    settings: TableOptions,
    answers: Sequence[str],
    known: Sequence[Feature | TypedColumn],
    fitted: Mapping[str, Any],
) -> Features:
    """In any table, those that have been learnt."""
    forms = {table.find(feature.name): feature.form for feature in known}
    _refuse_other_columns(table, settings, forms, answers)
    cells = cells_of(table, settings, _numeric([*forms, *answers], forms), fitted)
    return Features(cells, forms, {})


def cells_of(
    table: Table, settings: TableOptions, numeric: Sequence[str], fitted: Mapping[str, Any]
) -> Cells:
    # A text with other separators than the training set's comes from another program.
    separator, mark = fitted.get("decimal", (None, None))
    usual = mark if table.separator in (separator, None) else None
    return Cells(table, numeric, settings.decimal, usual)


def how_it_was_read(cells: Cells, labels: Sequence[str]) -> dict[str, Any]:
    """What a run remembers of any table."""
    decimal = [cells.table.separator, cells.decimal]
    return {"labels": labels, "decimal": decimal, "typed": True, "tidy": True}


def feature_columns(table: Table, settings: TableOptions, labels: Sequence[str]) -> list[str]:
    # The past of a time series' label is known, and often says the most about its future.
    # A forecaster has it as its history.
    has_past = settings.window and settings.horizon and not settings.forecast
    answers = set() if has_past else set(labels)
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
    left_out |= {*table.find_all(settings.time)} if settings.window else set()
    left_out |= set() if settings.forecast else {*table.find_all(settings.series)}
    names = [table.find(name) for name in table.names if name not in left_out]
    if not names:
        raise DataError(f"{table.source} has no column that could be a feature.")
    return names


def _numeric(names: Sequence[str], forms: Forms) -> list[str]:
    """Those that may hold numbers."""
    return [name for name in dict.fromkeys(names) if forms.get(name, "numbers") == "numbers"]


def _refuse_strays(table: Table, settings: TableOptions, declared: Forms, used: set[str]) -> None:
    used = used | {*_present(table, settings.time), *_present(table, settings.series)}
    stray = next((name for name in declared if name not in used), None)
    if stray in _present(table, settings.categorical):
        raise ConfigError(f'"{stray}" is categorical, but not a feature.', "categorical")
    if stray:
        key = "text" if stray in _present(table, settings.text) else "dates"
        raise ConfigError(f'"{stray}" has a column type, but is not a feature.', key)


def _refuse_other_columns(
    table: Table, settings: TableOptions, forms: Forms, labels: Sequence[str]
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
        "text": present(settings.text, but="documents"),
    }
    if key := next(filter(disagreeing.get, disagreeing), None):
        message = f"{key} differs from the columns that the model has learnt: {listing(features)}."
        raise ConfigError(message, key)


def _present(table: Table, names: Sequence[str]) -> list[str]:
    """Those of a key's columns that this table has."""
    whole = ",".join(names)
    return [table.find(name) for name in ([whole] if whole in table else names) if name in table]
