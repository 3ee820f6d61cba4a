"""Learns a model's preprocessing from its training rows."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from trainer.executor.data.columns import Array, holds_class_numbers
from trainer.executor.data.edges import Inlet, inlets, is_scaled
from trainer.executor.data.feed import Feed
from trainer.executor.data.padding import along_steps, real_steps
from trainer.graph.layers import Loss, Task
from trainer.plugin.data import Port, Samples
from trainer.realize.blueprint import Blueprint
from trainer.runs.preprocessing import Moments, Preprocessing

_VALUES_AT_A_TIME = 2**20
#: A mean label is that of so many values in memory, or else of so many random rows.
_AVERAGED_VALUES, _AVERAGED_ROWS = 2**26, 1000
_CPU = torch.device("cpu")

#: Values and, unless all of them count, a mask of those that do.
Counted = tuple[Tensor, Tensor | None]


def known_classes(feed: Feed, ports: Sequence[Port]) -> Array | None:
    """Each row's class, if there is one and it is in memory."""
    labels = feed.labels[ports[0].name].tensor if ports else None
    if labels is None or find_tasks(feed, ports)[ports[0].name] == "values":
        return None
    if labels.dtype != torch.int64 and labels.shape[-1] > 1:
        labels = labels.argmax(-1)
    return labels.reshape(-1).numpy().round() if labels.numel() == len(labels) else None


def find_tasks(feed: Feed, ports: Sequence[Port]) -> dict[str, Task]:
    """Class numbers and one-hot labels mean classes, whatever the loss."""
    tasks: dict[str, Task] = {}
    for port in ports:
        column = feed.labels[port.name]
        labels = column.take(feed.spread(64).rows, _CPU)
        classes = holds_class_numbers(column.column, port) or (
            labels.shape[-1] > 1
            and bool(((labels == 0) | (labels == 1)).all() and (labels.sum(-1) == 1).all())
        )
        tasks[port.name] = "classes" if classes else port.task or "values"
    return tasks


def learn(
    samples: Samples, feed: Feed, inputs: Sequence[Port], labels: Sequence[Port], standardize: bool
) -> Preprocessing:
    """`feed` holds the training rows of `samples`."""
    tasks = find_tasks(feed, labels)
    if samples.classes and labels and tasks[labels[0].name] == "values":
        tasks[labels[0].name] = "flags"  # Two classes on one unit, under a loss such as mse.
    classes = [str(name) for name in samples.classes]
    learnt = Preprocessing({}, {}, tasks, classes, dict(samples.fitted))
    learnt = replace(learnt, other_classes=samples.other_classes)
    if not standardize:
        return learnt
    values = [p for p in labels if tasks[p.name] == "values" and p.dtype == "float32"]
    return replace(
        learnt,
        inputs={p.name: _input_moments(feed, p, samples) for p in inputs if is_scaled(p)},
        outputs={p.name: _listed(*_moments(_labels(feed, p), _feature_axis(p))) for p in values},
    )


def with_units_of_rebuilt_inputs(learnt: Preprocessing, blueprint: Blueprint) -> Preprocessing:
    """An output that learns the values of an input, as an autoencoder's does, has its units."""
    outputs, scaling = dict(learnt.outputs), inlets(blueprint, learnt)
    for term in blueprint.terms:
        loss, inlet = term.node.layer, scaling.get(term.reads[-1])
        rebuilds = isinstance(loss, Loss) and loss.task == "values" and len(term.reads) > 1
        if rebuilds and inlet and not term.label and inlet.port.spec == term.spec:
            if inlet.port.name in learnt.inputs:
                outputs[term.name] = learnt.inputs[inlet.port.name]
            elif inlet.scale != 1:
                outputs[term.name] = Moments(0, 1 / inlet.scale)
    return replace(learnt, outputs=outputs)


