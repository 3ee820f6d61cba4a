"""Metrics of the distance between predictions and labels."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from trainer.api import Metric, Task, lazy_module
from trainer_metrics.sums import sum_of_sample_means

if TYPE_CHECKING:
    import torch
    from torch import Tensor
else:
    torch = lazy_module("torch")


class MeanAbsoluteError(Metric):
    """The mean absolute error, in the labels' units."""

    name = "mae"
    default_for = ("values",)
    higher_is_better = False

    def measure(self, predictions: Tensor, labels: Tensor, task: Task) -> Tensor:
        return sum_of_sample_means((predictions - labels).abs())


class MeanAbsoluteScaledError(MeanAbsoluteError):
    """For series: the mean absolute error, over that of the seasonal naive forecast in training."""

    name = "mase"
    gives_way = needs_error_scales = True
    tasks = ("values",)


class RootMeanSquaredError(Metric):
    """The root of the mean squared error over all values, in the labels' units."""

    name = "rmse"
    default_for = ("values",)
    higher_is_better = False

    def measure(self, predictions: Tensor, labels: Tensor, task: Task) -> Tensor:
        return sum_of_sample_means((predictions - labels).cpu().double().square())

    def summarize(self, total: Tensor, samples: int) -> float:
        return math.sqrt(float(total) / samples)


class R2(Metric):
    """The share of the labels' variance that is explained, averaged over the units.

    A unit whose label is constant scores 1 if it is predicted exactly, and otherwise 0.
    """

    name = "r2"
    gives_way = True

    def measure(self, predictions: Tensor, labels: Tensor, task: Task) -> Tensor:
        """For each unit: the count, the mean, and the squares about it and about the prediction."""
        predicted, true = (x.cpu().double().flatten(0, -2) for x in (predictions, labels))
        mean = true.sum(0) / max(1, len(true))
        spread, error = ((true - other).square().sum(0) for other in (mean, predicted))
        return torch.stack([torch.full_like(mean, len(true)), mean, spread, error])

    def merge_measures(self, measures: Sequence[Tensor]) -> Tensor:
        # Plain sums of squares would cancel where the labels lie far from 0.
        counts, means, spreads, errors = torch.stack(list(measures), 1)
        count = counts.sum(0)
        mean = (counts * means).sum(0) / count.clamp(min=1)
        spread = (spreads + counts * (means - mean).square()).sum(0)
        return torch.stack([count, mean, spread, errors.sum(0)])

    def summarize(self, total: Tensor, samples: int) -> float:
        _, _, spread, error = total
        return float(torch.where(spread == 0, error == 0, 1 - error / spread).mean())
