"""Learns a model's preprocessing from its training rows."""

from collections.abc import Iterable, Iterator, Sequence

import torch
from torch import Tensor

from trainer.executor.data.edges import Inlet
from trainer.executor.data.feed import Array, Feed, Source, holds_class_numbers
from trainer.graph.layers import Task
from trainer.plugin.data import Port, Samples
from trainer.runs.preprocessing import Moments, Preprocessing

_VALUES_AT_A_TIME = 2**20


def known_classes(feed: Feed, outputs: Sequence[Port]) -> Array | None:
    """Each row's class, if there is one and it is in memory."""
    labels = feed.labels[0].tensor if feed.labels else None
    if labels is None or find_tasks(feed, outputs)[outputs[0].name] == "values":
        return None
    if labels.dtype != torch.int64 and labels.shape[-1] > 1:
        labels = labels.argmax(-1)
    return labels.reshape(-1).numpy().round() if labels.numel() == len(labels) else None


def find_tasks(feed: Feed, outputs: Sequence[Port]) -> dict[str, Task]:
    """Class numbers and one-hot labels mean classes, whatever the loss."""
    tasks: dict[str, Task] = {}
    rows = feed.spread(64).rows
    for source, port in zip(feed.labels, outputs, strict=True):
        labels = source.take(rows, torch.device("cpu"))
        classes = holds_class_numbers(source.column, port) or (
            labels.shape[-1] > 1
            and bool(((labels == 0) | (labels == 1)).all() and (labels.sum(-1) == 1).all())
        )
        tasks[port.name] = "classes" if classes else port.task or "values"
    return tasks


def learn(
    samples: Samples, feed: Feed, inputs: Sequence[Port], outputs: Sequence[Port], standardize: bool
) -> Preprocessing:
    """`feed` holds the training rows of `samples`."""
    tasks = find_tasks(feed, outputs)
    if samples.classes and outputs and tasks[outputs[0].name] == "values":
        tasks[outputs[0].name] = "flags"  # Two classes on one unit, under a loss such as mse.
    input_moments, output_moments = {}, {}
    for source, port in zip(feed.inputs, inputs, strict=True) if standardize else ():
        input_moments[port.name] = _input_moments(_batches(source, feed, port), port, samples)
    for source, port in zip(feed.labels, outputs, strict=True) if standardize else ():
        if tasks[port.name] == "values":
            batches = _batches(source, feed, port)
            output_moments[port.name] = _listed(*_moments(batches, _feature_axis(port)))
    classes = [str(name) for name in samples.classes]
    return Preprocessing(input_moments, output_moments, tasks, classes, dict(samples.fitted))


def _batches(source: Source, feed: Feed, port: Port) -> Iterator[Tensor]:
    for rows in feed.rows.split(max(1, _VALUES_AT_A_TIME // port.spec.size)):
        yield source.take(rows, torch.device("cpu"))


def _input_moments(batches: Iterable[Tensor], port: Port, samples: Samples) -> Moments:
    inlet = Inlet(port)
    if not samples.columns:
        return _listed(*_moments(map(inlet, batches), _feature_axis(port, samples.images)))
    width = len(samples.columns)
    mean, deviation = _moments((batch.reshape(-1, width) for batch in batches), -1)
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


def _moments(batches: Iterable[Tensor], axis: int) -> tuple[Tensor, Tensor]:
    """The mean and the deviation at each place along `axis`."""
    count, origin = 0, None
    total = squares = torch.zeros((), dtype=torch.float64)
    for batch in batches:
        values = batch.movedim(axis, -1).flatten(0, -2).double()
        # Measured from the first value, since squares of large numbers would hide their spread.
        origin = values[0] if origin is None else origin
        count += len(values)
        total = total + (values - origin).sum(0)
        squares = squares + (values - origin).square().sum(0)
    assert origin is not None
    mean = origin + total / count
    deviation = (squares / count - (total / count).square()).clamp(min=0).sqrt()
    deviation[deviation == 0] = 1
    shape = [-1] + [1] * (-axis - 1)
    return mean.reshape(shape), deviation.reshape(shape)
