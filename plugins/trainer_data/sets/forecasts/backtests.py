"""Charts of the last forecast of some series, beside what happened."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from trainer.api import Blueprint, Chart, Samples
from trainer_data.encoders.cells import Array
from trainer_data.network.series.sections import quantiles_of
from trainer_data.sets.forecasts.origins import Origins
from trainer_data.timeline.baselines import Baselines
from trainer_data.timeline.order import ABSENT, Timeline

_MOST_CHARTS, _MOST_TRIED = 6, 2000
_LEAST_SHOWN, _SHOWN_PER_STEP = 24, 3


class Backtests:
    def __init__(
        self, timeline: Timeline, values: Array, baselines: Baselines, blueprint: Blueprint
    ) -> None:
        self._timeline, self._values, self._baselines = timeline, values, baselines
        self._quantiles, self._label = quantiles_of(blueprint), blueprint.labels[0]
        self._steps = self._label.spec.size

    def charts(
        self,
        origins: Origins,
        inputs_at: Callable[[Array], Samples],
        usual_change: Callable[[Array], Array],
        predict: Callable[[Samples], Any],
    ) -> Iterator[Chart]:
        """Of many series they are spread from the worst to the best."""
        places, held_back = self._last_of_each(origins), bool(origins.validates.any())
        if not len(places):
            return
        predicted = predict(inputs_at(places))
        outputs = predicted if isinstance(predicted, Mapping) else {self._label.name: predicted}
        forecasts = outputs[self._label.name]
        actual = self._values[places[:, None] + np.arange(1, self._steps + 1)]
        scales = usual_change(places)
        guesses = {
            name: x[np.arange(len(places))] for name, x in self._baselines.columns(places).items()
        }
        errors = {
            name: np.nanmean(np.abs(values - actual), 1) / scales
            for name, values in {"forecast": forecasts, **guesses}.items()
        }
        baseline = min(guesses, key=lambda name: errors[name].mean())
        ranked = np.argsort(-errors["forecast"])
        for rank in np.unique(np.linspace(0, len(ranked) - 1, _MOST_CHARTS).round().astype(int)):
            sample, shown = ranked[rank], baseline.replace("_", " ")
            note = (
                f"The last {'validation' if held_back else 'training'} sample: MASE "
                f"{errors['forecast'][sample]:.3g}, {shown} {errors[baseline][sample]:.3g}."
            )
            if len(places) > 1:
                note += f" By MASE it is number {len(places) - rank:,} of {len(places):,} series."
            lines = {"forecast": forecasts[sample], shown: guesses[baseline][sample]}
            bands = {
                f"{100 * shares[0]:g}% to {100 * shares[-1]:g}%": outputs[name][sample]
                for name, shares in self._quantiles.items()
                if len(shares) > 1
            }
            yield self._chart(int(places[sample]), note, lines, bands)

    def _last_of_each(self, origins: Origins) -> Array:
        places = origins.places[origins.validates] if origins.validates.any() else origins.places
        is_whole = places + self._steps < self._timeline.run_at(places)[1]
        places = places[is_whole & (self._timeline.rows[places] != ABSENT)]
        last = places[np.diff(self._timeline.series_at(places), append=-1) != 0]
        return np.asarray(last[:: len(last) // _MOST_TRIED + 1])

    def _chart(
        self, origin: int, note: str, ahead: Mapping[str, Array], edges: Mapping[str, Array]
    ) -> Chart:
        timeline, place = self._timeline, np.array([origin])
        depth = origin + 1 - int(timeline.run_at(place)[0][0])
        past = min(max(_SHOWN_PER_STEP * self._steps, _LEAST_SHOWN), depth)
        steps = np.arange(1 - past, self._steps + 1)
        times = timeline.times_after(place, steps)

        def from_origin(values: Array) -> list[float]:
            return [*[np.nan] * (past - 1), self._values[origin], *values.tolist()]

        lines = {"actual": self._values[origin + steps].tolist()}
        lines |= {name: from_origin(values) for name, values in ahead.items()}
        ends = {name: x.reshape(self._steps, -1).T[[0, -1]] for name, x in edges.items()}
        bands = {name: (from_origin(low), from_origin(high)) for name, (low, high) in ends.items()}
        (series,) = timeline.names(timeline.series_at(place))
        names = timeline.times.as_text(times) if timeline.times else list(map(str, times))
        return Chart(f"Forecast of {series}" if series else "Forecast", note, names, lines, bands)
