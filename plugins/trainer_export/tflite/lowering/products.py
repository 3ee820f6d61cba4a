"""Matrix products."""

import math

import numpy as np

from trainer_export.tflite.lowering.rules import Call, Rule
from trainer_export.tflite.lowering.values import Value, Writer, constant, in_turn, picked


def dense(w: Writer, x: Value, matrix: Value, bias: Value | None = None) -> Value:
    """`matrix` is a constant with a row for each output."""
    (units, width), order = matrix.shape, x.innermost(len(x.shape) - 1)
    rows, shape = math.prod(x.shape[:-1]), (*x.shape[:-1], units)
    image = x.holder
    if (
        len(x.shape) == 2
        and isinstance(image, Value)
        and image.order[0] == 0
        and image.shape[0] == rows
    ):
        # A flattened image stays as it lies, and the columns of the matrix move instead.
        x, order, cube = image, (0, 1), matrix.reshaped((units, *image.shape[1:]))
        operands = w.arranged(x, x.order, (rows, width)), w.arranged(cube, x.order, matrix.shape)
    else:
        operands = w.arranged(x, order, (rows, width)), w.arranged(matrix)
    offsets = w.arranged(bias or constant(np.zeros(units, np.float32)), shape=(units,))
    return Value(shape, order, w.op("FULLY_CONNECTED", *operands, offsets, shape=(rows, units)))


def _product(w: Writer, first: Value, second: Value) -> Value:
    if second.is_constant and len(second.shape) == 2 and min(second.shape) > 0:
        return dense(w, first, second.transposed((1, 0)))
    rank = max(len(first.shape), len(second.shape))
    first, second = first.widened(rank), second.widened(rank)
    stacked = [a if b == 1 else b for a, b in zip(first.shape[:-2], second.shape, strict=False)]
    shape = (*stacked, first.shape[-2], second.shape[-1])
    kept = [*(axis for axis, length in enumerate(stacked) if length != 1), -2, -1]
    operands = (w.arranged(x, shape=picked(x.shape, kept)) for x in (first, second))
    return Value(shape, in_turn(shape), w.op("BATCH_MATMUL", *operands, shape=picked(shape, kept)))


def _matmul(w: Writer, call: Call) -> Value:
    first, second = (w.cast(x, np.float32) for x in call.inputs)
    if len(second.shape) == 1:
        second = second.reshaped((*second.shape, 1))
    product = _product(w, first.widened(2), second)
    return w.cast(product.reshaped(call.shape), call.dtype)


def _gemm(w: Writer, call: Call) -> Value:
    (first, second), bias, settings = call.inputs[:2], call.optional(2), call.attributes
    first = first.transposed((1, 0)) if settings.get("transA") else first
    result = _product(w, first, second.transposed((1, 0)) if settings.get("transB") else second)
    if settings.get("alpha", 1) != 1:
        result = w.each("MUL", result, settings["alpha"])
    if bias and settings.get("beta", 1) != 1:
        bias = w.each("MUL", bias, settings["beta"])
    return w.each("ADD", result, bias) if bias else result


def _running_sum(w: Writer, call: Call) -> Value:
    axis = np.array(call.setting(1)).item() % len(call.shape)
    axes, length = (*(a for a in in_turn(call.shape) if a != axis), axis), call.shape[axis]
    ones = np.tri(length, k=-call.attributes.get("exclusive", 0), dtype=np.float32)
    matrix = constant(ones.T if call.attributes.get("reverse") else ones)
    sums = dense(w, w.cast(call.x, np.float32).transposed(axes), matrix)
    return w.cast(sums.transposed(np.argsort(axes).tolist()), call.dtype)


RULES: dict[str, Rule] = {"CumSum": _running_sum, "Gemm": _gemm, "MatMul": _matmul}
