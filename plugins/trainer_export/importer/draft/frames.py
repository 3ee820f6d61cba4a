"""Lets a layer work on tensors as they lie, where it can."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from trainer_export.checks.samples import Array
from trainer_export.importer.draft.steps import Draft, Shape, Step
from trainer_export.importer.draft.values import (
    Operand,
    Value,
    as_chw,
    as_step,
    contents,
    like,
    numbered,
    settled,
)


@dataclass(frozen=True)
class Frame:
    """Where tensors lie in `C:H:W` that differ only in the length of one axis."""

    draft: Draft
    #: That axis in the tensor, and among the layer's 1, 2 and 3.
    axis: int
    own_axis: int
    #: The lengths of the layer's other two axes.
    others: Shape
    #: For each line of the tensor along the axis, the number of that line in the layer.
    lines: Array

    @classmethod
    def of(cls, draft: Draft, x: Value, axis: int, allowed: Sequence[int] = (3, 2, 1)) -> Self:
        x = settled(draft, x)
        found = np.moveaxis(x.cells, axis, -1)
        for own_axis in allowed:
            own = np.moveaxis(numbered(x.step.shape), own_axis - 1, -1)
            rows = own.reshape(-1, own.shape[-1])
            lines = np.searchsorted(rows[:, 0], found[..., 0]).clip(max=len(rows) - 1)
            if own.shape[-1] == found.shape[-1] and np.array_equal(rows[lines], found):
                return cls(draft, axis, own_axis, own.shape[:2], np.asarray(lines))
        others = as_chw((*found.shape[:-1], 2))[:2]
        return cls(draft, axis, allowed[0], others, numbered(found.shape[:-1]))

    def put(self, x: Operand) -> Step:
        shape = self._shape(x.shape[self.axis])
        placed = _placed(contents(x), self._cells(shape), shape)
        return as_step(self.draft, like(x, placed))

    def add(self, type: str, /, *inputs: Operand, **keys: Any) -> Value:
        step = self.draft.add(type, *map(self.put, inputs), **keys)
        return Value(step, self._cells(step.shape))

    def _shape(self, length: int) -> Shape:
        return *self.others[: self.own_axis - 1], length, *self.others[self.own_axis - 1 :]

    def _cells(self, shape: Shape) -> Array:
        own = np.moveaxis(numbered(shape), self.own_axis - 1, -1)
        return np.moveaxis(own.reshape(-1, own.shape[-1])[self.lines], -1, self.axis)


def each(draft: Draft, type: str, operands: Sequence[Operand], keys: dict[str, Any]) -> Value:
    """A layer on single values, whose later inputs are broadcast to its first."""
    shape = np.broadcast_shapes(*(x.shape for x in operands))
    largest = max((x for x in operands if isinstance(x, Value)), key=lambda x: x.size)
    lead = settled(draft, Value(largest.step, np.broadcast_to(largest.cells, shape)))
    inputs: list[Step] = []
    for x in operands:
        if inputs and x.size == 1:
            placed = contents(x).reshape(1, 1, 1)
        else:
            placed = _placed(np.broadcast_to(contents(x), shape), lead.cells, lead.step.shape)
            placed = _without_repeats(placed) if inputs else placed
        inputs.append(as_step(draft, like(x, placed)))
    return Value(draft.add(type, *inputs, **keys), lead.cells)


def _placed(array: Array, cells: Array, shape: Shape) -> Array:
    placed = np.empty(cells.size, array.dtype)
    placed[cells.ravel()] = array.ravel()
    return placed.reshape(shape)


def _without_repeats(array: Array) -> Array:
    for axis in range(array.ndim):
        if (array == (first := array.take([0], axis))).all():
            array = first
    return array
