"""Puts `convolution.cpp` in the place of oneDNN's, where channels are too few to fill a vector."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from trainer_engines.compiling.kernels.images import channels_first, channels_last, sum_by_channel
from trainer_engines.compiling.kernels.library import WIDEST, parts_of, results_of, widened
from trainer_engines.compiling.recording import Rules

aten = torch.ops.aten
_MOST_CHANNELS = 8
#: An image and its result must stay in a core's own cache.
_MOST_VALUES = 2**17


def _convolution(x: Tensor, weight: Tensor, bias: Tensor | None, *window: Any) -> Any:
    if not (sizes := _sizes(x, weight, *window)):
        return NotImplemented
    inputs = channels_last(x), widened(weight.permute(2, 3, 1, 0))
    y = _result("forward", inputs, (len(x), *sizes[-2:], len(weight)), sizes)
    return channels_first(y if bias is None else y + bias)


def _gradients(dy: Tensor, x: Tensor, weight: Tensor, bias_shape: Any, *others: Any) -> Any:
    *window, (for_x, for_weight, for_bias) = others
    if not (sizes := _sizes(x, weight, *window)):
        return NotImplemented
    dx = dweight = None
    if for_x:
        runs = widened(weight.permute(2, 0, 3, 1).flatten(2))
        dx = channels_first(_result("inputs", (channels_last(dy), runs), sizes[:4], sizes))
    if for_weight:
        filters, channels, *kernel = weight.shape
        shape = parts_of(len(x)), *kernel, channels, filters + -filters % WIDEST
        sums = _result("weights", (channels_last(x), channels_last(dy)), shape, sizes).sum(0)
        dweight = sums[..., :filters].permute(3, 2, 0, 1).contiguous()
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


def _result(
    kernel: str, inputs: Sequence[Tensor], shape: Sequence[int], sizes: Sequence[int]
) -> Tensor:
    return results_of(f"convolution_{kernel}", inputs, [shape], [*sizes, parts_of(sizes[0])])[0]


RULES: Rules = {
    aten.convolution.default: _convolution,
    aten.convolution_backward.default: _gradients,
}
