"""The loss and the metrics of a model on some rows, with each row counted once."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice

import torch
from torch import Tensor

from trainer.errors import ConfigError, TrainerError
from trainer.executor.data.feed import Feed
from trainer.executor.network.modules import Layers
from trainer.executor.runtime.faults import blaming
from trainer.executor.runtime.processes import Processes
from trainer.executor.step.objective import Head, Objective
from trainer.executor.step.penalties import Penalties
from trainer.graph.layers import Loss, Task
from trainer.plan import guarantees, memory
from trainer.plugin.batches import Batch
from trainer.plugin.training import Metric, Watcher
from trainer.realize.blueprint import Blueprint
from trainer.runs.preprocessing import Preprocessing

#: A baseline's probability stays this far from 0 and 1, for a class that training lacked.
_DOUBT = 1e-7
#: So many batches' measures are held before they are merged.
_UNMERGED = 64


@dataclass(frozen=True)
class Figure:
    """One metric of one output."""

    name: str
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
    #: The errors that only cost a figure: a metric need not be defined for a constant prediction.
    forgiven: tuple[type[Exception], ...] = ()


class Evaluator:
    def __init__(
        self,
        blueprint: Blueprint,
        layers: Layers,
        objective: Objective,
        learnt: Preprocessing,
        penalties: Penalties,
        example: Feed,
    ) -> None:
        self._blueprint, self._layers, self._objective = blueprint, layers, objective
        self._penalties, self._selection = penalties, objective.select(training=False)
        graph, settings = blueprint.graph, blueprint.settings.model
        self._batch_size = settings.batch_size
        if guarantees.predicts_per_sample(graph):
            self._batch_size = memory.inference_batch(graph, settings.memory_budget, layers.on_cpu)
        self._means = {h: _mean_label(h, learnt) for h in objective.heads if h.term.predicts_label}
        self._first = next(iter(self._means), None)
        self._has_scales = example.error_scales is not None
        self.figures = dict(self._choose_figures(learnt.tasks))

    def run(
        self, feed: Feed, processes: Processes, interrupted: Callable[[], object] = bool
    ) -> dict[str, float]:
        """The figures and the `samples`. They are incomplete if `interrupted` turns true."""
        tally = _Tally()
        with torch.no_grad(), self._layers.mode(training=False):
            parts = feed.in_order(self._batch_size)
            while group := list(islice(parts, processes.size)):
                # One that is left without a part must still lend the others its shards.
                is_spare = processes.rank >= len(group)
                self._add(group[processes.rank % len(group)], _Tally() if is_spare else tally, {})
                if interrupted():
                    break
        return self._summarize(processes.gather_objects(tally))

    def compare(self, feed: Feed, watch: Watcher | None = None) -> dict[str, float]:
        """The same in this process alone, with each baseline's figures, and the best one's."""
        own, names = _Tally(), feed.baselines or ["baseline"]
        trivial = {name: _Tally(forgiven=(TrainerError,)) for name in names}
        with torch.no_grad(), self._layers.mode(training=False):
            for part in feed.in_order(self._batch_size):
                self._add(part, own, trivial, watch)
        for tally in trivial.values():
            tally.measured = Counter(dict(tally.measured.items() & own.measured.items()))
        each = {name: self._summarize([tally]) for name, tally in trivial.items()}
        best = min(each.values(), key=lambda figures: figures["loss"]) | {"samples": math.nan}
        if self._penalties.loss():  # They are in the model's loss, and are no error of prediction.
            del best["loss"]
        found = {f"baseline_{figure}": value for figure, value in best.items()}
        found |= {f"{name}_{f}": each[name][f] for name in feed.baselines for f in self.figures}
        return self._summarize([own]) | {name: x for name, x in found.items() if math.isfinite(x)}

    def _add(
        self,
        part: Feed | Batch,
        own: _Tally,
        trivial: Mapping[str, _Tally],
        watch: Watcher | None = None,
    ) -> None:
        batch, guesses, scales = part[:], {}, None
        if isinstance(part, Feed):  # A stream has neither baselines nor scales.
            guesses = {name: part.values_of(c) for name, c in part.baselines.items() if trivial}
            scales = None if part.error_scales is None else part.values_of(part.error_scales)
        own.samples += len(batch)
        all_values = self._objective.values(self._selection, batch)
        for head, values in zip(self._selection.heads, all_values, strict=True):
            predicted = head.predict(values) if head in self._means else None
            answers = [(own, float(head.mean(values, batch)), predicted)]
            for name, tally in trivial.items():
                guess = guesses.get(name) if head is self._first else None
                answers.append((tally, *self._baseline(head, values, batch, guess)))
            if watch and predicted is not None:
                watch(head.name, *_counted_pair(head, predicted, batch))
            for tally, loss, answer in answers:
                count = float(head.count(batch))
                tally.sums[head.name] += loss * count
                tally.counts[head.name] += count
                if answer is not None:
                    self._measure(head, *_counted_pair(head, answer, batch), tally, scaled=False)
                if answer is not None and scales is not None and head is self._first:
                    pair = _counted_pair(head, *_divided(head, answer, batch, scales))
                    self._measure(head, *pair, tally, scaled=True)

    def _baseline(
        self, head: Head, values: Sequence[Tensor], batch: Batch, guess: Tensor | None
    ) -> tuple[float, Tensor | None]:
        """The loss and the prediction of a guess: by default, the training rows' mean label."""
        if guess is None and (head not in self._means or self._means[head].isnan().all()):
            return math.nan, None
        if guess is None:
            guess = self._means[head].to(values[0].device)[None].repeat_interleave(len(batch), 0)
        guess = guess.reshape(-1, *head.term.spec.shape)
        loss = head.term.node.layer
        assert head.units and isinstance(loss, Loss)
        weights = batch.weights.get(head.name)
        if weights is not None and ((weights != 0) & (weights != 1)).any():
            return math.nan, guess  # Under these weights, another constant would have less loss.
        rounding = 1e-5 + _DOUBT * guess.shape[-1]  # A softmax adds up all classes.
        for inverse in (torch.clone, torch.log, torch.logit):  # The loss may read logits.
            given = [inverse(head.units.standardized(guess))] * loss.predicts_from
            given += values[loss.predicts_from :]
            if guess.shape == values[0].shape and head.predict(given).allclose(guess, rounding):
                return float(head.mean(given, batch)), guess
        return math.nan, guess

    def _measure(
        self, head: Head, predicted: Tensor, true: Tensor, tally: _Tally, *, scaled: bool
    ) -> None:
        for name, figure in self.figures.items():
            is_due = figure.head is head and figure.metric.needs_error_scales == scaled
            if is_due and figure.name == name and len(true):
                metric, measures = figure.metric, tally.measures[name]
                with suppress(*tally.forgiven), blaming(type(metric), self._blueprint):
                    measure = torch.as_tensor(metric.measure(predicted, true, figure.task)).cpu()
                    measures.append(measure.double() if _adds_up(metric) else measure)
                    if len(measures) == _UNMERGED:
                        measures[:] = [metric.merge_measures(measures)]
                    tally.measured[name] += len(true)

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
            result[name] = result.get(figure.name, math.nan)  # A second name is not measured.
            if samples := sum(tally.measured[name] for tally in tallies):
                with suppress(*tallies[0].forgiven), blaming(type(figure.metric), self._blueprint):
                    total = figure.metric.merge_measures(measures)
                    result[name] = float(figure.metric.summarize(total, samples))
        return result | {"samples": sum(tally.samples for tally in tallies)}

    def _choose_figures(self, tasks: Mapping[str, Task]) -> Iterator[tuple[str, Figure]]:
        """Of several outputs, each has `OUTPUT/metric`, and the first the plain name as well."""
        settings = self._blueprint.settings
        for metric in settings.metrics:
            suitable = metric.default_for if settings.model.metrics is None else metric.tasks
            heads = [head for head in self._means if tasks[head.name] in suitable]
            need = f"labels that are {' or '.join(metric.tasks)}, and these are "
            need += next(iter(tasks.values()), "none")
            if heads and metric.needs_error_scales:
                heads = [head for head in heads if self._has_scales and head is self._first]
                need = "data that has a scale for its errors, as a table with the key time does"
            if settings.model.metrics is None:
                heads = [h for h in heads if metric.matters_for(tasks[h.name], self._means[h])]
            elif not heads:
                origin = self._blueprint.config.section("model").origin
                raise ConfigError(f'the metric "{metric.name}" is for {need}.', "metrics", origin)
            for head in heads:
                name = f"{head.name}/{metric.name}" if len(self._means) > 1 else metric.name
                task = tasks[head.name]
                figure = Figure(name, metric.adapted_to(task, self._means[head]), head, task)
                yield name, figure
                if head is heads[0]:
                    yield metric.name, figure


def _mean_label(head: Head, learnt: Preprocessing) -> Tensor:
    """In the shape of one sample. NaN if the run has none, or one for an output of another size."""
    mean = torch.tensor(learnt.label_means.get(head.name, math.nan)).float()
    mean = mean if learnt.tasks[head.name] == "values" else mean.clamp(_DOUBT, 1 - _DOUBT)
    mean = mean / mean.sum() if learnt.tasks[head.name] == "classes" else mean
    shape = head.term.spec.shape
    fits = mean.dim() and len(mean) == shape[-mean.dim()]
    return mean.expand(shape) if fits else torch.full(shape, math.nan)


def _divided(head: Head, predicted: Tensor, batch: Batch, scales: Tensor) -> tuple[Tensor, Batch]:
    scales = scales.view(-1, *[1] * (predicted.dim() - 1))
    return predicted / scales, replace(batch, labels={head.name: batch.labels[head.name] / scales})


def _counted_pair(head: Head, predicted: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
    """The predictions and the labels. Where some are left out, each of the rest is a sample."""
    true, weights = head.dense(batch.labels[head.name]), batch.weights.get(head.name)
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
