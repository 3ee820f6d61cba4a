"""Writes operators on values whose axes may lie in any order.

ONNX has the channels first and TFLite has them last. So transposing or reshaping a value only notes
how its axes lie in a tensor, and an operator is written when something needs them another way. A
run of convolutions then needs none.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from trainer_export.checks.samples import Array
from trainer_export.tflite.dialects import Dialect
from trainer_export.tflite.file.program import Operator, Shape, Tensor, for_one_sample

#: Axes, from the outermost in memory to the innermost.
Order = tuple[int, ...]

_MOST_AXES = 4  # What every kernel takes.


class Unsupported(Exception):
    """The text completes "it needs ..."."""


@dataclass(frozen=True, eq=False)
class Value:
    """A tensor of the ONNX graph. A constant has the values for one sample."""

    shape: Shape
    order: Order
    #: In any shape of the same size. Or another value, which a reshape could not keep in place.
    holder: "Tensor | Value"

    @classmethod
    def of(cls, tensor: Tensor) -> Self:
        return cls(tensor.shape, in_turn(tensor.shape), tensor)

    @property
    def tensor(self) -> Tensor:
        return self.holder if isinstance(self.holder, Tensor) else self.holder.tensor

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.tensor.dtype

    @property
    def is_constant(self) -> bool:
        return self.tensor.data is not None

    @property
    def stored_shape(self) -> Shape:
        return picked(self.shape, self.order)

    @property
    def array(self) -> Array:
        values = self.holder.data if isinstance(self.holder, Tensor) else self.holder.array
        if values is None:
            raise Unsupported("a tensor that depends on the input where only a constant will do")
        return values.reshape(for_one_sample(self.stored_shape)).transpose(np.argsort(self.order))

    def transposed(self, axes: Sequence[int]) -> Self:
        order = tuple(list(axes).index(axis) for axis in self.order)
        return replace(self, shape=picked(self.shape, axes), order=order)

    def reshaped(self, shape: Shape) -> Self:
        if shape == self.shape:
            return self
        # NumPy knows when a reshape needs no copy. The memory is never touched.
        before = np.empty(_for_two_samples(self.stored_shape), np.int8)
        before = before.transpose(np.argsort(self.order))
        if math.prod(shape) == math.prod(self.shape):
            after = before.reshape(_for_two_samples(shape))
            if np.may_share_memory(before, after):
                return replace(self, shape=shape, order=_order_of(after))
        return type(self)(shape, in_turn(shape), self)

    def widened(self, rank: int) -> Self:
        """With the leading axes that broadcasting adds."""
        return self.reshaped((1,) * (rank - len(self.shape)) + self.shape)

    def innermost(self, axis: int) -> Order:
        """Its order, with that axis last."""
        return *(other for other in self.order if other != axis), axis


Operand = Value | Array | float


class Writer:
    def __init__(self, dialect: Dialect, inputs: Sequence[Tensor]) -> None:
        self.dialect, self._inputs = dialect, inputs
        self.operators: list[Operator] = []
        #: The layer that new operators belong to.
        self.layer = ""
        self.takes_batch = dialect.resizes_batch
        #: For each constant that has a name, the value that it stores, and in which order.
        self.arrangements: dict[Tensor, tuple[Shape, Order]] = {}
        self._made: dict[object, Tensor] = {}

    def op(
        self, kind: str, *inputs: Any, shape: Shape, dtype: Any = None, **options: Any
    ) -> Tensor:
        """Inputs other than tensors become int32 constants."""
        if kind in self.dialect.lacks:
            raise Unsupported(f"the operator {kind}, which {self.dialect.runtime} lacks")
        tensors = [x if x is None or isinstance(x, Tensor) else self._integers(x) for x in inputs]
        result = Tensor(shape, np.dtype(dtype or inputs[0].dtype))
        self.operators.append(Operator(kind, tensors, [result], options, self.layer))
        return result

    def along(self, kind: str, order: Order, shape: Shape, *inputs: Any, **options: Any) -> Value:
        """An operator whose result has the axes of `shape` in that order."""
        return Value(shape, order, self.op(kind, *inputs, shape=picked(shape, order), **options))

    def each(self, kind: str, *operands: Operand, dtype: Any = None, **options: Any) -> Value:
        """An operator on single values, which broadcasts. Numbers take the last value's type."""
        known = [x.dtype for x in operands if isinstance(x, Value)][-1]
        values = [x if isinstance(x, Value) else constant(x, known) for x in operands]
        values = [value.widened(max(len(v.shape) for v in values)) for value in values]
        shape = tuple(map(_longest, zip(*(value.shape for value in values), strict=True)))
        variables = [value for value in values if not value.is_constant] or values
        lead = max(variables, key=lambda value: abs(math.prod(value.shape)))
        values = [_without_repeats(value, lead) for value in values]
        shapes = _broadcast_shapes(values, lead, shape)
        tensors = [self.arranged(v, lead.order, s) for v, s in zip(values, shapes, strict=False)]
        result = self.op(kind, *tensors, shape=shapes[-1], dtype=dtype or known, **options)
        return Value(shape, lead.order, result)

    def cast(self, value: Value, dtype: Any) -> Value:
        if value.is_constant:
            return replace(constant(value.array, dtype), shape=value.shape)
        return value if value.dtype == dtype else self.each("CAST", value, dtype=dtype)

    def arranged(
        self, value: Value, order: Order | None = None, shape: Shape | None = None
    ) -> Tensor:
        """A tensor with the axes in that order, by default ONNX's, and perhaps another shape."""
        order = in_turn(value.shape) if order is None else order
        shape = picked(value.shape, order) if shape is None else shape
        if value.is_constant:
            if min(value.shape, default=0) >= 0:
                return self._stored(value, order, shape)
            value = self._for_each_sample(value)
        holder = value.holder
        tensor = holder if isinstance(holder, Tensor) else self.arranged(holder)
        axes = tuple(value.order.index(axis) for axis in order)
        return self._reshaped(self._transposed(tensor, value.stored_shape, axes), shape)

    def _stored(self, value: Value, order: Order, shape: Shape) -> Tensor:
        array = value.array.transpose(order).reshape(shape)
        name = value.tensor.name if isinstance(value.holder, Tensor) else ""
        key = name, array.dtype, shape, array.tobytes()
        if key not in self._made:
            self._made[key] = tensor = Tensor.constant(array, name)
            if name:
                axes = tuple(value.order.index(axis) for axis in order)
                self.arrangements[tensor] = value.stored_shape, axes
        return self._made[key]

    def _for_each_sample(self, value: Value) -> Value:
        """Adding zeros made from an input repeats a constant, with no tensor of unknown size."""
        first = self._inputs[0]
        size = [-1, *[1] * (len(first.shape) - 1)]
        corner = Value.of(self.op("SLICE", first, [0] * len(size), size, shape=tuple(size)))
        # Even NaN is not less than itself.
        corner = self.cast(corner, np.float32)
        zeros = self.cast(self.each("LESS", corner, corner, dtype=bool), np.float32)
        axis = int(np.argmin(value.shape))
        before, after = value.shape[:axis], value.shape[axis + 1 :]
        one = constant(value.array, np.float32).reshaped(
            (*for_one_sample(before), 1, -value.shape[axis], *after)
        )
        repeated = self.each("ADD", zeros.reshaped((-1, 1, *[1] * len(after))), one)
        return self.cast(repeated, value.dtype).reshaped(value.shape)

    def _transposed(self, tensor: Tensor, shape: Shape, axes: Order) -> Tensor:
        moved = [axis for axis in axes if shape[axis] != 1]
        if moved == sorted(moved):
            return tensor
        if len(shape) > _MOST_AXES:
            shape, axes = _with_fewest_axes(shape, moved)
        key = tensor, shape, axes
        if key not in self._made:
            source = self._reshaped(tensor, shape)
            self._made[key] = self.op("TRANSPOSE", source, axes, shape=picked(shape, axes))
        return self._made[key]

    def _reshaped(self, tensor: Tensor, shape: Shape) -> Tensor:
        if tensor.shape == shape:
            return tensor
        if (tensor, shape) not in self._made:
            is_free = self.dialect.resizes_batch and sum(length < 0 for length in shape) == 1
            lengths = [max(length, -1) for length in shape] if is_free else for_one_sample(shape)
            self._made[tensor, shape] = self.op("RESHAPE", tensor, lengths, shape=shape)
        return self._made[tensor, shape]

    def _integers(self, numbers: Any) -> Tensor:
        return self.arranged(constant(numbers, np.int32))


