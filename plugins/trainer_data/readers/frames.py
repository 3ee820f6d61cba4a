"""A pandas or Polars `DataFrame`, or an Arrow table, as the content of a table."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from trainer_data.readers.names import column_key


def column_names(frame: Any) -> list[Any]:
    """As the frame has them, which in pandas need not be text."""
    return list(frame.column_names if isinstance(frame, pa.Table) else frame.columns)


def as_arrow(frame: Any, wanted: Sequence[str], *, header: bool) -> pa.Table:
    """The columns, and then those levels of a pandas index that are `wanted`."""
    if isinstance(frame, pa.Table):
        return frame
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


def _as_array(column: Any) -> pa.Array:
    try:
        return pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):  # Mixed or sparse: text, as in a CSV.
        return pa.array(list(map(str, column)), pa.string(), mask=np.asarray(column.isna()))
