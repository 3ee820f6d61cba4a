"""Puts `dense.cpp` in the place of the products of `fast_products`, where the batch is small.

oneDNN rearranges the weights in each call, which then takes a third of its time.
"""

from typing import Any

import torch
from torch import Tensor

from trainer_engines.compiling.kernels.eager import ONEDNN_PRODUCTS
from trainer_engines.compiling.kernels.library import WIDEST, parts_of, results_of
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


def _product(left: Tensor, right: Tensor) -> Tensor:
    (rows, depth), columns = left.shape, right.shape[1]
    stored, strides = (left, (depth, 1)) if left.is_contiguous() else (left.T, (1, rows))
    sizes = rows, depth, columns, *strides, parts_of(rows)
    return results_of("dense_product", [stored, right], [(rows, columns)], sizes)[0]


RULES: Rules = dict.fromkeys(ONEDNN_PRODUCTS, _linear)
