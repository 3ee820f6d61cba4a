"""Puts `convolution.cpp` in the place of oneDNN's, where channels are too few to fill a vector."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from trainer_engines.compiling.kernels.eager import define
from trainer_engines.compiling.kernels.images import channels_first, channels_last, sum_by_channel
from trainer_engines.compiling.kernels.library import WIDEST, call, parts_of, widened
from trainer_engines.compiling.recording import Rules

aten = torch.ops.aten
_call = partial(call, "convolution.cpp")
_MOST_CHANNELS = 8
#: An image and its result must stay in a core's own cache.
_MOST_VALUES = 2**17


def _convolution(x: Tensor, weight: Tensor, bias: Tensor | None, *window: Any) -> Any:
    if not (sizes := _sizes(x, weight, *window)):
        return NotImplemented
    y = _FORWARD(channels_last(x), widened(weight.permute(2, 3, 1, 0)).contiguous(), sizes)
    return channels_first(y if bias is None else y + bias)


def _gradients(dy: Tensor, x: Tensor, weight: Tensor, bias_shape: Any, *others: Any) -> Any:
    *window, (for_x, for_weight, for_bias) = others
    if not (sizes := _sizes(x, weight, *window)):
        return NotImplemented
    dx = dweight = None
    if for_x:
        runs = widened(weight.permute(2, 0, 3, 1).flatten(2)).contiguous()
        dx = channels_first(_INPUTS(channels_last(dy), runs, sizes))
    if for_weight:
        sums = _WEIGHTS(channels_last(x), channels_last(dy), sizes).sum(0)
        dweight = sums[..., : len(weight)].permute(3, 2, 0, 1).contiguous()
    return dx, dweight, sum_by_channel(dy) if for_bias else None


def _sizes(x: Tensor, weight: Tensor, *window: Any) -> list[int] | None:
    """Those of `convolution.cpp`, if it suits."""
    stride, padding, dilation, transposed, _, groups = window
    is_plain = x.dim() == 4 and not transposed and groups == 1 and set(dilation) == {1}
    if not (is_plain and x.dtype == torch.float32 and len(stride) == len(padding) == 2):
        return None
    (samples, channels, *image), (filters, _, *kernel) = x.shape, weight.shape
    axes = zip(image, kernel, stride, padding, strict=True)
    result = [(length + 2 * cells - size) // step + 1 for length, size, step, cells in axes]
    values = x.shape[1:].numel() + filters * result[0] * result[1]
    is_last = x.stride(1) == 1 and image[1] > 1
    is_small = channels <= _MOST_CHANNELS and values <= _MOST_VALUES
    if not (is_last and is_small and samples >= torch.get_num_threads()):
        return None
    return [samples, *image, channels, filters, *kernel, *stride, *padding, *result]


def _filled(
    function: str, first: Tensor, second: Tensor, out: Tensor, sizes: Sequence[int]
) -> Tensor:
    if out.is_cpu:
        _call(function, [first, second, out], [*sizes, parts_of(sizes[0])])
    return out


def _forward(x: Tensor, weights: Tensor, sizes: Sequence[int]) -> Tensor:
    return _filled("convolve", x, weights, x.new_empty(len(x), *sizes[-2:], sizes[4]), sizes)


def _weights(x: Tensor, dy: Tensor, sizes: Sequence[int]) -> Tensor:
    channels, filters, rows, columns = sizes[3:7]
    sums = x.new_zeros(parts_of(len(x)), rows, columns, channels, filters + -filters % WIDEST)
    return _filled("convolution_weights", x, dy, sums, sizes)


def _inputs(dy: Tensor, weights: Tensor, sizes: Sequence[int]) -> Tensor:
    return _filled("convolution_inputs", dy, weights, dy.new_empty(sizes[:4]), sizes)


_FORWARD, _WEIGHTS, _INPUTS = (
    define(f"convolution{kernel.__name__}", "(Tensor a, Tensor b, int[] sizes) -> Tensor", kernel)
    for kernel in (_forward, _weights, _inputs)
)
RULES: Rules = {
    aten.convolution.default: _convolution,
    aten.convolution_backward.default: _gradients,
}
