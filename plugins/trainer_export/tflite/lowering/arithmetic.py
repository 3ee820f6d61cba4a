"""Operators on single values."""

import math
from functools import reduce

import numpy as np

from trainer_export.rounding.grids import LOWEST
from trainer_export.tflite.file.program import Grid
from trainer_export.tflite.lowering.rules import Call, Rule
from trainer_export.tflite.lowering.values import Unsupported, Value, Writer

_ALIKE = {
    **{name: name.upper() for name in ("Add", "Sub", "Mul", "Neg", "Abs", "Sqrt", "Exp", "Log")},
    **{name: name.upper() for name in ("Sin", "Cos", "Tanh", "Relu", "Floor", "Round")},
    **{name: name.upper() for name in ("Equal", "Less", "Greater")},
    **{name: f"LOGICAL_{name.upper()}" for name in ("And", "Or", "Not")},
    "LessOrEqual": "LESS_EQUAL",
    "GreaterOrEqual": "GREATER_EQUAL",
    "Sigmoid": "LOGISTIC",
    "Where": "SELECT_V2",
}
_FOLDS = {"Max": "MAXIMUM", "Min": "MINIMUM", "Sum": "ADD"}
#: Formula 7.1.26 of Abramowitz and Stegun, which is within 1.5e-7.
_ERF_RATE = 0.3275911
_ERF_TERMS = (1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592)


def _alike(w: Writer, call: Call) -> Value:
    return w.each(_ALIKE[call.operator], *call.inputs, dtype=call.dtype)


def _fold(w: Writer, call: Call) -> Value:
    return reduce(lambda a, b: w.each(_FOLDS[call.operator], a, b), call.inputs)


def _divide(w: Writer, call: Call) -> Value:
    above, below = call.inputs
    if call.dtype.kind != "f":
        return _whole_quotient(w, above, below)
    if below.is_constant and min(below.shape, default=0) >= 0 and (abs(below.array) > 1e-30).all():
        return w.each("MUL", above, 1 / below.array)  # Only products are quantized.
    return w.each("DIV", above, below)


def _whole_quotient(w: Writer, above: Value, below: Value) -> Value:
    """Neither runtime divides int64. A second round in floats mends what the first one missed."""

    def estimate(rest: Value) -> Value:
        floats = (w.cast(x, np.float32) for x in (rest, below))
        return w.cast(w.each("ROUND", w.each("DIV", *floats)), above.dtype)

    multiple = w.each("SUB", above, _remainder(w, above, below))
    first = estimate(multiple)
    return w.each("ADD", first, estimate(w.each("SUB", multiple, w.each("MUL", first, below))))


def _remainder(w: Writer, above: Value, below: Value) -> Value:
    """With the sign of `above`, as in C."""
    negative = w.each(
        "LESS", w.each("MUL", w.cast(above, np.float32), w.cast(below, np.float32)), 0.0, dtype=bool
    )
    sign = w.cast(w.each("SUB", 1.0, w.each("MUL", w.cast(negative, np.float32), 2.0)), above.dtype)
    return w.each("MUL", w.each("FLOOR_MOD", w.each("MUL", above, sign), below), sign)


def _modulo(w: Writer, call: Call) -> Value:
    if call.attributes.get("fmod"):
        return _remainder(w, *call.inputs)
    return w.each("FLOOR_MOD", *call.inputs)


def _power(w: Writer, call: Call) -> Value:
    x, exponent = call.inputs
    if exponent.is_constant and exponent.array.tolist() == 2:
        return w.each("MUL", x, x)
    return w.each("POW", x, w.cast(exponent, x.dtype))


def _clip(w: Writer, call: Call) -> Value:
    x, limits = call.x, [call.optional(1), call.optional(2)]
    if [limit.array.tolist() for limit in limits if limit and limit.is_constant] == [0, 6]:
        return w.each("RELU6", x)
    for kind, limit in zip(("MAXIMUM", "MINIMUM"), limits, strict=True):
        x = w.each(kind, x, limit) if limit else x
    return x


def _hard_sigmoid(w: Writer, call: Call) -> Value:
    slope, offset = call.attributes.get("alpha", 0.2), call.attributes.get("beta", 0.5)
    x = call.x if math.isclose(slope, 1 / 6, rel_tol=1e-6) else w.each("MUL", call.x, 6 * slope)
    return w.each("MUL", w.each("RELU6", w.each("ADD", x, 6 * offset)), 1 / 6)


