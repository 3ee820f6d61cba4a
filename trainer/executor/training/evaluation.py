"""The loss and the metrics of a model on some rows, with each row counted once."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from trainer.errors import ConfigError
from trainer.executor.data.feed import Feed
from trainer.executor.network.modules import Layers
from trainer.executor.runtime.faults import blaming
from trainer.executor.runtime.processes import Processes
from trainer.executor.step.groups import Penalties
from trainer.executor.step.objective import Objective
from trainer.graph.layers import Task
from trainer.plan import guarantees, memory
from trainer.plugin.training import Metric
from trainer.realize.blueprint import Blueprint

#: The most predicted values that are held for a report.
_REPORTED_VALUES = 10**6


@dataclass(frozen=True)
class Figure:
    """One metric of one output."""

    metric: Metric
    head: int
    task: Task


class Evaluator:
    def __init__(
        self, blueprint: Blueprint, layers: Layers, objective: Objective, tasks: Mapping[str, Task]
    ) -> None:
        self._blueprint, self._layers, self._objective = blueprint, layers, objective
        self._penalties = Penalties(blueprint, layers)
        settings = blueprint.settings.model
        self._batch_size = settings.batch_size
        if guarantees.predicts_per_sample(blueprint.graph):
            self._batch_size = memory.inference_batch(
                blueprint.graph, settings.memory_budget, layers.on_cpu
            )
        self.figures = dict(self._choose_figures(tasks))
        self._reported_rows = max(1, _REPORTED_VALUES // objective.heads[0].port.spec.size)
        #: What `outcomes` would give after the last `run`, if that saw all rows and they are few.
        self.last_outcomes: Tensor | None = None

    def run(
        self, feed: Feed, processes: Processes, interrupted: Callable[[], object] = bool
    ) -> dict[str, float]:
        """The figures. They are incomplete if `interrupted` turns true on the way."""
        loss = torch.zeros((), dtype=torch.float64)
        totals: dict[str, Tensor] = {}
        batches = feed.rows.split(self._batch_size)
        mine = batches[processes.rank :: processes.count]
        reportable = processes.count == 1 and len(feed) <= self._reported_rows
        pairs = []
        with torch.no_grad(), self._layers.mode(training=False):
            # A process without rows measures some at no weight, to learn the totals' shapes.
            for rows in mine or batches[:1]:
                inputs, labels = feed.batch(rows)
                outputs = self._objective.outputs(*inputs)
                batch_loss = self._objective.loss(outputs, labels)
                sums = self._measure(outputs, labels)
                if reportable:
                    pairs.append(self._pair(outputs, labels))
                loss += batch_loss.cpu().double() * len(rows) * bool(mine)
                for name, value in sums.items():
                    totals[name] = totals.get(name, 0) + value.cpu().double() * bool(mine)
                if interrupted():
                    break
        self.last_outcomes = torch.cat(pairs, 1) if reportable else None
        result = {"loss": float(processes.add_up(loss)) / len(feed) + float(self._penalties.loss())}
        for name, figure in self.figures.items():
            with blaming(type(figure.metric), self._blueprint):
                total = processes.add_up(totals[name]).cpu()
                result[name] = float(figure.metric.summarize(total, len(feed)))
        return result

    def outcomes(self, feed: Feed) -> Tensor:
        """The first output's predictions and labels, for a spread of the rows if they are many.

        The axes are `[predicted or true, sample, step, unit]`.
        """
        with torch.no_grad(), self._layers.mode(training=False):
            batches = feed.spread(self._reported_rows).batches(self._batch_size)
            pairs = [self._pair(self._objective.outputs(*x), labels) for x, labels in batches]
        return torch.cat(pairs, 1)

    def _pair(self, outputs: Sequence[Tensor], labels: Sequence[Tensor]) -> Tensor:
        head = self._objective.heads[0]
        pair = torch.stack([head.predict(outputs[0]), head.dense(labels[0])])
        return pair.reshape(*pair.shape[:2], -1, pair.shape[-1]).cpu()

    def _measure(self, outputs: Sequence[Tensor], labels: Sequence[Tensor]) -> dict[str, Tensor]:
        heads = self._objective.heads
        predictions = [head.predict(output) for head, output in zip(heads, outputs, strict=True)]
        sums = {}
        for name, figure in self.figures.items():
            truth = heads[figure.head].dense(labels[figure.head])
            with blaming(type(figure.metric), self._blueprint):
                measured = figure.metric.measure(predictions[figure.head], truth, figure.task)
                sums[name] = torch.as_tensor(measured)
        return sums

    def _choose_figures(self, tasks: Mapping[str, Task]) -> Iterator[tuple[str, Figure]]:
        """A metric's first output has its plain name, and any other is `OUTPUT/metric`."""
        settings, heads = self._blueprint.settings, self._objective.heads
        for metric in settings.metrics:
            suitable = metric.default_for if settings.model.metrics is None else metric.tasks
            kinds = [tasks[head.port.name] for head in heads]
            measured = [index for index, task in enumerate(kinds) if task in suitable]
            if not measured and settings.model.metrics is not None:
                raise ConfigError(
                    f'the metric "{metric.name}" is for labels that are '
                    f"{' or '.join(metric.tasks)}, and these are {kinds[0]}.",
                    "metrics",
                    self._blueprint.config.section("model").origin,
                )
            for index in measured:
                prefix = "" if index == measured[0] else f"{heads[index].port.name}/"
                yield prefix + metric.name, Figure(metric, index, kinds[index])
