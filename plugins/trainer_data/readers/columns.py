"""The forms in which a table's columns are held, so that a large file takes little memory."""

from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trainer_data.readers.numbers import Array, Text, as_numpy


class Spellings(NamedTuple):
    """A column of text. What is worked out for each of `texts` holds for all its cells."""

    texts: Text
    #: For each cell, its place in `texts`. With `None`, `texts` are the cells.
    codes: Array | None = None

    @property
    def rows(self) -> int:
        return len(self.texts if self.codes is None else self.codes)

    def per_cell(self, values: Array) -> Array:
        return values if self.codes is None else values.take(self.codes)

    def counts(self) -> Array:
        """How many cells each of `texts` stands for."""
        if self.codes is None:
            return np.ones(len(self.texts), np.int64)
        return np.bincount(self.codes, minlength=len(self.texts))

    def cells(self, rows: Array | None = None) -> Text:
        """The text of these rows, or of all."""
        if self.codes is None:
            return self.texts if rows is None else self.texts.take(rows)
        return self.texts.take(self.codes if rows is None else self.codes[rows])

    def take(self, rows: Array) -> "Spellings":
        if self.codes is None:
            return Spellings(self.texts.take(rows))
        used, codes = encoded(pa.chunked_array([self.codes[rows]]))
        return Spellings(self.texts.take(used), codes)


class PlainNumbers(NamedTuple):
    """A column of numbers with a decimal point, whose text is seldom asked for, and not kept."""

    #: NaN where there is none.
    values: Array
    #: The text of the first cells.
    head: Text
    #: Reads the text again.
    spellings: Callable[[], Spellings]

    @property
    def rows(self) -> int:
        return len(self.values)

    def take(self, rows: Array) -> "PlainNumbers":
        head, spellings = self.head.take(rows[rows < len(self.head)]), self.spellings
        return PlainNumbers(self.values[rows], head, lambda: spellings().take(rows))


#: A column of a file that has no types.
Written = Spellings | PlainNumbers


#: Text with real numbers among it. A figure is spelt so that no decimal mark can change it.
MIXED = pa.struct({"cell text": pa.string(), "cell figure": pa.string()})


def mixed_column(values: Sequence[Any]) -> pa.Array:
    """Values of several types as text, or as `MIXED` if some are fractions. `None` is missing."""
    texts = pa.array([None if value is None else _as_text(value) for value in values], pa.string())
    if not any(map(_is_fraction, values)):
        return texts
    figures = pa.array([_without_mark(v) if _is_fraction(v) else None for v in values], pa.string())
    return pa.StructArray.from_arrays([texts, figures], fields=list(MIXED))


def _as_text(value: Any) -> str:
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def _is_fraction(value: Any) -> bool:
    return isinstance(value, float | np.floating | Decimal) and "." in _as_text(value)


def _without_mark(fraction: Any) -> str:
    """1.5 is `15e-1`."""
    is_negative, digits, exponent = Decimal(str(fraction)).as_tuple()
    return f"{'-' if is_negative else ''}{''.join(map(str, digits))}e{exponent}"


def cells_at(column: Written, rows: Sequence[int]) -> Text:
    """The text of a few rows. Plain numbers may be spelt otherwise than in the file."""
    if isinstance(column, Spellings):
        return column.cells(np.array(rows, np.int64))
    return pa.array(column.values[list(rows)], from_pandas=True).cast(pa.string()).fill_null("")


def encoded(cells: pa.ChunkedArray) -> tuple[Any, Array]:
    """The different values in the order of their first cells, and each cell's place among them."""
    chunks = pc.dictionary_encode(cells).chunks
    if not chunks:
        return cells, np.zeros(0, np.uint8)
    distinct = chunks[-1].dictionary
    codes = as_numpy(pa.chunked_array([chunk.indices for chunk in chunks]))
    return pa.chunked_array([distinct]), codes.astype(np.min_scalar_type(len(distinct)))
