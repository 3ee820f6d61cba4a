"""A pandas or Polars `DataFrame`, an Arrow table, or records, as the content of a table."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pyarrow as pa

from trainer.api import DataError
from trainer_data.readers.columns import mixed_column
from trainer_data.readers.names import column_key


def column_names(frame: Any) -> list[Any]:
    """As the frame has them, which in pandas need not be text."""
    if isinstance(frame, pa.Table | pa.RecordBatch):
        return list(frame.column_names)
    return list(_record_columns(frame) if _is_records(frame) else frame.columns)


def are_strings(given: Any) -> bool:
    """Whether it is a bare column of text, which has no name."""
    is_column = isinstance(given, list | tuple) or len(getattr(given, "shape", ())) == 1
    return is_column and isinstance(next(iter(given), None), str)


def as_arrow(frame: Any, wanted: Sequence[str], *, header: bool) -> pa.Table:
    """The columns, and then those levels of a pandas index that are `wanted`."""
    if isinstance(frame, pa.Table | pa.RecordBatch):
        return pa.table(frame)
    if _is_records(frame):
        return from_records(frame)
    if hasattr(frame, "to_arrow"):
        return frame.to_arrow()
    # Without a header, pandas counts the columns from 0, and the config from 1.
    names = [str(n + 1 if isinstance(n, int) and not header else n) for n in frame.columns]
    columns = [column for _, column in frame.items()]
    absent = set(map(column_key, wanted)) - set(map(column_key, names))
    for level, name in enumerate(frame.index.names):
        if name is not None and column_key(str(name)) in absent:
            names.append(str(name))
            columns.append(frame.index.get_level_values(level))
    return pa.Table.from_arrays([_as_array(column) for column in columns], names)


def from_records(records: Any) -> pa.Table:
    """From a list of dicts, a dict of columns, a dict that is one row, or a structured array."""
    columns = {str(name): _as_array(cells) for name, cells in _record_columns(records).items()}
    first = next(iter(columns), "")
    for name, column in columns.items():
        if len(column) != len(columns[first]):
            raise DataError(
                f'the columns differ in length: "{first}" has {len(columns[first]):,} values, '
                f'and "{name}" has {len(column):,}.'
            )
    return pa.table(columns)


def _is_records(given: Any) -> bool:
    return isinstance(given, Mapping | Sequence | np.ndarray | np.void)


def _record_columns(records: Any) -> Mapping[Any, Any]:
    if isinstance(records, np.ndarray | np.void):
        return {name: np.atleast_1d(records)[name] for name in records.dtype.names or ()}
    if isinstance(records, Mapping):
        return {name: _as_column(name, cells) for name, cells in records.items()}
    for number, record in enumerate(records, start=1):
        if not isinstance(record, Mapping):
            raise DataError(f"record {number} is a {type(record).__name__}, and not a dict.")
    names = dict.fromkeys(name for record in records for name in record)
    return {name: [record.get(name) for record in records] for name in names}


def _as_column(name: object, cells: Any) -> Any:
    if isinstance(cells, Mapping):
        raise DataError(f'"{name}" holds a dict. Give a list of values, or one value.')
    if getattr(cells, "ndim", None) == 0 and hasattr(cells, "__array__"):
        return np.atleast_1d(np.asarray(cells))
    return [cells] if isinstance(cells, str | bytes) or not isinstance(cells, Iterable) else cells


def _as_array(column: Any) -> pa.Array:
    """Values of mixed types become text, as in a CSV file, but numbers keep their values."""
    if isinstance(column, pa.Array | pa.ChunkedArray):
        return column
    if hasattr(column, "to_arrow"):
        return column.to_arrow()
    if isinstance(column, list | tuple) and _is_mixed(column):
        return _as_text(column)
    try:
        return pa.array(column, from_pandas=True)
    except UnicodeEncodeError:  # Half of an emoji, where a text was cut short.
        return _as_text(str(v).encode(errors="replace").decode() if v else v for v in column)
    except (pa.ArrowException, OverflowError, TypeError):
        return _as_text(column)


def _is_mixed(values: Sequence[Any]) -> bool:
    """Arrow would take the type of the first, and cut a time down to its date."""
    types = {type(value) for value in values if not _is_missing(value)}
    return len(types) > 1 and not all(issubclass(kind, Real) for kind in types)


def _as_text(values: Iterable[Any]) -> pa.Array:
    return mixed_column([None if _is_missing(value) else value for value in values])


def _is_missing(value: object) -> bool:
    """NumPy and pandas have several such values, which only their names have in common."""
    return not isinstance(value, str | int) and str(value) in ("None", "nan", "NaT", "<NA>")
