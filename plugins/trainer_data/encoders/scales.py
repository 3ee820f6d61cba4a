"""Learns how a column's numbers, or the parts of its dates, are spread."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

#: So many values show the quantiles well enough.
_MOST_VALUES = 200_000


def of_numbers(values: NDArray[Any], bins: int) -> dict[str, Any]:
    """The bins' edges, and a centre and a spread that outliers do not move."""
    values = np.sort(_some_of(values[np.isfinite(values)]).astype(np.float32))
    if not len(values):
        return {"edges": [0.0], "centre": 0.0, "spread": 0.0}

    def quantiles(count: int) -> NDArray[Any]:
        return values.take(np.linspace(0, len(values) - 1, count).round().astype(int))

    lowest, lower, median, upper, highest = quantiles(5).tolist()
    spread = upper - lower or (highest - lowest) / 2
    return {"edges": np.unique(quantiles(bins + 1)).tolist(), "centre": median, "spread": spread}


def of_dates(seconds: NDArray[Any], bins: int) -> dict[str, Any]:
    """The same for each of the `DATE_PARTS`, and where the trend starts."""
    times = seconds.astype("datetime64[s]")
    times = _some_of(times[~np.isnat(times)])
    origin = times.min() if len(times) else np.datetime64(0, "s")
    days, months = times.astype("datetime64[D]"), times.astype("datetime64[M]")
    parts = [
        (times - origin) / np.timedelta64(1, "D"),
        months.astype(np.int64) % 12,
        (days - months).astype(np.int64),
        (days.astype(np.int64) + 3) % 7,  # From Monday.
        (times - days) / np.timedelta64(1, "h"),
    ]
    return {"origin": int(origin.astype(np.int64)), "parts": [of_numbers(p, bins) for p in parts]}


def _some_of(values: NDArray[Any]) -> NDArray[Any]:
    """Of many values, the least, the greatest, and a random choice that is always the same."""
    if len(values) <= _MOST_VALUES:
        return values
    chosen = np.sort(np.random.RandomState(0).randint(len(values), size=_MOST_VALUES))
    return np.append(values[chosen], [values.min(), values.max()])
