"""Puts `winograd.cpp` in the place of oneDNN's 3x3 convolutions."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from trainer_engines.compiling.kernels.eager import define
from trainer_engines.compiling.kernels.images import channels_first, channels_last, sum_by_channel
from trainer_engines.compiling.kernels.library import WIDEST, call
from trainer_engines.compiling.recording import Rules

aten = torch.ops.aten
_call = partial(call, "winograd.cpp")
#: Of channels times filters. Past it, the weights leave a core's own cache.
_MOST_PAIRS = 128 * 128
#: For each thread. With fewer cells, preparing the weights takes longer than it saves.
_FEWEST_CELLS = 512
_CELLS_IN_A_PART, _MOST_PARTS = 2048, 6


def _convolution(x: Tensor, weight: Tensor, bias: Tensor | None, *window: Any) -> Any:
    if not _suits(x, weight, *window):
        return NotImplemented
    y = _FORWARD(channels_last(x), _at_points(weight.permute(2, 3, 1, 0)), window[1][0])
    return channels_first(y if bias is None else y + bias)


def _gradients(dy: Tensor, x: Tensor, weight: Tensor, bias_shape: Any, *others: Any) -> Any:
    *window, (for_x, for_weight, for_bias) = others
    if not _suits(x, weight, *window):
        return NotImplemented
    dx, dweight, padding = None, None, window[1][0]
    if for_x:
        mirrored = _at_points(weight.permute(2, 3, 0, 1).flip(0, 1))
        dx = channels_first(_FORWARD(channels_last(dy), mirrored, 2 - padding))
    if for_weight:
        sums = _WEIGHTS(channels_last(x), channels_last(dy), padding).sum(0).flatten(0, 1)
        cells = (_points_by_cell().T @ sums.flatten(1)).view(3, 3, *sums.shape[1:])
        dweight = cells.permute(3, 2, 0, 1).contiguous()
    return dx, dweight, sum_by_channel(dy) if for_bias else None


def _suits(x: Tensor, weight: Tensor, *window: Any) -> bool:
    stride, padding, dilation, transposed, _, groups = window
    is_plain = not transposed and {groups, *stride, *dilation} == {1} and x.dtype == torch.float32
    if not (is_plain and weight.shape[2:] == (3, 3) and set(padding) in ({0}, {1})):
        return False
    filters, channels = weight.shape[:2]
    fits = not (filters % WIDEST or channels % WIDEST) and filters * channels <= _MOST_PAIRS
    has_work = x.numel() // channels >= _FEWEST_CELLS * torch.get_num_threads()
    return fits and has_work and x.stride(1) == 1 and x.shape[3] > 1


def _points_by_cell() -> Tensor:
    line = torch.tensor([[1, 0, 0], [0.5, 0.5, 0.5], [0.5, -0.5, 0.5], [0, 0, 1]])
    return (line[:, None, :, None] * line[None, :, None, :]).reshape(16, 9)


def _at_points(cells: Tensor) -> Tensor:
    return (_points_by_cell() @ cells.reshape(9, -1)).view(16, *cells.shape[2:])


def _parts(x: Tensor) -> int:
    """Several for each thread, so that a core which other work slows down takes fewer."""
    threads = torch.get_num_threads()
    return threads * max(1, min(_MOST_PARTS, x.shape[:3].numel() // (threads * _CELLS_IN_A_PART)))


def _filled(function: str, x: Tensor, other: Tensor, out: Tensor, padding: int) -> Tensor:
    if out.is_cpu:
        sizes = *x.shape, out.shape[-1], padding, _parts(x)
        _call(function, [x, other, out], sizes)
    return out


def _forward(x: Tensor, weights: Tensor, padding: int) -> Tensor:
    image = (length + 2 * padding - 2 for length in x.shape[1:3])
    return _filled("convolve", x, weights, x.new_empty(len(x), *image, weights.shape[-1]), padding)


def _weights(x: Tensor, dy: Tensor, padding: int) -> Tensor:
    sums = x.new_zeros(_parts(x), 4, 4, x.shape[-1], dy.shape[-1])
    return _filled("convolution_weights", x, dy, sums, padding)


_FORWARD, _WEIGHTS = (
    define(f"winograd{kernel.__name__}", "(Tensor a, Tensor b, int padding) -> Tensor", kernel)
    for kernel in (_forward, _weights)
)
RULES: Rules = {
    aten.convolution.default: _convolution,
    aten.convolution_backward.default: _gradients,
}
