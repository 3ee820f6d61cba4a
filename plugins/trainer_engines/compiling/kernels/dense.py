"""Puts `dense.cpp` in the place of small products.

MKL and oneDNN rearrange the factors in each call, which then takes a third of their time.
"""

import math
from typing import Any

import torch
from torch import Tensor

from trainer_engines.compiling.kernels.eager import ONEDNN_PRODUCTS
from trainer_engines.compiling.kernels.library import WIDEST, parts_of, results_of
from trainer_engines.compiling.recording import Rules

aten = torch.ops.aten
#: Of the right side, which must stay in a core's own cache.
_MOST_VALUES = 2**16
#: Past it, rearranging pays.
_MOST_MULTIPLICATIONS = 2**24


def is_faster() -> bool:
    """On Intel's processors, MKL has kernels of its own for small products."""
    return "AMD" in torch.cpu.get_capabilities().get("cpu_name", "")


def _linear(x: Tensor, weight: Tensor, bias: Tensor | None, activation: str, *_: Any) -> Any:
    return _shifted_product(bias, x, weight.T) if activation == "none" else NotImplemented


def _shifted_product(bias: Tensor | None, left: Tensor, right: Tensor, **scales: float) -> Any:
    y = NotImplemented if scales else _product(left, right)
    return y if y is NotImplemented or bias is None else y + bias


def _product(left: Tensor, right: Tensor) -> Any:
    """As it stands or transposed, whichever has fewer values to copy."""
    are_floats = left.dtype == right.dtype == torch.float32
    if not (are_floats and right.dim() == 2 and left.shape[1:] == right.shape[:1]):
        return NotImplemented
    if not 0 < len(left) * right.numel() <= _MOST_MULTIPLICATIONS:
        return NotImplemented
    as_it_stands, transposed = _copies(right), _copies(left.T) + len(left) * right.shape[1]
    if transposed < as_it_stands:
        return _multiplied(right.T, left.T).T.contiguous()
    return _multiplied(left, right) if as_it_stands < math.inf else NotImplemented


def _copies(right: Tensor) -> float:
    """The values to copy before it can be the right side."""
    if right.shape[1] % WIDEST or right.numel() > _MOST_VALUES:
        return math.inf
    return 0 if right.is_contiguous() else right.numel()


def _multiplied(left: Tensor, right: Tensor) -> Tensor:
    (rows, depth), columns = left.shape, right.shape[1]
    stored, strides = (left, (depth, 1)) if left.is_contiguous() else (left.T, (1, rows))
    sizes = rows, depth, columns, *strides, parts_of(rows)
    return results_of("dense_product", [stored, right], [(rows, columns)], sizes)[0]


RULES: Rules = {
    aten.mm.default: _product,
    aten.addmm.default: _shifted_product,
    **dict.fromkeys(ONEDNN_PRODUCTS, _linear),
}
