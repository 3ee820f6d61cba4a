"""Puts `dense.cpp` in the place of the products of `fast_products`, where the batch is small.

oneDNN rearranges the weights in each call, which then takes a third of its time.
"""

from typing import Any

import torch
from torch import Tensor

from trainer_engines.compiling.kernels.eager import ONEDNN_PRODUCTS, define
from trainer_engines.compiling.kernels.library import WIDEST, call, parts_of
from trainer_engines.compiling.recording import Rules

_MOST_VALUES = 2**16


def _linear(x: Tensor, weight: Tensor, bias: Tensor | None, activation: str, *_: Any) -> Any:
    """`x` times the transposed `weight`."""
    if activation != "none" or x.dim() != 2 or x.dtype != torch.float32:
        return NotImplemented
    if weight.T.is_contiguous() and _suits(weight):
        y = _product(x, weight.T)
    elif _suits(x):
        y = _product(weight, x.T.contiguous()).T.contiguous()
    else:
        return NotImplemented
    return y if bias is None else y + bias


def _suits(transposed: Tensor) -> bool:
    return len(transposed) % WIDEST == 0 and transposed.numel() <= _MOST_VALUES


def _product(left: Tensor, right: Tensor) -> Any:
    is_transposed = not left.is_contiguous()
    return _MULTIPLY(left.T if is_transposed else left, right, is_transposed)


def _multiply(left: Tensor, right: Tensor, is_transposed: bool) -> Tensor:
    rows, depth = left.shape[::-1] if is_transposed else left.shape
    out, strides = left.new_empty(rows, right.shape[1]), (1, rows) if is_transposed else (depth, 1)
    if out.is_cpu:
        sizes = rows, *right.shape, *strides, parts_of(rows)
        call("dense.cpp", "multiply", [left, right, out], sizes)
    return out


_MULTIPLY = define("multiply", "(Tensor left, Tensor right, bool transposed) -> Tensor", _multiply)
RULES: Rules = dict.fromkeys(ONEDNN_PRODUCTS, _linear)
