"""Learning rates by the number of the update, or by how the run goes."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import Self

from pydantic import NonNegativeFloat, NonNegativeInt, model_validator

from trainer.api import ConfigError, Count, Field, Name, Run, Scheduler, listing


class Constant(Scheduler):
    """One rate throughout."""

    name = "constant"

    learning_rate: float = Field(ge=0, description="The rate.")

    def rate(self, step: int) -> float:
        return self.learning_rate


class Exponential(Scheduler):
    """A rate that falls smoothly by the same factor."""

    name = "exponential"

    learning_rate: float = Field(ge=0, description="The first rate.")
    decay_rate: float = Field(gt=0, description="The factor.")
    decay_steps: Count = Field(description="The updates over which the factor is applied once.")

    def rate(self, step: int) -> float:
        return self.learning_rate * math.pow(self.decay_rate, step / self.decay_steps)


class Step(Scheduler):
    """A list of rates, and the updates at which they change."""

    name = "step"

    learning_rate: tuple[NonNegativeFloat, ...] = Field(description="One more than `iteration`.")
    iteration: tuple[NonNegativeInt, ...] = Field(description="The last update of each rate.")

    @model_validator(mode="after")
    def _check_lists(self) -> Self:
        if len(self.learning_rate) != len(self.iteration) + 1:
            raise ValueError("learning_rate needs one value more than iteration")
        if any(later <= earlier for earlier, later in pairwise(self.iteration)):
            raise ValueError("the values of iteration must increase")
        return self

    def rate(self, step: int) -> float:
        return self.learning_rate[bisect_left(self.iteration, step)]


class _Descent(Scheduler):
    max_learning_rate: float = Field(ge=0, description="The first rate.")
    min_learning_rate: float = Field(ge=0, description="The rate that it falls to.")
    decay_steps: Count = Field(description="The updates that the fall takes.")

    def _between(self, share: float) -> float:
        return self.min_learning_rate + (self.max_learning_rate - self.min_learning_rate) * share


class Cosine(_Descent):
    """Falls along half a cosine wave, and then starts again."""

    name = "cosine"

    def rate(self, step: int) -> float:
        return self._between((1 + math.cos(math.pi * (step / self.decay_steps % 1))) / 2)


class Linear(_Descent):
    """Falls along a line, and then stays at the minimum."""

    name = "linear"

    def rate(self, step: int) -> float:
        return self._between(max(0, 1 - step / self.decay_steps))


class OneCycle(Scheduler):
    """Rises and then falls along half cosine waves, once over the whole run."""

    name = "one_cycle"
    gives_way = True

    max_learning_rate: float = Field(ge=0, description="The rate at the peak.")
    warmup: float = Field(0.3, ge=0, lt=1, description="The share of the updates that rise.")
    start_divisor: float = Field(25, ge=1, description="The peak over the first rate.")
    end_divisor: float = Field(10_000, gt=0, description="The first rate over the last.")

    def rates_in(self, run: Run) -> Callable[[int], float]:
        if run.total_steps is None:
            message = "one_cycle needs the number of updates. Set steps_per_epoch in [model]."
            raise ConfigError(message, "type")
        peak_step, last_step = self.warmup * run.total_steps - 1, run.total_steps - 1
        peak = self.max_learning_rate
        first = peak / self.start_divisor

        def rate(step: int) -> float:
            if step < peak_step:
                return _along_cosine(first, peak, step / peak_step)
            progress = min(1, (step - peak_step) / (last_step - peak_step))
            return _along_cosine(peak, first / self.end_divisor, progress)

        return rate


class Plateau(Scheduler):
    """Lowers the rate whenever a figure has stopped improving."""

    name = "plateau"
    gives_way = True

    learning_rate: float = Field(ge=0, description="The first rate.")
    monitor: Name | None = Field(
        None,
        description="The figure to watch, such as `valid_accuracy`. By default `valid_loss` or, "
        "without validation data, `train_loss`.",
    )
    factor: float = Field(0.1, gt=0, lt=1, description="Multiplies the rate each time.")
    patience: NonNegativeInt = Field(
        10, description="The epochs without improvement that pass. One more lowers the rate."
    )
    threshold: float = Field(
        1e-4, ge=0, description="An improvement must be larger than this share of the best."
    )
    cooldown: NonNegativeInt = Field(0, description="The epochs after a change that do not count.")
    min_learning_rate: float = Field(0, ge=0, description="The lowest rate.")

    @model_validator(mode="after")
    def _check_range(self) -> Self:
        if self.min_learning_rate > self.learning_rate:
            raise ValueError("min_learning_rate is above learning_rate")
        return self

    def rates_in(self, run: Run) -> Callable[[int], float]:
        names = run.figure_names
        figure = self.monitor or ("valid_loss" if "valid_loss" in names else "train_loss")
        if figure not in names:
            message = f'this run has no figure "{figure}", only {listing(names)}.'
            raise ConfigError(message, "monitor")
        sign = 1 if run.higher_is_better(figure) else -1
        rate = self._rate_after(sign * epoch[figure] for epoch in run.history if figure in epoch)
        return lambda step: rate

    def _rate_after(self, scores: Iterable[float]) -> float:
        """Replays the history, in which higher is better. So nothing is stored for a resume."""
        rate, to_beat, waited, resting = self.learning_rate, -math.inf, 0, 0
        for score in scores:
            waited += 1
            if score > to_beat:
                to_beat, waited = score + abs(score) * self.threshold, 0
            if resting:
                waited, resting = 0, resting - 1
            if waited > self.patience:
                rate = max(rate * self.factor, self.min_learning_rate)
                waited, resting = 0, self.cooldown
        return rate


def _along_cosine(start: float, end: float, progress: float) -> float:
    return end + (start - end) * (1 + math.cos(math.pi * progress)) / 2
