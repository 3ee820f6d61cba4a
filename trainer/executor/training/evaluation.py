"""The loss and the metrics of a model on some rows, with each row counted once."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice

import torch
from torch import Tensor

from trainer.errors import ConfigError
from trainer.executor.data.feed import Feed
from trainer.executor.network.modules import Layers
from trainer.executor.runtime.faults import blaming
from trainer.executor.runtime.processes import Processes
from trainer.executor.step.objective import Head, Objective
from trainer.executor.step.penalties import Penalties
from trainer.graph.layers import Task
from trainer.plan import guarantees, memory
from trainer.plugin.batches import Batch
from trainer.plugin.training import Metric
from trainer.realize.blueprint import Blueprint

#: The most predicted values that are held for a report.
_REPORTED_VALUES = 10**6
#: So many batches' measures are held before they are merged.
_UNMERGED = 64


@dataclass(frozen=True)
class Figure:
    """One metric of one output."""

    metric: Metric
    head: Head
    task: Task


@dataclass
class _Tally:
    """What one process has seen, by the name of the term or the figure."""

    samples: int = 0
    sums: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    counts: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    measures: dict[str, list[Tensor]] = field(default_factory=lambda: defaultdict(list))
    measured: Counter[str] = field(default_factory=Counter)


class Evaluator:
    def __init__(
        self,
        blueprint: Blueprint,
        layers: Layers,
        objective: Objective,
        tasks: Mapping[str, Task],
        penalties: Penalties,
    ) -> None:
        self._blueprint, self._layers, self._objective = blueprint, layers, objective
        self._penalties, self._selection = penalties, objective.select(training=False)
        graph, settings = blueprint.graph, blueprint.settings.model
        self._batch_size = settings.batch_size
        if guarantees.predicts_per_sample(graph):
            self._batch_size = memory.inference_batch(graph, settings.memory_budget, layers.on_cpu)
        self._comparable = [head for head in objective.heads if head.term.predicts_label]
        self.figures = dict(self._choose_figures(tasks))

    def run(
        self, feed: Feed, processes: Processes, interrupted: Callable[[], object] = bool
    ) -> dict[str, float]:
        """The figures and the `samples`. They are incomplete if `interrupted` turns true."""
        tally = _Tally()
        with torch.no_grad(), self._layers.mode(training=False):
            for part in islice(
                feed.in_order(self._batch_size), processes.rank, None, processes.count
            ):
                self._add(part[:], tally)
                if interrupted():
                    break
        return self._summarize(processes.gather_objects(tally))

    def outcomes(self, feed: Feed) -> tuple[Tensor, Tensor, int] | None:
        """Rows of the first labelled output's predictions and labels, for a spread of samples."""
        if not self._comparable:
            return None
        head = self._comparable[0]
        feed, pairs = feed.spread(max(1, _REPORTED_VALUES // head.term.spec.size)), []
        selection = self._objective.select([head.name], training=False)
        with torch.no_grad(), self._layers.mode(training=False):
            for batch in (part[:] for part in feed.in_order(self._batch_size)):
                pair = _counted_pair(head, self._objective.values(selection, batch)[0], batch)
                pairs.append(torch.stack(pair).flatten(1, -2).cpu())
        predicted, true = torch.cat(pairs, 1)
        return predicted, true, len(feed)

    def _add(self, batch: Batch, tally: _Tally) -> None:
        tally.samples += len(batch)
        all_values = self._objective.values(self._selection, batch)
        for head, values in zip(self._selection.heads, all_values, strict=True):
            count = float(head.count(batch))
            tally.sums[head.name] += float(head.mean(values, batch)) * count
            tally.counts[head.name] += count
            if figures := [name for name, figure in self.figures.items() if figure.head is head]:
                predicted, true = _counted_pair(head, values, batch)
                for name in figures:
                    self._measure(name, predicted, true, tally)

    def _measure(self, name: str, predicted: Tensor, true: Tensor, tally: _Tally) -> None:
        if not len(true):
            return
        metric, measures = self.figures[name].metric, tally.measures[name]
        tally.measured[name] += len(true)
        with blaming(type(metric), self._blueprint):
            measure = torch.as_tensor(
                metric.measure(predicted, true, self.figures[name].task)
            ).cpu()
            measures.append(measure.double() if _adds_up(metric) else measure)
            if len(measures) == _UNMERGED:
                measures[:] = [metric.merge_measures(measures)]

    def _summarize(self, tallies: Sequence[_Tally]) -> dict[str, float]:
        means, heads = {}, self._selection.heads
        for head in heads:
            count = sum(tally.counts[head.name] for tally in tallies)
            means[head.name] = sum(tally.sums[head.name] for tally in tallies) / (count or 1)
        loss = sum(head.term.node.loss_weight * means[head.name] for head in heads)
        result = {"loss": loss + float(self._penalties.loss())}
        result |= {f"{name}/loss": mean for name, mean in means.items() if len(means) > 1}
        for name, figure in self.figures.items():
            measures = [measure for tally in tallies for measure in tally.measures[name]]
            samples, result[name] = sum(tally.measured[name] for tally in tallies), torch.nan
            if samples:
                with blaming(type(figure.metric), self._blueprint):
                    total = figure.metric.merge_measures(measures)
                    result[name] = float(figure.metric.summarize(total, samples))
        return result | {"samples": sum(tally.samples for tally in tallies)}

    def _choose_figures(self, tasks: Mapping[str, Task]) -> Iterator[tuple[str, Figure]]:
        """A metric's first output has its plain name, and any other is `OUTPUT/metric`."""
        settings = self._blueprint.settings
        for metric in settings.metrics:
            suitable = metric.default_for if settings.model.metrics is None else metric.tasks
            heads = [head for head in self._comparable if tasks[head.name] in suitable]
            if not heads and settings.model.metrics is not None:
                raise ConfigError(
                    f'the metric "{metric.name}" is for labels that are '
                    f"{' or '.join(metric.tasks)}, and these are {next(iter(tasks.values()))}.",
                    "metrics",
                    self._blueprint.config.section("model").origin,
                )
            for head in heads:
                prefix = "" if head is heads[0] else f"{head.name}/"
                yield prefix + metric.name, Figure(metric, head, tasks[head.name])


def _counted_pair(head: Head, values: Sequence[Tensor], batch: Batch) -> tuple[Tensor, Tensor]:
    """The predictions and the labels. Where some are left out, each of the rest is a sample."""
    predicted, true = head.predict(values), head.dense(batch.labels[head.name])
    weights = batch.weights.get(head.name)
    if weights is None:
        return predicted, true
    if not head.term.skips_values:
        counted = weights.flatten(1).any(1)
        return predicted[counted], true[counted]
    width = 1 if weights.shape[-1] > 1 else true.shape[-1]
    counted = (weights > 0).expand_as(true)
    return predicted[counted].view(-1, 1, 1, width), true[counted].view(-1, 1, 1, width)


def _adds_up(metric: Metric) -> bool:
    return type(metric).merge_measures is Metric.merge_measures
