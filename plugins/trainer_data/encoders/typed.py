"""Hands a column's cells to its type, in the form that the type reads."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from trainer.api import CellForm, ColumnType, ConfigError, TableColumn, warn
from trainer_data.encoders import dates
from trainer_data.encoders.cells import NO_VALUE, Array, Cells
from trainer_data.encoders.classes import UNKNOWN
from trainer_data.encoders.date_spellings import DateOrder
from trainer_data.encoders.features import warn_of_case_twins
from trainer_data.encoders.types import FIRST_ID, MISSING_ID, UNKNOWN_ID
from trainer_data.network.stored import TypedColumn
from trainer_data.readers.tables import Table

#: Among categories these may be an answer, and not the lack of one.
_MAY_BE_ANSWERS = ("none", "-", "inf", "infinity")
#: So much more of a table may be unknown than was rare in training, without a warning.
_USUAL_NOVELTY = 0.2


def learn(
    cells: Cells,
    name: str,
    kind: ColumnType,
    rows: Array,
    date_order: DateOrder | None,
    fills: bool,
) -> TypedColumn:
    """From these rows alone. With `fills`, their mean stands in for a missing number."""
    column = TypedColumn(name, kind.name, kind.reads, None)
    if kind.reads == "dates":
        column = replace(column, date_order=dates.find_order(cells, name, date_order))
    if kind.reads == "files":
        raise ConfigError(f'"{name}" names files, which need a section of type = {kind.name}.')
    values = _values(cells, column)[rows] if kind.reads != "text" else _words(cells, name, rows)
    if fills and kind.reads == "numbers" and not np.isnan(values).all():
        column = replace(column, mean=float(np.nanmean(values)))
        values = np.nan_to_num(values, nan=column.mean or 0)
    column = replace(column, learnt=kind.fit(values))
    vocabulary = kind.vocabulary(column.learnt)
    if vocabulary is None:
        example = np.array([""], object) if kind.reads == "documents" else values[:1]
        encoded = _as_rows(kind.encode(example, column.learnt))
        dtype = "int64" if encoded.dtype.kind in "iu" and _embeds(kind) else "float32"
        return replace(column, width=encoded.shape[1], dtype=dtype)
    warn_of_case_twins(vocabulary, cells, name)
    rare = (_ids(cells, name, vocabulary)[rows] == UNKNOWN_ID).mean()
    return replace(column, dtype="int64", rare=float(rare))


def encode(cells: Cells, column: TypedColumn, kind: ColumnType, *, warns: bool) -> Array:
    """A row of values for each row of the table."""
    column = replace(column, name=cells.table.find(column.name))
    if (vocabulary := kind.vocabulary(column.learnt)) is not None:
        ids = _ids(cells, column.name, vocabulary)
        if warns:
            _warn_of_novelty(cells, column, ids == UNKNOWN_ID)
        return _as_rows(ids)
    if column.form == "text":
        distinct, codes = cells.words(column.name)
        words = np.array(["" if _is_missing(word) else word for word in distinct], object)
        return np.asarray(_as_rows(kind.encode(words, column.learnt))[codes])
    return _as_rows(kind.encode(_values(cells, column), column.learnt))


def empty(cells: Cells, name: str, form: CellForm, date_order: DateOrder | None) -> Array:
    """The cells that have no value, whatever is learnt of the column."""
    if form == "dates":
        return np.asarray(dates.seconds(cells, name, date_order) == dates.NO_DATE)
    if form == "numbers":
        return cells.empty(name, among_numbers=True)
    if form == "documents":
        return np.asarray(documents(cells.table, name) == "")
    distinct, codes = cells.words(name)
    return np.array(list(map(_is_missing, distinct))).take(codes)


def describe(column: TypedColumn, kind: ColumnType, input: str, places: range) -> TableColumn:
    vocabulary = kind.vocabulary(column.learnt)
    if vocabulary is None:
        form = column.form if type(kind).encode is ColumnType.encode else None
        files = kind.companions(column.learnt)
        return TableColumn(column.name, input, places, form, fill=column.mean, companions=files)
    known = {word.casefold() for word in vocabulary}
    ids = {word: MISSING_ID for word in NO_VALUE if word not in known}
    ids |= {word: FIRST_ID + place for place, word in enumerate(vocabulary)}
    return TableColumn(column.name, input, places, "text", ids, UNKNOWN_ID)


def documents(table: Table, name: str) -> Array:
    return np.array(table.text(name).to_pylist(), object)


def _values(cells: Cells, column: TypedColumn) -> Array:
    if column.form == "documents":
        return documents(cells.table, column.name)
    if column.form == "dates":
        return dates.seconds(cells, column.name, column.date_order)
    values = cells.numbers(column.name, " If the column holds categories, list it in categorical.")
    return values if column.mean is None else np.nan_to_num(values, nan=column.mean)


def _words(cells: Cells, name: str, rows: Array) -> Array:
    """With "" for what is missing. pandas reads `None` as missing, so here it is, if it can be."""
    distinct, codes = cells.words(name)
    has_gaps = any(_is_missing(distinct[code]) for code in np.flatnonzero(np.bincount(codes[rows])))
    answers = _MAY_BE_ANSWERS if has_gaps else ()
    words = ["" if _is_missing(word, answers) else word for word in distinct]
    return np.asarray(np.array(words, object)[codes[rows]])


def _is_missing(word: str, answers: tuple[str, ...] = _MAY_BE_ANSWERS) -> bool:
    return word.lower() in NO_VALUE and word.lower() not in answers


def _ids(cells: Cells, name: str, vocabulary: Sequence[str]) -> Array:
    distinct, codes = cells.words(name)
    others = np.array([MISSING_ID if _is_missing(word, ()) else UNKNOWN_ID for word in distinct])
    places = cells.places_of(distinct, name, vocabulary)
    return np.where(places == UNKNOWN, others, FIRST_ID + places).take(codes)


def _warn_of_novelty(cells: Cells, column: TypedColumn, unknown: Array) -> None:
    is_usual = column.rare and unknown.mean() <= 2 * column.rare + _USUAL_NOVELTY
    if unknown.any() and not is_usual:
        warn(
            f"{cells.describe(column.name, int(unknown.argmax()))} is not among the categories "
            f"that were learnt, so it counts as unknown. Such cells: {unknown.sum():,}."
        )


def _embeds(kind: ColumnType) -> bool:
    return type(kind).embed is not ColumnType.embed


def _as_rows(values: Array) -> Array:
    values = np.asarray(values)
    return values.reshape(len(values), -1)
