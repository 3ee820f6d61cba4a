"""Operators on single values. Whole numbers and truth values are floats in our layers."""

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
from onnx import helper

from trainer_export.importer.draft.steps import Unsupported
from trainer_export.importer.draft.values import Operand, Value
from trainer_export.importer.rules.target import Rule, Target, reshaped

_LAYERS = {
    **{kind: kind.lower() for kind in ("Abs", "Cos", "Erf", "Exp", "Floor", "Log", "Sin", "Sqrt")},
    "Neg": "negative",
    "Tan": "tan",
}
_ACTIVATIONS = {
    **{kind: kind.lower() for kind in ("Mish", "Relu", "Sigmoid", "Softplus", "Tanh")},
    "HardSwish": "hard_swish",
}
_RELATIONS = {
    **{kind: kind.lower() for kind in ("Equal", "Greater", "Less")},
    "GreaterOrEqual": "greater_equal",
    "LessOrEqual": "less_equal",
    "Xor": "not_equal",
}
#: Layers whose inputs may change places, with the number that changes nothing.
_SYMMETRIC = {
    **dict.fromkeys(("Add", "Sum"), ("add", 0)),
    **dict.fromkeys(("Mul", "And"), ("multiply", 1)),
    **dict.fromkeys(("Max", "Or"), ("maximum", -math.inf)),
    "Min": ("minimum", math.inf),
}
_SELU = {"alpha": 1.6732632, "gamma": 1.050701}


def _activation(call: Target, name: str, x: Any = None) -> Value:
    return call.each("activation", call.x if x is None else x, activation=name)


def _symmetric(call: Target) -> Any:
    type, neutral = _SYMMETRIC[call.kind]

    def joined(first: Any, second: Any) -> Operand:
        shape = np.broadcast_shapes(first.shape, second.shape)
        if not isinstance(second, Value) and (second == neutral).all():
            return Value(first.step, np.broadcast_to(first.cells, shape))
        return call.each(type, first, second)

    return reduce(joined, sorted(call.inputs, key=lambda x: (not isinstance(x, Value), -x.size)))


def _subtract(call: Target) -> Any:
    first, second = call.inputs
    if isinstance(second, Value):
        return call.each("subtract", first, second)
    return call.onnx("Add", first, -second.astype(np.float32))


def _divide(call: Target) -> Any:
    first, second = call.inputs
    if any(isinstance(x, np.ndarray) and x.dtype.kind in "iu" for x in call.inputs):
        return _truncated(call, call.each("divide", first, second))
    if isinstance(second, Value) or not second.all():
        return call.each("divide", first, second)
    return call.onnx("Mul", first, 1 / second)


def _truncated(call: Target, x: Value) -> Value:
    if x.step.type in ("compare", "floor", "input"):  # An input that is cast is meant as ids.
        return x
    size = call.each("floor", call.each("abs", x))
    is_positive = call.each("compare", x, 0, relation="greater")
    return call.each("where", size, is_positive, call.each("negative", size))


def _cast(call: Target) -> Value:
    kind = helper.tensor_dtype_to_np_dtype(call.attributes["to"]).kind
    if kind == "b" and call.x.step.type != "compare":
        return call.each("compare", call.x, 0, relation="not_equal")
    result: Value = _truncated(call, call.x) if kind in "iu" else call.x
    return result


def _modulo(call: Target) -> Any:
    quotient = call.each("divide", *call.inputs)
    times = (
        _truncated(call, quotient) if call.attributes.get("fmod") else call.onnx("Floor", quotient)
    )
    return call.onnx("Sub", call.x, call.onnx("Mul", times, call.inputs[1]))


def _round(call: Target) -> Any:
    """A half goes to the even number."""
    below = call.onnx("Floor", call.x)
    rest = call.onnx("Sub", call.x, below)
    odd_tie = call.onnx("Mul", call.onnx("Equal", rest, 0.5), call.onnx("Mod", below, 2.0))
    return call.onnx("Sum", below, call.onnx("Greater", rest, 0.5), odd_tie)


def _power(call: Target) -> Value:
    exponents = np.unique(call.constant(1))
    if len(exponents) != 1:
        raise Unsupported("more than one exponent")
    return call.each("pow", call.x, exponent=float(exponents[0]))


