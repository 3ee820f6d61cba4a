"""Operators over whole axes: sums, softmax and the normalizations."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from trainer_export.importer.draft.frames import Frame
from trainer_export.importer.draft.steps import Unsupported, short
from trainer_export.importer.draft.values import Value
from trainer_export.importer.rules.target import Rule, Target, reshaped

_LAYERS = {"ReduceMax": "reduce_max", "ReduceMean": "reduce_mean", "ReduceSum": "reduce_sum"}
_GLOBAL = {"GlobalAveragePool": "reduce_mean", "GlobalMaxPool": "reduce_max"}
#: From this opset on, a softmax runs along one axis, and not all from that one.
_SOFTMAX_OF_ONE_AXIS = 13


def _reduced(call: Target, type: str, x: Value, axes: Sequence[int]) -> Value:
    for axis in (axis for axis in axes if x.shape[axis] > 1):
        frame = Frame.of(call.draft, x, axis)
        x = frame.add(type, x, axis=frame.own_axis)
    return x


def _reduce(call: Target, type: str = "", x: Value | None = None) -> Any:
    every = () if call.attributes.get("noop_with_empty_axes") else range(call.x.ndim)
    axes = sorted({axis % call.x.ndim for axis in call.setting("axes", 1, []) or every})
    result = _reduced(call, type or _LAYERS[call.kind], x or call.x, axes)
    keeps = call.attributes.get("keepdims", 1)
    return result if keeps else Value(result.step, result.cells.squeeze(tuple(axes)))


def _smallest(call: Target) -> Any:
    return call.onnx("Neg", _reduce(call, "reduce_max", call.onnx("Neg", call.x)))


def _length(call: Target) -> Any:
    return call.onnx("Sqrt", _reduce(call, "reduce_sum", call.onnx("Mul", call.x, call.x)))


def _merged_from(x: Value, axis: int) -> Any:
    return reshaped(x, (*x.shape[:axis], -1))


def _softmax(call: Target) -> Any:
    is_old = call.opset < _SOFTMAX_OF_ONE_AXIS
    axis = call.axis(1 if is_old else -1)
    x = _merged_from(call.x, axis) if is_old else call.x
    if call.kind == "LogSoftmax":  # The logarithm of a softmax would reach infinity.
        x = call.onnx("Sub", x, _reduced(call, "reduce_max", x, [axis]))
        total = _reduced(call, "reduce_sum", call.onnx("Exp", x), [axis])
        return reshaped(call.onnx("Sub", x, call.onnx("Log", total)), call.x.shape)
    frame = Frame.of(call.draft, x, axis, [3])
    return reshaped(frame.add("activation", x, activation="softmax"), call.x.shape)


def _normalized(call: Target, type: str, x: Value, axis: int, **keys: Any) -> Any:
    length = x.shape[axis]
    names = ("weight", "bias", "running_mean", "running_var")[: max(2, len(call.inputs) - 1)]
    weights = {
        name: np.broadcast_to(call.constant(index, 0).ravel(), length)
        for index, name in enumerate(names, start=1)
    }
    frame = Frame.of(call.draft, x, axis, (3, 2, 1) if axis == x.ndim - 1 else (1, 3, 2))
    keys = {"axis": frame.own_axis, "epsilon": short(call.attributes.get("epsilon", 1e-5)), **keys}
    return reshaped(frame.add(type, x, weights=weights, **keys), call.x.shape)


def _layer_norm(call: Target) -> Any:
    x = _merged_from(call.x, call.axis(-1))
    return [_normalized(call, "layer_normalization", x, x.ndim - 1)]


def _batch_norm(call: Target) -> Any:
    if call.attributes.get("training_mode"):
        raise Unsupported("training_mode")
    return [_normalized(call, "batch_normalization", call.x, 1)]


def _instance_norm(call: Target) -> Any:
    if call.x.shape[0] != 1:
        raise Unsupported("more than one image for a sample")
    return _normalized(call, "group_normalization", call.x, 1, groups=call.x.shape[1])


RULES: dict[str, Rule] = {
    **dict.fromkeys(_LAYERS, _reduce),
    **dict.fromkeys(
        _GLOBAL, lambda call: _reduced(call, _GLOBAL[call.kind], call.x, range(2, call.x.ndim))
    ),
    **dict.fromkeys(("LogSoftmax", "Softmax"), _softmax),
    "BatchNormalization": _batch_norm,
    "InstanceNormalization": _instance_norm,
    "LayerNormalization": _layer_norm,
    "ReduceL2": _length,
    "ReduceMin": _smallest,
}
