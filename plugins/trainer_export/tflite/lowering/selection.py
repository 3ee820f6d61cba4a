"""Operators that move values, and compute none."""

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from trainer_export.tflite.file.program import Shape, for_one_sample
from trainer_export.tflite.lowering.rules import Call, Rule
from trainer_export.tflite.lowering.values import (
    Unsupported,
    Value,
    Writer,
    constant,
    in_turn,
    picked,
    with_length,
)

#: For each axis, the cells to add before and after it. Negative ones are cut off.
Margins = Sequence[Sequence[int]]


def _around(x: Value, axis: int) -> tuple[Value, int]:
    """The same value with the four axes at most that every kernel takes, and where `axis` is."""
    if len(x.shape) <= 4:
        return x, axis
    return x.reshaped((math.prod(x.shape[:axis]), x.shape[axis], math.prod(x.shape[axis + 1 :]))), 1


def taken(w: Writer, x: Value, axis: int, indices: Sequence[int]) -> Value:
    if x.shape[axis] < 0:
        raise Unsupported("a part of the batch")
    if list(indices) == list(range(x.shape[axis])):
        return x
    result = with_length(x.shape, axis, len(indices))
    if x.is_constant:
        return Value(result, in_turn(result), constant(x.array.take(indices, axis)).tensor)
    x, axis = _around(x, axis)
    shape, place = with_length(x.shape, axis, len(indices)), x.order.index(axis)
    tensor = w.arranged(x, x.order)
    if any(after != before + 1 for before, after in pairwise(indices)):
        return w.along("GATHER", x.order, shape, tensor, indices, axis=place).reshaped(result)
    start = with_length((0,) * len(shape), place, indices[0])
    size = [max(length, -1) for length in picked(shape, x.order)]
    return w.along("SLICE", x.order, shape, tensor, start, size).reshaped(result)


def parts(w: Writer, x: Value, axis: int, lengths: Sequence[int]) -> list[Value]:
    return [taken(w, x, axis, range(*ends)) for ends in pairwise(accumulate(lengths, initial=0))]


def joined(w: Writer, values: Sequence[Value], axis: int) -> Value:
    values = [value for value in values if value.shape[axis]]
    if len(values) == 1:
        return values[0]
    result = with_length(values[0].shape, axis, sum(value.shape[axis] for value in values))
    values, axis = [_around(value, axis)[0] for value in values], _around(values[0], axis)[1]
    order = max(values, key=lambda value: (not value.is_constant, value.shape[axis])).order
    shape = with_length(values[0].shape, axis, sum(value.shape[axis] for value in values))
    tensors = [w.arranged(value, order) for value in values]
    whole = w.along("CONCATENATION", order, shape, *tensors, axis=order.index(axis))
    return whole.reshaped(result)


def padded(w: Writer, x: Value, margins: Margins, filler: float = 0) -> Value:
    for axis, (before, after) in enumerate(margins):
        if min(before, after) < 0:
            x = taken(w, x, axis, range(max(-before, 0), x.shape[axis] + min(after, 0)))
    added = np.maximum(margins, 0)
    if not added.any():
        return x
    shape = tuple(int(length + sum(cells)) for length, cells in zip(x.shape, added, strict=True))
    operands = w.arranged(x, x.order), added[list(x.order)]
    if filler == 0:
        return w.along("PAD", x.order, shape, *operands)
    return w.along("PADV2", x.order, shape, *operands, w.arranged(constant(filler, x.dtype)))


def _pad(w: Writer, call: Call) -> Value:
    x, mode = call.x, call.attributes.get("mode", "constant")
    margins = np.zeros((len(x.shape), 2), int)
    margins[call.setting(3, slice(None))] = np.reshape(call.setting(1), (2, -1)).T
    if mode == "constant":
        return padded(w, x, margins.tolist(), np.array(call.setting(2, 0)).item())
    for axis in np.flatnonzero(margins.any(axis=1)).tolist():
        x = taken(w, x, axis, np.pad(np.arange(x.shape[axis]), margins[axis], mode).tolist())
    return x


def _slice(w: Writer, call: Call) -> Value:
    x, starts, ends = call.x, call.setting(1), call.setting(2)
    axes, steps = call.setting(3, range(len(starts))), call.setting(4, [1] * len(starts))
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        axis %= len(x.shape)
        if not x.shape[axis] == call.shape[axis] < 0:
            x = taken(w, x, axis, range(x.shape[axis])[start:end:step])
    return x


