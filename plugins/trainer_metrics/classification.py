"""Metrics of decisions. Classes lie along the last axis, and a flag is on above one half."""

from __future__ import annotations

import math
from abc import abstractmethod
from typing import TYPE_CHECKING, Self

from trainer.api import Count, Field, Metric, Task, lazy_module
from trainer_metrics import balance
from trainer_metrics.sums import sum_of_sample_means

if TYPE_CHECKING:
    import torch
    from torch import Tensor
else:
    torch = lazy_module("torch")


class Accuracy(Metric):
    """The fraction of right decisions: of classes, or of flags at a threshold of 0.5."""

    name = "accuracy"
    tasks = default_for = ("classes", "flags")

    def measure(self, predictions: Tensor, labels: Tensor, task: Task) -> Tensor:
        return sum_of_sample_means(_decide(predictions, task) == _decide(labels, task))


class TopK(Metric):
    """The fraction of samples whose class is among the `top_k` likeliest."""

    name = "top_k"
    tasks = ("classes",)

    top_k: Count = Field(5, description="How many classes the metric `top_k` accepts.")

    def measure(self, predictions: Tensor, labels: Tensor, task: Task) -> Tensor:
        true = labels.argmax(-1, keepdim=True)
        score = predictions.gather(-1, true)
        # A tie goes to the first class, as in accuracy, so equal scores earn nothing for free.
        earlier = torch.arange(labels.shape[-1], device=labels.device) < true
        ahead = (predictions > score) | ((predictions == score) & earlier)
        return sum_of_sample_means(ahead.sum(-1) < self.top_k)


class MacroF1(Metric):
    """The mean F1 score of the classes or flags that occur in the labels or the predictions.

    A single flag counts as two classes.
    """

    name = "macro_f1"
    tasks = ("classes", "flags")

    def measure(self, predictions: Tensor, labels: Tensor, task: Task) -> Tensor:
        """For each class, twice its hits, and how often it is predicted or true."""
        hits, predicted, true = _count_decisions(predictions, labels, task)
        return torch.stack([2 * hits, predicted + true])

    def summarize(self, total: Tensor, samples: int) -> float:
        doubled_hits, mentions = total[:, total[1] > 0].double()
        return float((doubled_hits / mentions).mean()) if len(mentions) else 0.0


class _Ratio(balance.OfOneClass):
    """Of two classes, the figure of one. Of more, or of flags, the mean of those that occur."""

    def measure(self, predictions: Tensor, labels: Tensor, task: Task) -> Tensor:
        counts = _count_decisions(predictions, labels, task)
        return counts[:, [self._positive]] if balance.is_binary(task, labels.shape[-1]) else counts

    def summarize(self, total: Tensor, samples: int) -> float:
        hits, predicted, true = total[:, total.sum(0) > 0].double()
        ratios = hits / self._out_of(hits, predicted, true).clamp(min=1)
        return float(ratios.mean()) if len(ratios) else 0.0

    @abstractmethod
    def _out_of(self, hits: Tensor, predicted: Tensor, true: Tensor) -> Tensor: ...


class Precision(_Ratio):
    """The share of a class's predictions that are right, or 0 if there are none.

    Of two uneven classes the rare one's, and of two even ones the second's. Otherwise the mean over
    the classes or flags that occur.
    """

    name = "precision"

    def _out_of(self, hits: Tensor, predicted: Tensor, true: Tensor) -> Tensor:
        return predicted


class Recall(_Ratio):
    """The share of a class's samples that are found. A default for uneven classes.

    Of two uneven classes the rare one's, and of two even ones the second's. Otherwise the mean over
    the classes or flags that occur in the labels.
    """

    name = "recall"
    default_for = ("classes", "flags")

    def matters_for(self, task: Task, means: Tensor) -> bool:
        has_one_class = task == "classes" and balance.is_one_row(means)
        is_readable = has_one_class or balance.has_few_classes(task, means)
        return is_readable and balance.is_uneven(task, means)

    def summarize(self, total: Tensor, samples: int) -> float:
        # Where there was nothing to find, 0 would read as a failure.
        occurs = total[2] > 0
        return super().summarize(total[:, occurs], samples) if occurs.any() else math.nan

    def _out_of(self, hits: Tensor, predicted: Tensor, true: Tensor) -> Tensor:
        return true


class Iou(_Ratio):
    """The intersection of the predicted and the true, over their union.

    Of two classes, the second's, and of more the mean over those that occur. Flags are pooled.
    """

    name = "iou"

    def adapted_to(self, task: Task, means: Tensor) -> Self:
        return self  # The second class is the foreground, however much of the image it fills.

    def measure(self, predictions: Tensor, labels: Tensor, task: Task) -> Tensor:
        counts = super().measure(predictions, labels, task)
        # The last axis of a mask is its columns, and a mean over those would mean nothing.
        return counts.sum(1, keepdim=True) if task == "flags" else counts

    def _out_of(self, hits: Tensor, predicted: Tensor, true: Tensor) -> Tensor:
        return predicted + true - hits


class Perplexity(Metric):
    """The exponential of the mean cross-entropy of a step."""

    name = "perplexity"
    gives_way = True
    tasks = ("classes",)
    higher_is_better = False

    def measure(self, predictions: Tensor, labels: Tensor, task: Task) -> Tensor:
        # A probability that has rounded to 0 would make the figure infinite.
        probabilities = predictions.cpu().double().clamp(min=torch.finfo(torch.float32).tiny)
        surprise = -(labels.cpu() * probabilities.log()).sum()
        return torch.stack([surprise, surprise.new_tensor(labels.shape[:-1].numel())])

    def summarize(self, total: Tensor, samples: int) -> float:
        return float((total[0] / total[1]).exp())


def _count_decisions(predictions: Tensor, labels: Tensor, task: Task) -> Tensor:
    """For each class or flag: its hits, how often it is predicted, and how often it is true."""
    predicted, true, units = _decide(predictions, task), _decide(labels, task), labels.shape[-1]
    if task == "flags" and units > 1:
        return torch.stack([predicted * true, predicted, true]).flatten(1, -2).sum(1)
    decisions = true[predicted == true], predicted.flatten(), true.flatten()
    return torch.stack([classes.bincount(minlength=max(2, units)) for classes in decisions])


def _decide(scores: Tensor, task: Task) -> Tensor:
    if task == "flags" or scores.shape[-1] == 1:
        return (scores > 0.5).long()
    return scores.argmax(-1)