def _clip(call: Target) -> Any:
    x = call.x
    for kind, name, index in (("Max", "min", 1), ("Min", "max", 2)):
        limit = call.attributes.get(name, call.optional(index))
        x = x if limit is None else call.onnx(kind, x, limit)
    return x


def _hard_sigmoid(call: Target) -> Any:
    slope, offset = call.attributes.get("alpha", 0.2), call.attributes.get("beta", 0.5)
    return call.onnx("Clip", call.onnx("Add", call.onnx("Mul", call.x, slope), offset), 0.0, 1.0)


def _two_sided(call: Target, below: Callable[[Any], Any], slope: Any) -> Any:
    negative = call.onnx("Mul", below(call.onnx("Min", call.x, 0.0)), slope)
    return call.onnx("Add", _activation(call, "relu"), negative)


def _elu(call: Target, alpha: float = 1) -> Any:
    return _two_sided(call, partial(_activation, call, "elu"), call.attributes.get("alpha", alpha))


def _selu(call: Target) -> Any:
    return call.onnx(
        "Mul", _elu(call, _SELU["alpha"]), call.attributes.get("gamma", _SELU["gamma"])
    )


def _gelu(call: Target) -> Value:
    return _activation(
        call, "tanh_gelu" if call.attributes.get("approximate") == "tanh" else "gelu"
    )


def _where(call: Target) -> Any:
    condition, chosen, other = call.inputs
    if not isinstance(condition, Value) and (condition.all() or not condition.any()):
        shape = np.broadcast_shapes(*(x.shape for x in call.inputs))
        return call.onnx("Expand", chosen if condition.all() else other, np.array(shape, np.int64))
    if other.size > chosen.size and not isinstance(condition, Value):
        return call.each("where", other, ~condition, chosen)
    return call.each("where", chosen, condition, other)


def _local_response(call: Target) -> Any:
    size, settings = call.attributes["size"], call.attributes
    squares = reshaped(call.onnx("Mul", call.x, call.x), (1, 1, call.x.shape[1], -1))
    window: dict[str, Any] = {"kernel_shape": [size, 1], "pads": [(size - 1) // 2, 0, size // 2, 0]}
    means = call.onnx("AveragePool", squares, count_include_pad=1, **window)
    scaled = call.onnx("Mul", reshaped(means, call.x.shape), settings.get("alpha", 1e-4))
    below = call.onnx("Add", scaled, settings.get("bias", 1.0))
    return call.onnx("Mul", call.x, call.onnx("Pow", below, -settings.get("beta", 0.75)))


RULES: dict[str, Rule] = {
    **dict.fromkeys(_LAYERS, lambda call: call.each(_LAYERS[call.kind], call.x)),
    **dict.fromkeys(_ACTIVATIONS, lambda call: _activation(call, _ACTIVATIONS[call.kind])),
    **dict.fromkeys(
        _RELATIONS, lambda call: call.each("compare", *call.inputs, relation=_RELATIONS[call.kind])
    ),
    **dict.fromkeys(_SYMMETRIC, _symmetric),
    "Cast": _cast,
    "CastLike": lambda call: call.x,
    "Ceil": lambda call: call.onnx("Neg", call.onnx("Floor", call.onnx("Neg", call.x))),
    "Clip": _clip,
    "Div": _divide,
    "Elu": _elu,
    "Gelu": _gelu,
    "HardSigmoid": _hard_sigmoid,
    "IsNaN": lambda call: call.each("compare", call.x, call.x, relation="not_equal"),
    "LeakyRelu": lambda call: _two_sided(call, lambda x: x, call.attributes.get("alpha", 0.01)),
    "LRN": _local_response,
    "Mod": _modulo,
    "Not": lambda call: call.each("compare", call.x, 0, relation="equal"),
    "Pow": _power,
    "PRelu": lambda call: _two_sided(call, lambda x: x, call.inputs[1]),
    "Reciprocal": lambda call: call.each("pow", call.x, exponent=-1),
    "Round": _round,
    "Selu": _selu,
    "Sub": _subtract,
    "Where": _where,
}
