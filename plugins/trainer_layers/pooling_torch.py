import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from trainer_layers.windows import Window


def pool(kind: str, window: Window) -> nn.Module:
    if kind == "global_average":
        return GlobalAverage()
    if kind == "global_max":
        return GlobalMax()
    half = all(2 * cells <= size for cells, size in zip(window.before, window.size, strict=True))
    if window.before == window.after and half:  # The only padding that torch's pooling has.
        if kind == "max":
            return nn.MaxPool2d(window.size, window.stride, window.before)
        return nn.AvgPool2d(window.size, window.stride, window.before, count_include_pad=False)
    if kind == "max":
        padding = nn.ConstantPad2d(window.sides, -math.inf)
        return nn.Sequential(padding, nn.MaxPool2d(window.size, window.stride))
    return PaddedAverage(window)


def upsample(mode: str, factors: tuple[int, int]) -> nn.Module:
    return nn.Upsample(scale_factor=factors, mode=mode)


class GlobalAverage(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return functional.adaptive_avg_pool2d(x, 1)


class GlobalMax(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.amax((-2, -1), keepdim=True)


class _Masked(nn.Module):
    """A sample without steps gives zeros."""

    def __init__(self, axes: tuple[int, ...]) -> None:
        super().__init__()
        self.axes = axes


class MaskedAverage(_Masked):
    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        cells = mask.expand_as(x).sum(self.axes, keepdim=True)
        return (x * mask).sum(self.axes, keepdim=True) / cells.clamp(min=1)


class MaskedMax(_Masked):
    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        highest = torch.where(mask > 0, x, -math.inf).amax(self.axes, keepdim=True)
        return torch.where(mask.sum(self.axes, keepdim=True) > 0, highest, 0.0)


class PaddedAverage(nn.Module):
    def __init__(self, window: Window) -> None:
        super().__init__()
        self.window = window

    def forward(self, x: Tensor) -> Tensor:
        return self._average(x) / self._average(torch.ones_like(x[:, :1]))

    def _average(self, x: Tensor) -> Tensor:
        window = self.window
        return functional.avg_pool2d(functional.pad(x, window.sides), window.size, window.stride)
