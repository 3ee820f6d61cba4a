"""A table's rows on one line of places: series after series, each in order of time."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from trainer.api import DataError, Samples, listing, warn
from trainer_data.encoders.cells import Array, Cells
from trainer_data.encoders.features import warn_of_case_twins
from trainer_data.readers.table_file import how_to_set
from trainer_data.timeline.steps import DAY, Step, find_step
from trainer_data.timeline.times import Times

#: The row of a place whose time the table lacks.
ABSENT = -1
#: Times are irregular if more than this share of them lie well off a step.
_MOST_OFF_STEP = 0.2
_MOST_FOR_ANCHOR = 100_000


@dataclass(frozen=True, kw_only=True)
class TimedSamples(Samples):
    """To be predicted. `keys` are the series and the time of each step of each sample."""

    keys: Mapping[str, Array]


class Timeline:
    """A run is a stretch of one series without a gap. Without `times`, rows keep their order."""

    def __init__(
        self,
        cells: Cells,
        times: Times | None,
        series: Sequence[str],
        step: Step | None = None,
        max_gap: int | None = None,
        *,
        fills: bool = False,
    ) -> None:
        """With `fills`, a step that is absent within a run has a place too."""
        self.cells, self.times, self.series_columns = cells, times, series
        codes = series_codes(cells, series)
        order = np.lexsort((times.values, codes)) if times else np.argsort(codes, kind="stable")
        goes_on = np.diff(codes[order]) == 0
        self.step, steps = step, np.ones(len(goes_on), np.int64)
        if times:
            steps[goes_on] = self._count_steps(times, order[:-1][goes_on], order[1:][goes_on])
        if times and self.step:
            some = order[:: len(order) // _MOST_FOR_ANCHOR + 1]
            self.step = self.step.anchored(times.values[some], codes[some])
        if max_gap is None:
            max_gap = self.step.holidays if self.step else 0
        is_gap = steps > max_gap + 1
        #: The rows before and after each gap, and the steps that it lacks.
        self.gaps = order[:-1][is_gap], order[1:][is_gap], steps[is_gap] - 1
        places = np.append(0, np.where(is_gap | (not fills), 1, steps).cumsum())
        #: The table's row at each place.
        self.rows = np.full(places[-1] + 1, ABSENT)
        self.rows[places] = order
        #: The first place of each series or run, and then the number of places.
        self.series_bounds = np.r_[0, places[1:][~goes_on], len(self.rows)]
        self.run_bounds = np.r_[0, places[1:][~goes_on | is_gap], len(self.rows)]

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def series_count(self) -> int:
        return len(self.series_bounds) - 1

    def series_ends(self, has_value: Array) -> Array:
        """For each series, the place after its last value. Later rows are the future."""
        firsts, after = self.series_bounds[:-1], np.arange(1, len(self) + 1)
        return np.asarray(np.maximum(np.maximum.reduceat(after * has_value, firsts), firsts))

    def before(self, cuts: Array) -> Array:
        """For each place, whether it lies before the cut of its series."""
        return np.arange(len(self)) < np.repeat(cuts, np.diff(self.series_bounds))

    def series_at(self, places: Array) -> Array:
        return np.searchsorted(self.series_bounds, places, "right") - 1

    def run_at(self, places: Array) -> tuple[Array, Array]:
        """The first place of each one's run, and the place after its last."""
        runs = np.searchsorted(self.run_bounds, places, "right")
        return self.run_bounds[runs - 1], self.run_bounds[runs]

    def along(self, values: Array) -> Array:
        """A column of numbers by place, with NaN where a step is absent."""
        return np.where(self.rows == ABSENT, np.nan, values[self.rows])

    def times_after(self, places: Array, steps: Array | int) -> Array:
        """`places` have rows. Without a time column, the rows of a series count from 1."""
        if self.times and self.step:
            return self.step.after(self.times.values[self.rows[places]], steps)
        return np.asarray(places - self.series_bounds[self.series_at(places)] + 1 + steps)

    def key_columns(self, places: Array, steps: Array | int) -> Mapping[str, Array]:
        """The series and the time of each step after a place, as the table has them."""
        times, rows = self.times_after(places, steps), self.rows[places]
        series = {name: self._words(name, rows) for name in self.series_columns}
        return series | dict(self.times.as_columns(times) if self.times else {"step": times})

    def names(self, series: Iterable[int]) -> list[str]:
        rows = self.rows[self.series_bounds[list(series)]]
        columns = [self._words(name, rows) for name in self.series_columns]
        return [", ".join(words) for words in zip(*columns, strict=True)] or [""] * len(rows)

    def warn_of_series(self, chosen: Array, problem: str) -> None:
        """`chosen` has a truth value for each series."""
        if chosen.any():
            names = listing(f'"{name}"' for name in self.names(np.flatnonzero(chosen)))
            which = f"the series {names}" if self.series_columns else "the series"
            warn(f"{self.cells.table.source}: {which}: {problem}")

    def describe_gaps(self) -> str:
        """Empty if there are none."""
        before, after, absent = self.gaps
        if not (self.times and len(absent)):
            return ""
        time, others = self.times.names[0], len(absent) - 1
        steps = f"{absent[0]:,} {'steps' if absent[0] > 1 else 'step'}"
        return (
            f"{self.cells.describe(time, int(after[0]))} follows a gap of {steps} of "
            f"{self.step} since {self.cells.table.locate(int(before[0]))}"
            + (f", and {others:,} more times follow one." if others else ".")
        )

    def _words(self, name: str, rows: Array) -> Array:
        distinct, codes = self.cells.words(name)
        return np.asarray(np.array(distinct, object)[codes[rows]])

    def _count_steps(self, times: Times, before: Array, after: Array) -> Array:
        """From each of the rows `before` to the next one of its series."""
        cells, earlier, later = self.cells, times.values[before], times.values[after]

        def refuse(wrong: Array, problem: str, advice: str) -> None:
            if wrong.any():
                first = np.flatnonzero(wrong)[after[wrong].argmin()]
                other = cells.table.locate(int(before[first]))
                raise cells.error(times.names[0], int(after[first]), f"{problem} {other}. {advice}")

        apart = f"If they are different series, set {how_to_set('series', 'COLUMN')}"
        advice = (
            f"{apart} If another column has the rest of the time, add it to time. If it is a "
            "mistake, or the clock was put back, leave one out with skip_lines."
        )
        refuse(earlier == later, "repeats the time of", advice)
        if self.step is None and not len(before):
            raise DataError(f"{cells.table.source}: no series has more than one row.")
        self.step = step = self.step or find_step(earlier, later, are_dates=times.are_dates)
        if (step.unit == "number") == times.are_dates:
            kind = "numbers" if times.are_dates else "dates"
            raise cells.error(times.names[0], 0, f"is not like the times in training: {kind}.")
        spans = step.position(later) - step.position(earlier)
        is_exact = step.unit == "second" and step.size >= DAY and not (times.values % DAY).any()
        is_off = (np.abs(spans - spans.round()) > (1e-3 if is_exact else 0.25)) & (spans < 3)
        is_off |= spans <= 0.5
        wrong = is_off & (is_off.sum() > _MOST_OFF_STEP * len(spans))
        if not step.slots:  # Where business has its own calendar, it may have a day more.
            wrong |= spans <= 0.5
        advice = f"Sum or average the rows to one for each step, or number the steps. {apart}"
        refuse(wrong, f"is no whole number of steps of {step} after", advice)
        return np.asarray(spans.round().astype(np.int64).clip(1))


def series_codes(cells: Cells, names: Sequence[str]) -> Array:
    """A number for each row's series. They are in the order of their names."""
    codes = np.zeros(cells.table.rows, np.int64)
    for name in names:
        words, own = cells.words(name)
        if (empty := cells.empty(name, among_numbers=False)).any():
            raise cells.error(name, int(empty.argmax()), "does not say which series the row is of.")
        warn_of_case_twins(words, cells, name)
        ranks = np.argsort(np.argsort(words))
        codes = codes * len(words) + ranks[own]
        codes = np.unique(codes, return_inverse=True)[1] if len(names) > 2 else codes
    return codes
