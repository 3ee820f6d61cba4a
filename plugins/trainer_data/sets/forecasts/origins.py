"""Chooses the origins: the places at which a window ends and its forecast begins."""

from typing import NamedTuple

import numpy as np

from trainer.api import DataError
from trainer_data.encoders.cells import Array
from trainer_data.sets.tables.options import TableOptions
from trainer_data.sets.tables.windows.timelines import fold_bounds, main_season, validation_cuts
from trainer_data.timeline.order import Timeline

_FEWEST_VALUES = 3


class Origins(NamedTuple):
    places: Array
    #: Which of them validate.
    validates: Array
    #: For each series, the first place that training does not see.
    cuts: Array
    #: Which of them are a fold's.
    held_out: Array


def for_prediction(timeline: Timeline, values: Array, settings: TableOptions) -> Origins:
    """The last value of each series."""
    ends, least = timeline.series_ends(~np.isnan(values)), _least_history(timeline, settings)
    has_values = ends > timeline.series_bounds[:-1]
    timeline.warn_of_series(~has_values, "there is no value, and so no forecast.")
    if not has_values.any():
        raise DataError(f"{timeline.cells.table.source} has no value to forecast from.")
    is_short = has_values & (_history(timeline, values, settings)[ends - 1] < least)
    timeline.warn_of_series(is_short, f"the forecast rests on fewer than {least} values.")
    places = ends[has_values] - 1
    none = np.zeros(len(places), bool)
    return Origins(places, none, ends, none)


def with_labels(timeline: Timeline, values: Array, settings: TableOptions) -> Origins:
    """A series that has nothing to train on before its last stretch keeps that for training."""
    steps, share = settings.forecast or 1, settings.validation_split
    places, ends = np.arange(len(timeline)), timeline.series_ends(~np.isnan(values))
    least, lengths = _least_history(timeline, settings), np.diff(timeline.series_bounds)
    has_history = _history(timeline, values, settings) >= least
    run_ends = np.repeat(timeline.run_bounds[1:], np.diff(timeline.run_bounds))
    seen = np.append(0, (~np.isnan(values)).cumsum())

    def are_samples(stops: Array) -> Array:
        last = np.minimum(np.minimum(places + 1 + steps, run_ends), np.repeat(stops, lengths))
        return np.asarray(has_history & (seen[last] > seen[1:]))

    def by_series(chosen: Array) -> Array:
        return np.logical_or.reduceat(chosen, timeline.series_bounds[:-1])

    def are_between(starts: Array, stops: Array) -> Array:
        """With all their steps."""
        is_whole = places + steps < np.minimum(run_ends, np.repeat(stops, lengths))
        return np.asarray(
            (places + 1 >= np.repeat(starts, lengths)) & is_whole & are_samples(stops)
        )

    ends, fold_ends = fold_bounds(timeline, ends, settings.held_fold(), steps)
    cuts = validation_cuts(timeline, ends, share, steps).clip(0)
    cuts = np.where(by_series(are_samples(cuts)), cuts, ends)
    trains, validates = are_samples(cuts), are_between(cuts, ends)
    held_out = are_between(ends, fold_ends) & np.repeat(by_series(trains), lengths)

    source, need = timeline.cells.table.source, f"{least + 1} values without a gap"
    if not trains.any():
        raise DataError(f"{source}: a sample takes {need}, its past included. No series has those.")
    if share and not validates.any():
        raise DataError(
            f"{source}: no series has {steps} last steps without a gap to validate on, after "
            f"{need} to train on. Lower forecast, or do without validation_split."
        )
    timeline.warn_of_series(~by_series(trains), f"too short, and left out: a sample takes {need}.")
    chosen = trains | validates | held_out
    return Origins(places[chosen], validates[chosen], cuts, held_out[chosen])


def _least_history(timeline: Timeline, settings: TableOptions) -> int:
    """A season and a step, so that there is a pattern and a trend."""
    return min(max(main_season(timeline, settings) + 1, _FEWEST_VALUES), settings.window or 1)


def _history(timeline: Timeline, values: Array, settings: TableOptions) -> Array:
    """At each place, the values in the window that ends there."""
    seen, bounds = np.append(0, (~np.isnan(values)).cumsum()), timeline.run_bounds
    firsts = np.arange(len(values)) + settings.offsets("window")[0]
    return np.asarray(seen[1:] - seen[np.maximum(firsts, np.repeat(bounds[:-1], np.diff(bounds)))])