def constant(values: Any, dtype: Any = None) -> Value:
    return Value.of(Tensor.constant(np.asarray(values, dtype)))


def in_turn(shape: Shape) -> Order:
    return tuple(range(len(shape)))


def picked(items: Sequence[Any], order: Iterable[int]) -> tuple[Any, ...]:
    return tuple(items[index] for index in order)


def with_length(shape: Shape, axis: int, length: int) -> Shape:
    return *shape[:axis], length, *shape[axis + 1 :]


def _for_two_samples(shape: Shape) -> Shape:
    return tuple(-2 * length if length < 0 else length for length in shape)


def _order_of(array: Array) -> Order:
    """An axis of length 1 could lie anywhere, so it keeps its place."""
    long = [axis for axis, length in enumerate(array.shape) if length != 1]
    by_stride = iter(sorted(long, key=lambda axis: -array.strides[axis]))
    return tuple(next(by_stride) if axis in long else axis for axis in range(array.ndim))


def _longest(lengths: Sequence[int]) -> int:
    return min(lengths) if min(lengths) < 0 else max(lengths)


def _without_repeats(value: Value, lead: Value) -> Value:
    """A constant that is the same for each sample can be left to broadcasting."""
    for axis, length in enumerate(value.shape if value.is_constant else ()):
        if length == lead.shape[axis] < 0 and (value.array == value.array.take([0], axis)).all():
            shape = with_length(value.shape, axis, 1)
            value = replace(constant(value.array.take([0], axis)), shape=shape)
    return value


