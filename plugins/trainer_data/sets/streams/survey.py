"""Draws rows from all over a table, in one pass and in bounded memory."""

from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trainer.api import DataError, listing, warn
from trainer_data.encoders.cells import Array
from trainer_data.readers.names import column_key
from trainer_data.readers.table_file import TableFile
from trainer_data.readers.tables import Table
from trainer_data.sets.streams.parts import Chunk

MOST_ROWS, _MOST_CELLS, _FEWEST_ROWS = 200_000, 2**22, 2000
#: Each of so many values of a column gets a row, however rare it is.
_MOST_VALUES = 1000


class Survey(NamedTuple):
    table: Table
    parts: list[Path]
    #: For each row, its part's place in `parts`, and its number in that part.
    origins: Array
    #: Of all parts.
    rows: int


class _Drawn(NamedTuple):
    content: pa.Table
    origins: Array
    #: The rows with the lowest are kept.
    lots: Array

    def under(self, limit: float) -> "_Drawn":
        kept = self.lots < limit
        return _Drawn(self.content.filter(kept), self.origins[kept], self.lots[kept])


def survey(chunks: Iterable[Chunk], file: TableFile, discrete: Collection[str]) -> Survey:
    """`discrete` are columns that may be classes or categories, though they hold numbers."""
    random, limit, rows = np.random.RandomState(0), 1.0, 0
    drawn: list[_Drawn] = []
    parts: dict[Path, int] = {}
    seen: dict[str, set[object]] = {}
    for (table, part, first), content in _with_same_columns(chunks):
        most = min(MOST_ROWS, max(_FEWEST_ROWS, _MOST_CELLS // content.num_columns))
        lots, numbers = random.random_sample(table.rows), first + np.arange(table.rows)
        lots[list(_first_of_their_kind(content, discrete, seen))] = -1
        places = np.full(table.rows, parts.setdefault(part, len(parts)))
        drawn.append(_Drawn(content, np.column_stack([places, numbers]), lots).under(limit))
        rows, lots = rows + table.rows, np.concatenate([each.lots for each in drawn])
        if len(lots) > most:
            limit = max(0, np.partition(lots, most)[most])
            drawn = [_joined(drawn).under(limit)]
    if not drawn:
        raise DataError(f"{file.path} has no rows.")
    (content, origins, _), paths, separator = _joined(drawn), list(parts), table.separator

    def locate(row: int) -> str:
        return f"{paths[origins[row, 0]]}, row {origins[row, 1] + 1}"

    table = Table(str(file.path), content, locate, separator, missing_values=file.missing_values)
    return Survey(table, paths, origins, rows)


def _first_of_their_kind(
    content: pa.Table, discrete: Collection[str], seen: dict[str, set[object]]
) -> Iterator[int]:
    keys = set(map(column_key, discrete))
    for name, column in zip(content.column_names, content.columns, strict=True):
        is_text = pa.types.is_string(column.type) or pa.types.is_large_string(column.type)
        known = seen.setdefault(name, set())
        if (is_text or column_key(name) in keys) and len(known) <= _MOST_VALUES:
            values = column.unique().drop_null()[: 2 * _MOST_VALUES]
            new = [value for value in values if value.as_py() not in known]
            known.update(values.to_pylist())
            if len(known) <= _MOST_VALUES:
                yield from (pc.index(column, value).as_py() for value in new if value == value)


def _with_same_columns(chunks: Iterable[Chunk]) -> Iterator[tuple[Chunk, pa.Table]]:
    """Those of the first part, in types that can be joined."""
    schema, reported = pa.schema([]), set[str]()
    for chunk in chunks:
        names = schema.names or chunk.table.names
        content = chunk.table.as_arrow(names)
        reported.update(map(column_key, names))
        if more := [name for name in chunk.table.names if column_key(name) not in reported]:
            reported.update(map(column_key, more))
            warn(f"{chunk.part} has {listing(more)}, which the first part lacks. That is not read.")
        # A column of nothing but gaps has whatever type its writer guessed.
        columns = [pa.nulls(len(c)) if c.null_count == len(c) else c for c in content.columns]
        content = pa.table(columns, names)
        try:
            schema = pa.unify_schemas([schema, content.schema], promote_options="permissive")
        except pa.ArrowException as error:
            raise DataError(f"{chunk.part} does not fit the parts before it: {error}") from None
        yield chunk, content


def _joined(drawn: list[_Drawn]) -> _Drawn:
    contents, origins, lots = zip(*drawn, strict=True)
    content = pa.concat_tables(contents, promote_options="permissive").combine_chunks()
    return _Drawn(content, np.concatenate(origins), np.concatenate(lots))
