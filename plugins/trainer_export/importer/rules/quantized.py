"""A quantized tensor is the values that it stands for, without their rounding."""

import math
from collections.abc import Set
from typing import Any

import numpy as np

from trainer_export.importer.draft.steps import Step
from trainer_export.importer.draft.values import Value
from trainer_export.importer.rules.target import Rule, Target

_RELU6, _STEPS = 6, 255
#: Their results lie between the extremes of their inputs, and zero.
_WITHIN_INPUTS = {
    *("concat", "flatten", "gather", "pad", "permute", "pooling2d", "reduce_max", "reduce_mean"),
    *("reshape", "slice", "upsample2d"),
}
_BOUNDED = {"hard_sigmoid", "relu6", "sigmoid", "softmax", "tanh"}


def limited(call: Target, x: Any, low: float, high: float) -> Any:
    """A quantizer drops a ReLU or a clip whose work the limits do. Other limits are only habits."""
    if not isinstance(x, Value):
        return x
    if call.imitates == "steps":
        step = (high - low) / _STEPS
        x = call.onnx("Floor", call.onnx("Add", call.onnx("Div", x, step), 0.5))
        x = call.onnx("Mul", x, step)
    if call.imitates != "nothing":
        return call.onnx("Clip", x, low, high)
    if low == 0 and abs(high - _RELU6) < high / _STEPS and not _comes_from(x.step, _BOUNDED):
        return call.each("activation", x, activation="relu6")
    if any(map(_is_round, (high, high - low))) and not _comes_from(x.step, {*_BOUNDED, "minimum"}):
        return call.onnx("Clip", x, low, high)
    if low == 0 and not _comes_from(x.step, {*_BOUNDED, "minimum", "relu"} - {"tanh"}):
        return call.each("activation", x, activation="relu")
    return x


def _is_round(number: float) -> bool:
    """As one that a person has chosen is, and hardly one that was measured."""
    return number > 0 and math.isclose(number, round(number, 2), rel_tol=1e-6)


def _comes_from(step: Step, kinds: Set[str]) -> bool:
    """Whether its values are those of such layers or activations, or of the inputs."""
    waiting = {step}
    while waiting:
        step = waiting.pop()
        if step.type in _WITHIN_INPUTS:
            waiting.update(step.inputs[:1] if step.type == "gather" else step.inputs)
        elif step.inputs and step.keys.get("activation", step.type) not in kinds:
            return False
    return True


def _quantized(call: Target, x: Any, first: int) -> Any:
    """The scale is the input `first`, and the zero point the next."""
    scale, zero = call.constant(first), call.constant(first + 1, np.uint8(0))
    if scale.size > 1 or zero.dtype.kind not in "iu":
        return x
    ends = np.iinfo(zero.dtype)
    return limited(call, x, *((end - zero.item()) * scale.item() for end in (ends.min, ends.max)))


def _weight(call: Target, first: int, axis: int) -> Any:
    return call.onnx("DequantizeLinear", *call.inputs[first : first + 3], axis=axis)


def _convolution(call: Target) -> Any:
    scales = call.constant(1) * call.constant(4)
    bias = None if call.optional(8) is None else (call.constant(8) * scales).astype(np.float32)
    result = call.onnx("Conv", call.x, _weight(call, 3, 0), bias, **call.attributes)
    return _quantized(call, result, 6)


def _of_integers(call: Target) -> Any:
    """After `DynamicQuantizeLinear`. The scale follows as a product, which joins the weights."""
    weight, zero = call.constant(1).astype(np.float32), call.constant(3, 0).astype(np.float32)
    zero = zero.reshape(-1, *[1] * (weight.ndim - 1)) if call.kind == "ConvInteger" else zero
    return call.onnx(call.kind.removesuffix("Integer"), call.x, weight - zero, **call.attributes)


RULES: dict[str, Rule] = {
    **dict.fromkeys(("ConvInteger", "MatMulInteger"), _of_integers),
    "DequantizeLinear": lambda call: call.x,
    "DynamicQuantizeLinear": lambda call: [call.x, np.ones((), np.float32), np.zeros((), np.uint8)],
    "QLinearConv": _convolution,
    "QLinearMatMul": lambda call: _quantized(
        call, call.onnx("MatMul", call.x, _weight(call, 3, 1)), 6
    ),
    "QuantizeLinear": lambda call: _quantized(call, call.x, 1),
}
