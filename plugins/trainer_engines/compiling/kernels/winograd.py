"""Puts `winograd.cpp` in the place of oneDNN's 3x3 convolutions.

Only gradients take the large tiles. In those a cell takes on the rounding of its neighbours, and a
value that should be zero would then switch a ReLU on.
"""

import math
from itertools import product
from typing import Any

import torch
from torch import Tensor

from trainer_engines.compiling.kernels.images import channels_first, channels_last, sum_by_channel
from trainer_engines.compiling.kernels.library import WIDEST, results_of
from trainer_engines.compiling.recording import Rules

aten = torch.ops.aten
#: Of channels times filters. Past it, the weights leave a core's own cache.
_MOST_PAIRS = 128 * 128
#: For each thread. With fewer cells, preparing the weights takes longer than it saves.
_FEWEST_CELLS = 512
_CELLS_FOR_A_CHANNEL, _MOST_PARTS = 128, 6
#: By the side of a tile, the points at which `winograd.cpp` evaluates, beside infinity.
_POINTS = {2: (0, 1, -1), 4: (0, 0.625, -0.625, 1.5, -1.5)}
_SMALL, _LARGE = _POINTS
_ROUNDING = 1e-6


def _convolution(x: Tensor, weight: Tensor, bias: Tensor | None, *window: Any) -> Any:
    if not _suits(x, weight, *window):
        return NotImplemented
    weights = _at_points(weight.permute(2, 3, 1, 0), _SMALL)
    y = _forward(channels_last(x), weights, window[1][0], _SMALL)
    return channels_first(y if bias is None else y + bias)


def _gradients(dy: Tensor, x: Tensor, weight: Tensor, bias_shape: Any, *others: Any) -> Any:
    *window, (for_x, for_weight, for_bias) = others
    if not _suits(x, weight, *window):
        return NotImplemented
    dx, dweight, padding = None, None, window[1][0]
    if for_x:
        mirrored = _at_points(weight.permute(2, 3, 0, 1).flip(0, 1), _LARGE)
        dx = channels_first(_forward(channels_last(dy), mirrored, 2 - padding, _LARGE))
    if for_weight:
        sums = _weights(channels_last(x), channels_last(dy), padding)
        dweight = _at_cells(sums, _LARGE).permute(3, 2, 0, 1).contiguous()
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


def _points_by_cell(tile: int) -> Tensor:
    points = _POINTS[tile]
    scales = (math.prod(p - other for other in points if other != p) for p in points)
    rows = [[p**power / s for power in range(3)] for p, s in zip(points, scales, strict=True)]
    rows.append([0, 0, 1])
    return torch.tensor([[a * b for a, b in product(*pair)] for pair in product(rows, rows)])


def _at_points(cells: Tensor, tile: int) -> Tensor:
    return (_points_by_cell(tile) @ cells.reshape(9, -1)).view(-1, *cells.shape[2:])


def _at_cells(points: Tensor, tile: int) -> Tensor:
    """What is all rounding becomes zero, since Adam would take a full step for it."""
    factors, terms = _points_by_cell(tile).T, points.flatten(1)
    cells, noise = factors @ terms, _ROUNDING * (factors.abs() @ terms.abs())
    return cells.masked_fill(cells.abs() < noise, 0).view(3, 3, *points.shape[1:])


def _parts(x: Tensor) -> int:
    """Several for each thread, so that a core which other work slows down takes fewer."""
    threads, cells = torch.get_num_threads(), x.shape[:3].numel()
    each = cells // (threads * x.shape[3] * _CELLS_FOR_A_CHANNEL)
    return threads * max(1, min(_MOST_PARTS, each))


def _forward(x: Tensor, weights: Tensor, padding: int, tile: int) -> Tensor:
    filters, image = weights.shape[-1], (length + 2 * padding - 2 for length in x.shape[1:3])
    sizes = *x.shape, filters, padding, tile, _parts(x)
    return results_of("winograd_forward", [x, weights], [(len(x), *image, filters)], sizes)[0]


def _weights(x: Tensor, dy: Tensor, padding: int) -> Tensor:
    """At the points of the large tiles."""
    filters, parts = dy.shape[-1], _parts(x)
    shape = parts, (_LARGE + 2) ** 2, x.shape[-1], filters
    sizes = *x.shape, filters, padding, _LARGE, parts
    return results_of("winograd_weights", [x, dy], [shape], sizes)[0].sum(0)


RULES: Rules = {
    aten.convolution.default: _convolution,
    aten.convolution_backward.default: _gradients,
}
