"""Sequences of varying length. Their steps lie along the first axis that is longer than 1."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor

from trainer.errors import DataError, warn
from trainer.executor.data.columns import Array, fits
from trainer.plugin.data import Column, Port


def padding_of(port: Port) -> float:
    """As an integer if it is one, so that large ids are compared exactly."""
    assert port.padding is not None
    return (
        int(port.padding) if port.padding % 1 == 0 and abs(port.padding) < 2**63 else port.padding
    )


def real_steps(x: Tensor, port: Port) -> Tensor:
    """`[sample, step]`: false after a sample's last step that is not all padding."""
    steps = _without_ones(port.shape)[0]
    filled = x.reshape(-1, steps, port.spec.size // steps).ne(padding_of(port)).any(-1)
    return filled.flip(1).int().cumsum(1).flip(1) > 0


def along_steps(real: Tensor, shape: Sequence[int]) -> Tensor:
    """The result of `real_steps`, to broadcast against samples of `1:T:F`, `T:C:H:W` or `1:1:T`."""
    steps = real.shape[1]
    axes = [1, 0, 2] if len(shape) == 3 else range(len(shape))
    axis = next(axis for axis in axes if shape[axis] == steps)
    return real.reshape(-1, *[1] * axis, steps, *[1] * (len(shape) - axis - 1))


def padded(column: Column, port: Port, value: float, *, is_label: bool) -> Column:
    """The column with each sample filled up to the port's length."""
    shapes = [port.shape, port.shape[:-1]] if is_label and len(port.shape) > 1 else [port.shape]
    if isinstance(column, np.ndarray) and any(fits(column, shape) for shape in shapes):
        return column
    if not column.shape or not column.shape[0]:
        return column
    lazy = _Padded(column, port, [_without_ones(shape) for shape in shapes], value, is_label)
    return lazy[np.arange(len(column))] if type(column) is np.ndarray else lazy


def check_lengths(labels: Column, port: Port, inputs: Tensor | None, steps_of: Port) -> None:
    """Labels of varying length that are in memory must have one for each step of their sample."""
    if inputs is None or not isinstance(labels, np.ndarray) or len(labels) != len(inputs):
        return
    for index, steps in enumerate(real_steps(inputs, steps_of).sum(1).tolist()):
        found = _without_ones(np.shape(labels[index]))[0]
        is_ragged = labels.dtype == object
        if steps > 1 and (found != steps if is_ragged else found < steps):
            raise DataError(
                f'sample {index} has {steps} steps in "{steps_of.name}", and {found} in the label '
                f'of "{port.name}".'
            )


class _Padded:
    def __init__(
        self, column: Column, port: Port, shapes: list[list[int]], value: float, is_label: bool
    ) -> None:
        self._read = getattr(column, "ragged", column.__getitem__)
        self._value, self._is_label = value, is_label
        self._what = f'the {"label of" if is_label else "input"} "{port.name}"'
        first = np.asarray(self._read(np.arange(1))[0])
        fitting = (shape for shape in shapes if first.ndim == len(shape))
        self.shape = (column.shape[0], *next(fitting, shapes[0]))

    def __getitem__(self, rows: Array) -> Array:
        samples = [self._as_steps(np.asarray(sample)) for sample in self._read(rows)]
        value = int(self._value) if self._value % 1 == 0 else np.float32(self._value)
        dtype = np.result_type(*{s.dtype for s in samples if s.size}, np.min_scalar_type(value))
        batch = np.full((len(samples), *self.shape[1:]), value, dtype)
        for place, sample in zip(batch, samples, strict=True):
            place[: len(sample)] = sample
        return batch

    def _as_steps(self, sample: Array) -> Array:
        _, most, *step = self.shape
        rest = [n for n in sample.shape if n != 1][-len(step) :] if step else []
        is_row = sample.ndim > 0 and sample.size in (0, max(sample.shape))
        if sample.dtype.kind not in "buif" or not (
            rest == step if step and sample.size else is_row
        ):
            raise DataError(
                f"{self._what} expects up to {most} steps of {step or 'one number'}, and found "
                f"{sample.dtype} of {list(sample.shape)}."
            )
        steps = sample.reshape(-1, *step)
        if len(steps) > most:
            raise DataError(f"{self._what} has room for {most} steps, and found {len(steps)}.")
        if not self._is_label and 0 < len(steps) < most and (steps[-1] == self._value).all():
            warn(f"a sample of {self._what} ends in its pad_value, which counts as padding.")
        return steps


def _without_ones(shape: Sequence[int]) -> list[int]:
    return [length for length in shape if length != 1] or [1]