def mean_label(feed: Feed, port: Port, task: Task) -> Any:
    """For each class, flag, unit or channel. Weights only leave out what does not count."""
    read = feed.columns if feed.is_weighted else [feed.labels[port.name]]
    most = _AVERAGED_VALUES // port.spec.size if all(c.tensor is not None for c in read) else 0
    order = torch.randperm(len(feed), generator=torch.Generator().manual_seed(0))
    labels = _labels(feed.only(feed.rows[order[: max(most, _AVERAGED_ROWS)]]), port)
    if not holds_class_numbers(feed.labels[port.name].column, port):
        return _moments(labels, _feature_axis(port) if task == "values" else -1)[0].tolist()
    counts = torch.zeros(port.spec.shape[-1], dtype=torch.float64)
    for numbers, mask in labels:
        counted = numbers if mask is None else numbers.masked_select(mask[..., 0])
        counts += counted.flatten().bincount(minlength=len(counts))
    return (counts / counts.sum().clamp(min=1)).tolist()


def _chunks(feed: Feed, port: Port) -> Sequence[Tensor]:
    widths = (math.prod(column.column.shape[1:]) for column in feed.columns)
    return torch.split(feed.rows, max(1, _VALUES_AT_A_TIME // max(port.spec.size, *widths)))


def _labels(feed: Feed, port: Port) -> Iterator[Counted]:
    for rows in _chunks(feed, port):
        if feed.is_weighted:
            batch = replace(feed.only(rows), device=_CPU)[:]
            weights = batch.weights.get(port.name)
            yield batch.labels[port.name], None if weights is None else weights > 0
        else:
            yield feed.labels[port.name].take(rows, _CPU), None


def _input_moments(feed: Feed, port: Port, samples: Samples) -> Moments:
    inlet, axis = Inlet(port), _feature_axis(port, samples.images)
    batches = (feed.inputs[port.name].take(rows, _CPU) for rows in _chunks(feed, port))
    if port.padding is not None:
        real = ((inlet(x), along_steps(real_steps(x, port), port.spec.shape)) for x in batches)
        return _listed(*_moments(real, -2 if port.spec.size == port.spec.shape[-1] else axis))
    if not samples.columns:
        return _listed(*_moments(((inlet(batch), None) for batch in batches), axis))
    width = len(samples.columns)
    if samples.column_moments:
        mean, deviation = map(torch.tensor, samples.column_moments)
    else:
        mean, deviation = _moments(((batch.reshape(-1, width), None) for batch in batches), -1)
    flags = torch.tensor([kind == "flag" for kind in samples.columns])
    mean[flags], deviation[flags] = 0, 1
    if width == port.spec.shape[-1] and not port.channels_last:
        return _listed(mean, deviation)
    return _listed(*(inlet(row.repeat(port.spec.size // width))[0] for row in (mean, deviation)))


def _feature_axis(port: Port, images: bool = False) -> int:
    """The channels of an image, and the last axis of anything else."""
    shape = port.spec.shape
    return -3 if len(shape) >= 3 and (images or port.channels_last or shape[-3] > 1) else -1


def _listed(mean: Tensor, deviation: Tensor) -> Moments:
    return Moments(mean.tolist(), deviation.tolist())


def _moments(batches: Iterable[Counted], axis: int) -> tuple[Tensor, Tensor]:
    """The mean and the deviation at each place along `axis`."""
    origin = None
    count = total = squares = torch.zeros((), dtype=torch.float64)
    for batch, mask in batches:
        values = batch.movedim(axis, -1).flatten(0, -2).double()
        # Measured from the first value, since squares of large numbers would hide their spread.
        origin = values[0] if origin is None else origin
        offsets = values - origin
        if mask is None:
            count = count + len(values)
        else:
            mask = mask.expand_as(batch).movedim(axis, -1).flatten(0, -2)
            count, offsets = count + mask.sum(0), offsets * mask
        total, squares = total + offsets.sum(0), squares + offsets.square().sum(0)
    assert origin is not None
    count = count.clamp(min=1)
    deviation = (squares / count - (total / count).square()).clamp(min=0).sqrt()
    deviation[deviation == 0] = 1
    shape = [-1] + [1] * (-axis - 1)
    return (origin + total / count).reshape(shape), deviation.reshape(shape)
