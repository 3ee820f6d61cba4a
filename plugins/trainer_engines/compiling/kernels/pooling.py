"""Max pooling over windows that lie side by side, as arithmetic that fuses with its neighbours."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import torch
from torch import Tensor

from trainer_engines.compiling.recording import Rules

aten = torch.ops.aten
_MOST_CELLS = 9


def _pooled(x: Tensor, size: Sequence[int], *settings: Any) -> Any:
    """The indices cost nothing unless a layer asks for them."""
    if not _tiles(x, size, *settings):
        return NotImplemented
    largest, winner = _largest(x, size)
    corners = torch.arange(x.shape[2:].numel()).view(x.shape[2:])[:: size[0], :: size[1]]
    number = winner.long()
    return largest, corners + number // size[1] * x.shape[3] + number % size[1]


def _largest(x: Tensor, size: Sequence[int]) -> tuple[Tensor, Tensor]:
    """And the number of its cell in the window. Of equal values, the first wins."""
    places = product(range(size[0]), range(size[1]))
    largest, *others = (x[:, :, row :: size[0], column :: size[1]] for row, column in places)
    winner = torch.zeros_like(largest)
    for number, cell in enumerate(others, start=1):
        winner, largest = torch.where(cell > largest, number, winner), cell.maximum(largest)
    return largest, winner


def _gradient(gradient: Tensor, x: Tensor, size: Sequence[int], *settings: Any) -> Any:
    if not _tiles(x, size, *settings[:-1]):
        return NotImplemented
    winner = _largest(x, size)[1]
    is_last = x.stride(1) == 1 and x.shape[1] > 1
    numbers = torch.arange(size[0] * size[1], dtype=x.dtype).view(size[0], 1, size[1])
    if is_last:
        winner, gradient = (t.permute(0, 2, 3, 1)[:, :, None, :, None] for t in (winner, gradient))
        spread = torch.where(winner == numbers[..., None], gradient, 0).contiguous()
        return spread.view(len(x), *x.shape[2:], -1).permute(0, 3, 1, 2)
    winner, gradient = (t[:, :, :, None, :, None] for t in (winner, gradient))
    return torch.where(winner == numbers, gradient, 0).reshape(x.shape)


def _tiles(
    x: Tensor,
    size: Sequence[int],
    stride: Any = (),
    padding: Any = (0,),
    dilation: Any = (1,),
    *_: Any,
) -> bool:
    is_plain = list(stride or size) == list(size) and not any(padding) and set(dilation) == {1}
    if not (is_plain and x.dim() == 4 and len(size) == 2 and 1 < size[0] * size[1] <= _MOST_CELLS):
        return False
    return not (x.shape[2] % size[0] or x.shape[3] % size[1])


RULES: Rules = {
    aten.max_pool2d_with_indices.default: _pooled,
    aten.max_pool2d_with_indices_backward.default: _gradient,
}
