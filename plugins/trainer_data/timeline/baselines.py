"""The forecasts that need no model, and the size of their errors."""

import numpy as np

from trainer_data.encoders.cells import Array
from trainer_data.timeline.on_demand import OnDemand
from trainer_data.timeline.order import Timeline


class Baselines:
    def __init__(self, timeline: Timeline, values: Array, season: int, ahead: Array) -> None:
        """`values` are by place. `ahead` are the steps from an origin to its labels."""
        self._timeline, self._values, self._season, self._ahead = timeline, values, season, ahead
        self._latest = np.maximum.accumulate(np.where(np.isnan(values), 0, np.arange(len(values))))

    def columns(self, origins: Array) -> dict[str, OnDemand]:
        loaders = {"naive": self.naive}
        if self._season > 1:
            loaders["seasonal_naive"] = self.seasonal_naive
        return {name: OnDemand(load, origins) for name, load in loaders.items()}

    def naive(self, origins: Array) -> Array:
        """The last value."""
        last = np.nan_to_num(self._values[self._latest[origins]])
        return np.repeat(last[:, None], len(self._ahead), 1)

    def seasonal_naive(self, origins: Array) -> Array:
        """The value of one season before or, where there is none, the last."""
        places = origins[:, None] - (-self._ahead % self._season)
        values = self._values[places.clip(0)]
        is_known = (places >= self._timeline.run_at(origins)[0][:, None]) & ~np.isnan(values)
        return np.where(is_known, values, self.naive(origins))

    def error_scales(self, cuts: Array) -> Array:
        """For each series, the mean change over a season before its cut, as MASE has it.

        A series that never changes over a season has its change over a step, its size, or else 1.
        """
        timeline, places = self._timeline, np.arange(len(self._timeline))
        values = np.where(timeline.before(cuts), self._values, np.nan)
        depth = places - np.repeat(timeline.run_bounds[:-1], np.diff(timeline.run_bounds))
        scales = np.zeros(len(cuts))
        for lag in dict.fromkeys([self._season, 1, 0]):
            changes = np.abs(values - np.roll(values, lag) if lag else values)
            counts = (depth >= lag) & ~np.isnan(changes)
            total, count = (
                np.add.reduceat(x, timeline.series_bounds[:-1], dtype=float)
                for x in (np.where(counts, changes, 0), counts)
            )
            scales = np.where(scales > 0, scales, total / count.clip(1))
            if scales.all():
                break
        return np.where(scales > 0, scales, 1)