def _broadcast_shapes(values: Sequence[Value], lead: Value, result: Shape) -> list[Shape]:
    """For each operand, and then for the result. If it can, the lead's tensor keeps its shape."""
    shapes = [picked(shape, lead.order) for shape in (*(v.shape for v in values), result)]
    whole, own = shapes[-1], lead.tensor.shape
    ends = [shape[_leading_ones(shape) :] for shape in shapes]
    if lead.shape == result and 0 < len(own) <= _MOST_AXES:
        pairs = zip(shapes, ends, strict=True)
        if all(shape == whole or end in ((), own[-1:]) for shape, end in pairs):
            return [own if s == whole else end for s, end in zip(shapes, ends, strict=True)]
    if len(whole) > _MOST_AXES:
        return [picked(s, (i for i, length in enumerate(whole) if length != 1)) for s in shapes]
    return shapes


def _leading_ones(shape: Shape) -> int:
    return next((axis for axis, length in enumerate(shape) if length != 1), len(shape))


def _with_fewest_axes(shape: Shape, moved: Sequence[int]) -> tuple[Shape, Order]:
    """The same transposition, with neighbours that stay together as one axis."""
    places, runs = sorted(moved), [[moved[0]]]
    for axis in moved[1:]:
        if places.index(axis) == places.index(runs[-1][-1]) + 1:
            runs[-1].append(axis)
        else:
            runs.append([axis])
    lengths = tuple(math.prod(picked(shape, run)) for run in sorted(runs))
    return lengths, tuple(map(sorted(runs).index, runs))