def _hard_swish(w: Writer, call: Call) -> Value:
    if "HARD_SWISH" not in w.dialect.lacks:
        return w.each("HARD_SWISH", call.x)
    return w.each("MUL", w.each("MUL", call.x, w.each("RELU6", w.each("ADD", call.x, 3.0))), 1 / 6)


def _leaky_relu(w: Writer, call: Call) -> Value:
    return w.each("LEAKY_RELU", call.x, alpha=call.attributes.get("alpha", 0.01))


def _prelu(w: Writer, call: Call) -> Value:
    below = w.each("MUL", w.each("MINIMUM", call.x, 0.0), call.inputs[1])
    return w.each("ADD", w.each("RELU", call.x), below)


def _elu(w: Writer, x: Value, alpha: float) -> Value:
    if alpha == 1:
        return w.each("ELU", x)
    below = w.each("MUL", w.each("ELU", w.each("MINIMUM", x, 0.0)), alpha)
    return w.each("ADD", w.each("RELU", x), below)


def _selu(w: Writer, call: Call) -> Value:
    alpha, gamma = call.attributes.get("alpha", 1.6732632), call.attributes.get("gamma", 1.050701)
    return w.each("MUL", _elu(w, call.x, alpha), gamma)


def _softplus(w: Writer, call: Call) -> Value:
    small = w.each("EXP", w.each("NEG", w.each("ABS", call.x)))
    return w.each("ADD", w.each("RELU", call.x), w.each("LOG", w.each("ADD", small, 1.0)))


def _erf(w: Writer, call: Call) -> Value:
    x = call.x
    t = w.each("DIV", 1.0, w.each("ADD", w.each("MUL", w.each("ABS", x), _ERF_RATE), 1.0))
    series = w.each("MUL", t, _ERF_TERMS[0])
    for term in _ERF_TERMS[1:]:
        series = w.each("MUL", w.each("ADD", series, term), t)
    tail = w.each("MUL", series, w.each("EXP", w.each("NEG", w.each("MUL", x, x))))
    is_negative = w.each("LESS", x, 0.0, dtype=bool)
    return w.each("SELECT_V2", is_negative, w.each("SUB", tail, 1.0), w.each("SUB", 1.0, tail))


def _quantize(w: Writer, call: Call) -> Value:
    if call.dtype != np.int8 or np.ndim(call.setting(1)):
        raise Unsupported("a rounding other than to int8 with one scale")
    dtype, shift = (np.uint8, -LOWEST) if w.dialect.rounds_through_uint8 else (np.int8, 0)
    result = w.each("QUANTIZE", call.x, dtype=dtype)
    result.tensor.grid = Grid((call.setting(1),), (call.setting(2) + shift,))
    return result


RULES: dict[str, Rule] = {
    **dict.fromkeys(_ALIKE, _alike),
    **dict.fromkeys(_FOLDS, _fold),
    "Cast": lambda w, call: w.cast(call.x, call.dtype),
    "CastLike": lambda w, call: w.cast(call.x, call.dtype),
    "Ceil": lambda w, call: w.each("NEG", w.each("FLOOR", w.each("NEG", call.x))),
    "Clip": _clip,
    "DequantizeLinear": lambda w, call: w.each("DEQUANTIZE", call.x, dtype=np.float32),
    "Div": _divide,
    "Elu": lambda w, call: _elu(w, call.x, call.attributes.get("alpha", 1)),
    "Erf": _erf,
    "Gelu": lambda w, call: w.each("GELU", call.x),
    "HardSigmoid": _hard_sigmoid,
    "HardSwish": _hard_swish,
    "IsNaN": lambda w, call: w.each("NOT_EQUAL", call.x, call.x, dtype=bool),
    "LeakyRelu": _leaky_relu,
    "Mish": lambda w, call: w.each("MUL", call.x, w.each("TANH", _softplus(w, call))),
    "Mod": _modulo,
    "Pow": _power,
    "PRelu": _prelu,
    "QuantizeLinear": _quantize,
    "Reciprocal": lambda w, call: w.each("DIV", 1.0, call.x),
    "Selu": _selu,
    "Softplus": _softplus,
    "Tan": lambda w, call: w.each("DIV", w.each("SIN", call.x), w.each("COS", call.x)),
}
