"""The types that pandas adds to Arrow's: an interval becomes text, and a period its start."""

import json
from collections.abc import Callable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from trainer.api import DataError

_OPENING = {"left": "[", "both": "[", "right": "(", "neither": "("}
_CLOSING = {"left": ")", "neither": ")", "right": "]", "both": "]"}


def without_pandas_type(field: pa.Field, column: pa.ChunkedArray) -> pa.ChunkedArray:
    name, keys = _extension(field)
    if name not in _CONVERTERS or not len(column):
        return column
    cells = column.combine_chunks()
    is_encoded = pa.types.is_dictionary(cells.type)
    values = cells.dictionary if is_encoded else cells
    try:
        values = _CONVERTERS[name](getattr(values, "storage", values), json.loads(keys))
    except ImportError:
        raise DataError(f'the column "{field.name}" holds periods, which need pandas.') from None
    return pa.chunked_array([values.take(cells.indices) if is_encoded else values])


def _extension(field: pa.Field) -> tuple[str, bytes]:
    """Until pandas has registered its types, a Parquet file shows them only as metadata."""
    kind = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
    if isinstance(kind, pa.ExtensionType):
        return kind.extension_name, kind.__arrow_ext_serialize__()
    metadata = field.metadata or {}
    name = metadata.get(b"ARROW:extension:name", b"").decode(errors="replace")
    return name, metadata.get(b"ARROW:extension:metadata", b"")


def _intervals(bounds: pa.Array, keys: dict[str, Any]) -> pa.Array:
    """As pandas writes them to a CSV file."""
    opening, closing = _OPENING[keys["closed"]], _CLOSING[keys["closed"]]
    texts = [b and f"{opening}{b['left']}, {b['right']}{closing}" for b in bounds.to_pylist()]
    return pa.array(texts, pa.string())


def _periods(ordinals: pa.Array, keys: dict[str, Any]) -> pa.Array:
    from pandas import Period

    distinct = ordinals.drop_null().unique()
    starts = [Period(ordinal=n, freq=keys["freq"]).start_time for n in distinct.to_pylist()]
    return pa.array(starts, pa.timestamp("us")).take(pc.index_in(ordinals, distinct))


_CONVERTERS: dict[str, Callable[[pa.Array, dict[str, Any]], pa.Array]] = {
    "pandas.interval": _intervals,
    "pandas.period": _periods,
}
