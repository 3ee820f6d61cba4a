"""Batch normalization of images, with its sums taken line by line.

Inductor would give each thread some channels, and so have every one read the whole batch.
"""

from typing import Any

import torch
from torch import Tensor

from trainer_engines.compiling.kernels.images import channels_first, channels_last, sum_by_channel
from trainer_engines.compiling.recording import Rules

aten = torch.ops.aten


def _normalized(x: Tensor, weight: Tensor | None, bias: Tensor | None, *others: Any) -> Any:
    moving_mean, moving_variance, training, rate, epsilon = others
    if not (training and _suits(x, weight)) or bias is None or moving_mean is None:
        return NotImplemented
    cells, count = channels_last(x), x.numel() // x.shape[1]
    mean, variance = _moments(cells)
    moving_mean.lerp_(mean, rate)
    moving_variance.lerp_(variance * (count / (count - 1)), rate)
    scale = (variance + epsilon).rsqrt()
    return channels_first((cells - mean) * (scale * weight) + bias), mean, scale


def _moments(cells: Tensor) -> tuple[Tensor, Tensor]:
    """In one pass. Counting from a line's first cell keeps the digits of a small variance."""
    first = cells[:, :, 0]
    rest = cells - first.unsqueeze(2)
    offsets, squares = rest.mean(2), (rest * rest).mean(2)
    mean = (first + offsets).mean((0, 1))
    return mean, (squares - offsets**2 + (first - mean + offsets) ** 2).mean((0, 1))


def _gradients(dy: Tensor, x: Tensor, weight: Tensor | None, *others: Any) -> Any:
    *_, mean, scale, training, _, wanted = others
    if not (training and _suits(x, weight)):
        return NotImplemented
    centred, count = channels_last(x) - mean, x.numel() // x.shape[1]
    dbias, dweight = sum_by_channel(dy), sum_by_channel(dy * channels_first(centred)) * scale
    through_moments = dbias / count + centred * (dweight * scale / count)
    dx = (channels_last(dy) - through_moments) * (scale * weight)
    found = channels_first(dx), dweight, dbias
    return tuple(d if is_wanted else None for d, is_wanted in zip(found, wanted, strict=True))


def _suits(x: Tensor, weight: Tensor | None) -> bool:
    is_last = x.dim() == 4 and x.stride(1) == 1 and x.shape[1] > 1 and x.shape[3] > 1
    return is_last and x.dtype == torch.float32 and weight is not None


RULES: Rules = {
    aten.native_batch_norm.default: _normalized,
    aten.native_batch_norm_backward.default: _gradients,
}
