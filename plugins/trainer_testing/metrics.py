"""Measures made-up predictions with a metric, in the batches and orders that a run may have."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import reduce
from typing import Any

import torch
from torch import Tensor, nn

from trainer.api import Metric, Task
from trainer_testing.isolation import PluginSource, isolated_registry, refusals_fail, require

_SAMPLES, _UNITS = 24, 6


def check_metric(
    metric: type[Metric],
    *,
    keys: Mapping[str, Any] | None = None,
    plugins: Iterable[PluginSource] = (),
) -> None:
    """Check that a metric is the same at any batch size and merge order, for each of its `tasks`.

    It must also leave its arguments as they are, since other metrics read them.

    Args:
        keys: Its keys in `[model]`.
        plugins: What else it needs, beside trainer's own plugins.
    """
    isolated_registry(*plugins, metric)
    with refusals_fail(f'the metric "{metric.name}" is refused'):
        for task in metric.tasks:
            _check_task(metric.parse(keys or {}), task)


def _check_task(metric: Metric, task: Task) -> None:
    predictions, labels = _made_up(task)

    def measure(*batch: Tensor) -> Tensor:
        return _sparing(lambda *pair: metric.measure(pair[0], pair[1], task), batch, "measure")

    def merge(*measures: Tensor) -> Tensor:
        return _sparing(lambda *parts: metric.merge_measures(parts), measures, "merge_measures")

    whole = float(metric.summarize(merge(measure(predictions, labels)), _SAMPLES))
    require(math.isfinite(whole), f"for {task}, the figure is {whole}.")
    for size in (1, 5):
        measures = list(map(measure, predictions.split(size), labels.split(size)))
        totals = {"at once": merge(*measures), "from the last": reduce(merge, measures[::-1])}
        for order, total in totals.items():
            figure = float(metric.summarize(total, _SAMPLES))
            require(
                math.isclose(figure, whole, rel_tol=1e-5, abs_tol=1e-6),
                f"for {task}, the figure is {whole} in one batch, but {figure} in batches of "
                f"{size} that are merged {order}.",
            )


def _sparing(method: Callable[..., Any], arguments: Sequence[Tensor], name: str) -> Tensor:
    copies = [argument.clone() for argument in arguments]
    result = torch.as_tensor(method(*copies))
    require(all(map(torch.equal, copies, arguments)), f"{name} changes its arguments.")
    return result


def _made_up(task: Task) -> tuple[Tensor, Tensor]:
    scores, noise = torch.randn(
        2, _SAMPLES, 1, 1, _UNITS, generator=torch.Generator().manual_seed(0)
    )
    truth = scores + noise
    if task == "classes":
        return scores.softmax(-1), nn.functional.one_hot(truth.argmax(-1), _UNITS).float()
    return (scores.sigmoid(), (truth > 0).float()) if task == "flags" else (scores, truth)
