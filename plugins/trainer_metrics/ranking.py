"""Metrics of the order of the predictions. They keep every prediction, and so are exact."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Sequence
from statistics import fmean
from typing import TYPE_CHECKING

from trainer.api import Task, lazy_module, warn
from trainer_metrics import balance

if TYPE_CHECKING:
    import torch
    from torch import Tensor
else:
    torch = lazy_module("torch")


class _Ranking(balance.OfOneClass):
    def measure(self, predictions: Tensor, labels: Tensor, task: Task) -> Tensor:
        """The axes are `[score or truth, row, class]`. Of two classes, only one is kept."""
        scores, labels, units = predictions.flatten(0, -2), labels.flatten(0, -2), labels.shape[-1]
        if units == 1 and self._positive == 0:
            return torch.stack([-scores, labels <= 0.5]).cpu()
        if task == "flags" or units == 1:
            return torch.stack([scores, labels > 0.5]).cpu()
        pairs = torch.stack([scores, torch.nn.functional.one_hot(labels.argmax(1), units)])
        return (pairs[..., [self._positive]] if units == 2 else pairs).cpu()

    def merge_measures(self, measures: Sequence[Tensor]) -> Tensor:
        return torch.cat(list(measures), 1)

    def summarize(self, total: Tensor, samples: int) -> float:
        if total.isnan().any():
            return math.nan
        figures = [
            self._area(*_count_by_score(scores, truth))
            for scores, truth in total.permute(2, 0, 1)
            if truth.any() and not truth.all()
        ]
        # A few rows may well lack a rare class, and a default metric must raise no alarm then.
        if not figures and not self._is_uneven:
            warn(f"{self.name} is not a number, since all the labels are the same.")
        return fmean(figures) if figures else math.nan

    @abstractmethod
    def _area(self, positives: Tensor, negatives: Tensor) -> float: ...


class Auc(_Ranking):
    """The area under the ROC curve: how often a positive scores above a negative. Ties count half.

    With more than two classes, or several flags, the mean of each against the rest. A default for
    uneven classes.
    """

    name = "auc"
    default_for = ("classes", "flags")

    def matters_for(self, task: Task, means: Tensor) -> bool:
        """Every score is held, which would be too many of pixels, or of a large vocabulary."""
        is_small = balance.is_one_row(means) and balance.has_few_classes(task, means)
        return is_small and balance.is_uneven(task, means)

    def _area(self, positives: Tensor, negatives: Tensor) -> float:
        wins = negatives * (positives.cumsum(0) - positives / 2)
        return float(wins.sum() / (positives.sum() * negatives.sum()))


class AveragePrecision(_Ranking):
    """The mean, over the positives, of the precision among all that score at least as high.

    Of two uneven classes the rare one is positive, and of two even ones the second. With more
    classes, or several flags, the mean of each against the rest.
    """

    name = "average_precision"

    def _area(self, positives: Tensor, negatives: Tensor) -> float:
        precisions = positives.cumsum(0) / (positives + negatives).cumsum(0)
        return float((positives * precisions).sum() / positives.sum())


def _count_by_score(scores: Tensor, truth: Tensor) -> tuple[Tensor, Tensor]:
    """The positives and the negatives of each distinct score, from the highest."""
    _, ranks, counts = (-scores).unique(return_inverse=True, return_counts=True)
    positives = ranks.bincount(truth.double())
    return positives, counts - positives
