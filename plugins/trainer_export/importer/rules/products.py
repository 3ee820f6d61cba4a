"""Matrix products."""

import math
from typing import Any

import numpy as np

from trainer_export.checks.samples import Array
from trainer_export.importer.draft.frames import Frame
from trainer_export.importer.draft.values import Value, as_step, contents, like, settled, whole
from trainer_export.importer.rules.target import Rule, Target, reshaped, transposed


def _dense(call: Target, x: Value, matrix: Array) -> Value:
    """`matrix` has a row for each output. A bias joins the layer later, like any constant."""
    if x.size == x.shape[-1]:
        # A flattened image stays as it lies, and the columns of the matrix move instead.
        x = settled(call.draft, x)
        matrix, x = matrix[:, np.argsort(x.cells.ravel())], whole(x.step, x.shape)
    keys = {"unit": len(matrix), "disable_bias": True, "weights": {"weight": matrix}}
    return Frame.of(call.draft, x, x.ndim - 1, [3]).add("fully_connected", x, **keys)


def _swapped(x: Any) -> Any:
    return transposed(x, *range(x.ndim - 2), x.ndim - 1, x.ndim - 2)


def _matmul(call: Target) -> Any:
    first, second = call.inputs
    rows, columns = first.shape[-2:-1], second.shape[-1:] if second.ndim > 1 else ()
    stacked = np.broadcast_shapes(first.shape[:-2], second.shape[:-2])
    first = first if rows else reshaped(first, (1, -1))
    second = second if columns else reshaped(second, (-1, 1))
    return reshaped(_product(call, first, second, stacked), (*stacked, *rows, *columns))


def _product(call: Target, first: Any, second: Any, stacked: tuple[int, ...]) -> Any:
    if _is_one_matrix(second):
        return _dense(call, first, second.reshape(second.shape[-2:]).T)
    if _is_one_matrix(first):
        return _swapped(_dense(call, _swapped(second), first.reshape(first.shape[-2:])))
    stacks = (np.broadcast_to(contents(x), (*stacked, *x.shape[-2:])) for x in (first, second))
    operands = map(like, (first, second), (s.reshape(-1, *s.shape[-2:]) for s in stacks))
    step = call.draft.add("matmul", *(as_step(call.draft, x) for x in operands))
    return whole(step, step.shape)


def _is_one_matrix(x: Any) -> bool:
    return not isinstance(x, Value) and math.prod(x.shape[:-2]) == 1


def _gemm(call: Target) -> Any:
    (first, second), bias, settings = call.inputs[:2], call.optional(2), call.attributes
    first = _swapped(first) if settings.get("transA") else first
    product = call.onnx("MatMul", first, _swapped(second) if settings.get("transB") else second)
    product = call.onnx("Mul", product, settings.get("alpha", 1.0))
    if bias is None:
        return product
    return biased(call, product, call.onnx("Mul", bias, settings.get("beta", 1.0)))


def biased(call: Target, product: Any, bias: Any) -> Any:
    """Unlike any other sum, one with zeros counts: they are a bias that may be trained."""
    return call.each("add", product, bias) if isinstance(product, Value) else product + bias


def _running_sum(call: Target) -> Value:
    axis = call.constant(1).item() % call.x.ndim
    ones = np.tri(call.x.shape[axis], k=-call.attributes.get("exclusive", 0))
    lines = Value(call.x.step, np.moveaxis(call.x.cells, axis, -1))
    sums = _dense(call, lines, ones.T if call.attributes.get("reverse") else ones)
    sums.step.keys["trainable"] = False
    return Value(sums.step, np.moveaxis(sums.cells, -1, axis))


RULES: dict[str, Rule] = {"CumSum": _running_sum, "Gemm": _gemm, "MatMul": _matmul}
