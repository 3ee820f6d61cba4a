"""Finds the seasons of a series whose times have no calendar."""

import numpy as np

from trainer_data.encoders.cells import Array

_LONGEST, _MOST_VALUES = 400, 20_000
_LEAST_CYCLES = 3
_LEAST_CORRELATION = 0.3
#: A multiple of a season is one of its own if it leaves under this share of the changes.
_GAIN_OF_A_MULTIPLE = 0.8


def find_seasons(values: Array) -> list[int]:
    """The lag after which the changes recur most, and any multiple that does much better."""
    values = values[-_MOST_VALUES:]
    changes = np.diff(values)
    changes = (
        np.nan_to_num(changes - np.nanmean(changes)) if np.isfinite(changes).any() else changes
    )
    longest = min(_LONGEST, len(values) // _LEAST_CYCLES)
    if longest < 2 or not (total := changes @ changes) > 0:
        return []
    scores = np.array([changes[lag:] @ changes[:-lag] / total for lag in range(1, longest + 2)])
    is_peak = (scores[1:-1] > scores[:-2]) & (scores[1:-1] >= scores[2:])
    peaks = {int(place) + 2: scores[place + 1] for place in np.flatnonzero(is_peak)}
    best = max(peaks.values(), default=0)
    if best < max(_LEAST_CORRELATION, 3.5 / np.sqrt(len(values))):
        return []
    season = next(lag for lag, score in peaks.items() if score >= 0.85 * best)

    def left_by(lag: int) -> float:
        return float(np.nanmean(np.abs(values[lag:] - values[:-lag])))

    multiple = min(range(season, longest + 1, season), key=left_by)
    is_own = left_by(multiple) < _GAIN_OF_A_MULTIPLE * left_by(season)
    return [season, multiple] if is_own else [season]
