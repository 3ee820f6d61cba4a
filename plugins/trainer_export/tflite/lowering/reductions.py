"""Operators over whole axes: sums, softmax and the normalizations."""

import math
from collections.abc import Collection

import numpy as np

from trainer_export.tflite.lowering.rules import Call, Rule
from trainer_export.tflite.lowering.values import Unsupported, Value, Writer, in_turn, picked

_KINDS = {
    "ReduceMean": "MEAN",
    "ReduceSum": "SUM",
    "ReduceMax": "REDUCE_MAX",
    "ReduceMin": "REDUCE_MIN",
    "ReduceProd": "REDUCE_PROD",
}


def _reduced(w: Writer, kind: str, x: Value, axes: Collection[int]) -> Value:
    """The axes stay, with a length of 1."""
    shape = tuple(1 if axis in axes else length for axis, length in enumerate(x.shape))
    if shape == x.shape:
        return x
    kept = [axis for axis in x.order if len(shape) <= 4 or x.shape[axis] != 1]
    tensor = w.arranged(x, x.order, picked(x.shape, kept))
    places = [place for place, axis in enumerate(kept) if axis in axes]
    result = w.op(kind, tensor, places, shape=picked(shape, kept), keepDims=True)
    return Value(shape, x.order, result)


def _axes(call: Call) -> list[int]:
    every = () if call.attributes.get("noop_with_empty_axes") else in_turn(call.x.shape)
    return [axis % len(call.x.shape) for axis in call.setting(1) or every]


def _reduce(w: Writer, call: Call) -> Value:
    result = _reduced(w, _KINDS[call.operator], w.cast(call.x, np.float32), _axes(call))
    return w.cast(result, call.dtype).reshaped(call.shape)


def _length(w: Writer, call: Call) -> Value:
    squares = _reduced(w, "SUM", w.each("MUL", call.x, call.x), _axes(call))
    return w.each("SQRT", squares).reshaped(call.shape)


def _global_pool(w: Writer, call: Call) -> Value:
    kind = "MEAN" if call.operator == "GlobalAveragePool" else "REDUCE_MAX"
    return _reduced(w, kind, call.x, in_turn(call.shape)[2:])


def _index_of_largest(w: Writer, call: Call) -> Value:
    if call.attributes.get("select_last_index"):
        raise Unsupported("ArgMax with select_last_index")
    shape = call.x.shape[: call.axis(0)] + call.x.shape[call.axis(0) + 1 :]
    operands = w.arranged(w.cast(call.x, np.float32)), call.axis(0)
    int64 = 4  # The schema's number for that type.
    found = w.op("ARG_MAX", *operands, shape=shape, dtype=np.int64, outputType=int64)
    return Value.of(found).reshaped(call.shape)


def _softmax(w: Writer, call: Call) -> Value:
    x, axis = call.x, call.axis(-1)
    order = x.innermost(axis)
    shape = picked(x.shape, order)
    if len(shape) > 4 or call.operator == "LogSoftmax":
        shape = math.prod(shape[:-1]), shape[-1]
    rows = w.arranged(x, order, shape)
    if call.operator == "LogSoftmax":
        return Value(x.shape, order, w.op("LOG_SOFTMAX", rows, shape=shape))
    return Value(x.shape, order, w.op("SOFTMAX", rows, shape=shape, beta=1.0))


def _standardized(w: Writer, call: Call, first_axis: int) -> Value:
    axes = in_turn(call.shape)[first_axis:]
    centred = w.each("SUB", call.x, _reduced(w, "MEAN", call.x, axes))
    variance = _reduced(w, "MEAN", w.each("MUL", centred, centred), axes)
    variance = w.each("ADD", variance, call.attributes.get("epsilon", 1e-5))
    return w.each("MUL", centred, w.each("RSQRT", variance))


def _layer_norm(w: Writer, call: Call) -> Value:
    scaled = w.each("MUL", _standardized(w, call, call.axis(-1)), call.inputs[1])
    return w.each("ADD", scaled, shift) if (shift := call.optional(2)) else scaled


def _per_channel(call: Call) -> list[Value]:
    shape = (call.shape[1], *[1] * (len(call.shape) - 2))
    return [value.reshaped(shape) for value in call.inputs[1:]]


def _instance_norm(w: Writer, call: Call) -> Value:
    scale, shift = _per_channel(call)
    return w.each("ADD", w.each("MUL", _standardized(w, call, 2), scale), shift)


def _batch_norm(w: Writer, call: Call) -> Value:
    scale, shift, mean, variance = (value.array.astype(float) for value in _per_channel(call))
    factor = scale / np.sqrt(variance + call.attributes.get("epsilon", 1e-5))
    return w.each("ADD", w.each("MUL", call.x, factor), shift - mean * factor)


RULES: dict[str, Rule] = {
    **dict.fromkeys(_KINDS, _reduce),
    **dict.fromkeys(("GlobalAveragePool", "GlobalMaxPool"), _global_pool),
    **dict.fromkeys(("Softmax", "LogSoftmax"), _softmax),
    "ArgMax": _index_of_largest,
    "BatchNormalization": _batch_norm,
    "InstanceNormalization": _instance_norm,
    "LayerNormalization": _layer_norm,
    "ReduceL2": _length,
}
