"""Inputs to try an exported model on, and the same arrays in another layout."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from trainer.api import Model, Port, TableColumn, TensorSpec, TrainerWarning
from trainer_export.common.tracing import random_batch

Array = NDArray[Any]
#: One array for each input, or for each output.
Batch = Sequence[Array]

_CENTURY = 100 * 365 * 86_400  # In seconds.


def real_batches(model: Model, most: int, size: int) -> Iterator[Batch]:
    """Up to `most` samples from all over the config's data, if that is at hand."""
    feed = model.data.examples()
    for inputs, _ in feed.spread(most).batches(size) if feed else ():
        yield [x.cpu().numpy() for x in inputs]


def input_ports(model: Model) -> Sequence[Port]:
    """Those that a `Batch` has arrays for: all but the inputs that only a loss reads."""
    return model.blueprint.for_prediction.inputs


def random_inputs(model: Model, size: int) -> Batch:
    """From 0 to 1 once they are scaled. Raw values of that size could saturate every layer."""
    inlets = {inlet.port.name: inlet for inlet in model.edges[0]}
    columns = model.data.table_columns() if any(p.raw for p in input_ports(model)) else ()
    arrays = []
    for seed, port in enumerate(input_ports(model)):
        inlet = inlets[port.name]
        x = random_batch(TensorSpec(port.spec.shape, port.dtype), size, seed)
        if inlet.mean is not None and inlet.deviation is not None:
            x = x * inlet.deviation.cpu() + inlet.mean.cpu()
        elif x.is_floating_point():
            x = x / inlet.scale
        if port.padding is not None:
            x = _of_varying_length(x, port.padding)
        x = x.movedim(-3, -1) if port.channels_last else x
        arrays.append(x.reshape(size, *port.shape).numpy())
        if port.raw:
            _draw_cells(arrays[-1], [c for c in columns if c.input == port.name], seed)
    return arrays


def _draw_cells(rows: Array, columns: Sequence[TableColumn], seed: int) -> None:
    """As ids and dates, numbers below 1 would all be a missing category and one day."""
    generator = np.random.default_rng(seed)
    for column in columns:
        if column.form == "text":
            ids = [column.unknown, *column.ids.values()]
            rows[:, column.places.start] = generator.choice(ids, len(rows))
        elif column.form == "dates":
            rows[:, column.places.start] = generator.integers(-_CENTURY, _CENTURY, len(rows))


def _of_varying_length(x: Tensor, padding: float) -> Tensor:
    """Each sample is a step shorter than the one before it, and has at least one."""
    x = x.masked_fill(x == padding, 1 if padding == 0 else 0)
    steps = next((axis for axis in range(1, x.ndim) if x.shape[axis] > 1), 1)
    for shorter, sample in enumerate(x.movedim(steps, 1)):
        sample[max(1, len(sample) - shorter) :] = padding
    return x


def trial_inputs(model: Model, size: int = 4) -> Batch:
    """A small batch, of real samples where there are any."""
    return next(real_batches(model, size, size), None) or random_inputs(model, size)


def predict(model: Model, inputs: Batch) -> Batch:
    named = {port.name: x for port, x in zip(input_ports(model), inputs, strict=True)}
    return outputs_for(model, named)


def outputs_for(model: Model, data: Any) -> Batch:
    with _every_bit(), warnings.catch_warnings():
        warnings.simplefilter("ignore", TrainerWarning)  # They would be about made-up inputs.
        results = model.predict(data)
    return list(results.values()) if isinstance(results, dict) else [results]


@contextmanager
def _every_bit() -> Iterator[None]:
    """By default a GPU convolves in TF32, whose 10 bits would make a right file look wrong."""
    backends: Any = torch.backends
    kernels = [backends.cuda.matmul, backends.cudnn.conv, backends.cudnn.rnn]
    kernels += [backends.mkldnn.matmul, backends.mkldnn.conv, backends.mkldnn.rnn]
    with ExitStack() as stack:
        for kernel in kernels:
            stack.callback(setattr, kernel, "fp32_precision", kernel.fp32_precision)
            kernel.fp32_precision = "ieee"
        yield


def relayout(batch: Batch, sources: Sequence[Port], targets: Sequence[Port]) -> Batch:
    arrays = []
    for array, source, target in zip(batch, sources, targets, strict=True):
        if source.channels_last and not target.channels_last:
            array = np.moveaxis(array, -1, -3)
        elif target.channels_last and not source.channels_last:
            array = np.moveaxis(array.reshape(-1, *source.spec.shape), -3, -1)
        arrays.append(np.ascontiguousarray(array).reshape(-1, *target.shape))
    return arrays