def _split(w: Writer, call: Call) -> list[Value]:
    return parts(w, call.x, call.axis(0), [shape[call.axis(0)] for shape in call.shapes])


def _looked_up(w: Writer, x: Value, indices: Value, axis: int, shape: Shape) -> Value:
    if indices.is_constant and min(indices.shape, default=0) >= 0:
        return taken(w, x, axis, (indices.array.ravel() % x.shape[axis]).tolist()).reshaped(shape)
    x, axis = _around(x, axis)
    flat = w.arranged(indices.reshaped((math.prod(indices.shape),)))
    rows = with_length(x.shape, axis, flat.shape[0])
    return Value.of(w.op("GATHER", w.arranged(x), flat, shape=rows, axis=axis)).reshaped(shape)


def _gather_nd(w: Writer, call: Call) -> Value:
    x, indices = call.inputs
    if call.attributes.get("batch_dims"):
        raise Unsupported("GatherND with batch_dims")
    depth = indices.shape[-1]
    first, *others = parts(w, indices, len(indices.shape) - 1, [1] * depth)
    for length, index in zip(x.shape[1:], others, strict=False):
        first = w.each("ADD", w.each("MUL", first, length), index)
    rows = x.reshaped((math.prod(x.shape[:depth]), *x.shape[depth:]))
    return _looked_up(w, rows, first, 0, call.shape)


def _flat_indices(w: Writer, call: Call) -> Value:
    """Where `torch.gather` would read, in the flattened tensor of one sample."""
    w.takes_batch = False
    (x, indices, *_), axis = call.inputs, call.axis(0)
    cells = np.indices(for_one_sample(indices.shape))
    cells[axis] = 0
    offsets = np.ravel_multi_index(tuple(cells), for_one_sample(x.shape))
    step = abs(math.prod(x.shape[axis + 1 :]))
    return w.each("ADD", w.each("MUL", w.cast(indices, np.int32), step), offsets)


def _gather_elements(w: Writer, call: Call) -> Value:
    flat = call.x.reshaped((math.prod(call.x.shape),))
    return _looked_up(w, flat, _flat_indices(w, call), 0, call.shape)


def _scatter_elements(w: Writer, call: Call) -> Value:
    if call.attributes.get("reduction") != "add":
        raise Unsupported("a scatter that does not add")
    x, indices, news = call.inputs
    count, size = math.prod(indices.shape), math.prod(x.shape)
    places = w.arranged(_flat_indices(w, call), shape=(count, 1))
    operands = places, w.arranged(news, shape=(count,)), [abs(size)]
    sums = Value.of(w.op("SCATTER_ND", *operands, shape=(size,), dtype=x.dtype)).reshaped(x.shape)
    return sums if x.is_constant and not x.array.any() else w.each("ADD", sums, x)


def _tile(w: Writer, call: Call) -> Value:
    x = call.x.widened(len(call.shape))
    for axis, length in enumerate(call.shape):
        if length != x.shape[axis]:
            x = taken(w, x, axis, [index % x.shape[axis] for index in range(abs(length))])
    return x.reshaped(call.shape)


def _transpose(w: Writer, call: Call) -> Value:
    return call.x.transposed(call.attributes.get("perm", in_turn(call.x.shape)[::-1]))


def _triangle(w: Writer, call: Call) -> Value:
    keep = np.triu if call.attributes.get("upper", 1) else np.tril
    mask = constant(keep(np.ones(call.shape[-2:], bool), call.setting(1, 0)))
    return w.each("SELECT_V2", mask, call.x, 0)


RULES: dict[str, Rule] = {
    **dict.fromkeys(
        ("Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze"),
        lambda w, call: call.x.reshaped(call.shape),
    ),
    "Concat": lambda w, call: joined(w, call.inputs, call.axis(0)),
    "Expand": _tile,
    "Gather": lambda w, call: _looked_up(w, call.x, call.inputs[1], call.axis(0), call.shape),
    "GatherElements": _gather_elements,
    "GatherND": _gather_nd,
    "Pad": _pad,
    "ScatterElements": _scatter_elements,
    "Slice": _slice,
    "Split": _split,
    "Tile": _tile,
    "Transpose": _transpose,
    "Trilu": _triangle,
}
