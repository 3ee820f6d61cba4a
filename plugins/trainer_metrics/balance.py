"""Whether some classes are much rarer than others, and what follows for a metric.

`means` is the mean label of the training rows, in the shape of one sample.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Self

from trainer.api import Metric, Task

if TYPE_CHECKING:
    from torch import Tensor

#: Classes are uneven if one has twice the training rows of another, give or take rounding.
_UNEVEN = 2 - 1e-5
#: The share of a class without training rows is below this.
_ABSENT = 2e-7
_FEW_CLASSES = 30


class OfOneClass(Metric):
    """A metric that, of two classes, is about one: the rare one, or else the second."""

    gives_way = True
    tasks = ("classes", "flags")

    _positive: int = 1
    _is_uneven: bool = False

    def adapted_to(self, task: Task, means: Tensor) -> Self:
        adapted = self.model_copy()
        adapted._is_uneven = is_uneven(task, means)
        if adapted._is_uneven and is_binary(task, means.shape[-1]):
            adapted._positive = int(_shares(means)[-1] < 0.5)
        return adapted


def is_binary(task: Task, units: int) -> bool:
    return units == 1 or (task == "classes" and units == 2)


def is_uneven(task: Task, means: Tensor) -> bool:
    """Each flag is two classes of its own. A class without training rows is not compared."""
    shares = _shares(means)
    are_classes = task == "classes" and len(shares) > 1
    groups = [shares] if are_classes else [[share, 1 - share] for share in shares]
    present = ([share for share in group if share > _ABSENT] for group in groups)
    return any(max(group) >= _UNEVEN * min(group) for group in present if group)


def is_one_row(means: Tensor) -> bool:
    """As against a label for each step or pixel."""
    return means.numel() == means.shape[-1]


def has_few_classes(task: Task, means: Tensor) -> bool:
    """The last axis of a mask is its columns, which are no classes."""
    is_mask = task == "flags" and means.shape[-1] > 1 and not is_one_row(means)
    return means.shape[-1] <= _FEW_CLASSES and not is_mask


def _shares(means: Tensor) -> list[float]:
    return means.flatten(0, -2)[0].tolist()
