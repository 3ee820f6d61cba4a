"""Convolutions. One in one dimension is one in two, with a height of 1."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from trainer.api import (
    Affine,
    AlongAxes,
    ConfigError,
    Count,
    Field,
    Footprint,
    Pair,
    PureLayer,
    Specs,
    TensorSpec,
    WeightShapes,
    lazy_module,
)
from trainer_layers.bases import ReadsZeros, Weighted
from trainer_layers.windows import PADDING_HELP, Padding, Window

if TYPE_CHECKING:
    from torch import nn

    from trainer_layers import convolution_torch
else:
    convolution_torch = lazy_module("trainer_layers.convolution_torch")

CHANNELS_LAST = (2, 3, 1)


class Convolution(Weighted, PureLayer):
    gives_way = ("groups",)

    filters: Count = Field(description="The channels of the output.")
    groups: Count = Field(
        1,
        description="Splits the channels and the filters into groups that do not meet. "
        "With a group for each channel, it is depthwise.",
    )

    @abstractmethod
    def window(self, image: TensorSpec) -> Window: ...

    def output_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        lengths = self.window(inputs[0]).positions(inputs[0])
        return [TensorSpec([self.filters, *lengths], memory_order=CHANNELS_LAST)]

    def weight_shapes(self, inputs: Specs) -> WeightShapes:
        channels = inputs[0].shape[0]
        if channels % self.groups or self.filters % self.groups:
            message = (
                f"groups = {self.groups} must divide the filters and the channels of {{inputs}}."
            )
            raise ConfigError(message, "groups")
        size = self.window(inputs[0]).size
        return self.affine_shapes((self.filters, channels // self.groups, *size))

    def build(self, inputs: Specs) -> nn.Module:
        return convolution_torch.convolve(self, inputs[0])

    def flops(self, inputs: Specs, outputs: Specs) -> int:
        return 2 * outputs[0].size * math.prod(self.weight_shapes(inputs)["weight"][1:])

    def declared_traits(self, inputs: Specs) -> Iterable[object]:
        window = self.window(inputs[0])
        return [Affine(1, 0, "disable_bias", window.sides), *_axis_traits(window)]

    def footprint(self, inputs: Specs, outputs: Specs) -> Footprint:
        # The kernels copy a tensor into a layout of their own.
        return Footprint(keeps_outputs=False, scratch=max(inputs[0].size, outputs[0].size))


class Conv1d(Convolution):
    """A convolution along the width of `C:1:W`."""

    name = "conv1d"

    kernel_size: Count = Field(description="The width of a filter.")
    stride: Count = Field(1, description="The distance between two positions of a filter.")
    dilation: Count = Field(1, description="The distance between two cells of a filter.")
    padding: Padding = Field(
        "valid",
        description="`valid`, `same`, `causal`, or the cells to add: `both` or `left,right`.",
    )

    def window(self, image: TensorSpec) -> Window:
        if image.chw[1] != 1:
            raise ConfigError(f"needs an input of C:1:W, not {image}.")
        window = Window((1, self.kernel_size), (1, self.stride), (1, self.dilation))
        return window.padded(self.padding, image, width_only=True)


class Conv2d(Convolution):
    """A convolution over the height and the width."""

    name = "conv2d"

    kernel_size: Pair = Field(description="The height and width of a filter.")
    stride: Pair = Field((1, 1), description="The distance between two positions of a filter.")
    dilation: Pair = Field((1, 1), description="The distance between two cells of a filter.")
    padding: Padding = Field("valid", description=PADDING_HELP)

    def window(self, image: TensorSpec) -> Window:
        return Window(self.kernel_size, self.stride, self.dilation).padded(self.padding, image)


class Conv2dTranspose(Conv2d):
    """A transposed convolution. The padding is cropped from the full result."""

    name = "conv2dtranspose"

    def output_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        window = self.window(inputs[0])
        lengths = [
            (length - 1) * window.stride[i] + window.extent[i] - window.before[i] - window.after[i]
            for i, length in enumerate(inputs[0].chw[1:])
        ]
        return [TensorSpec([self.filters, *lengths], memory_order=CHANNELS_LAST)]

    def weight_shapes(self, inputs: Specs) -> WeightShapes:
        weight = (inputs[0].shape[0], self.filters // self.groups, *self.kernel_size)
        return {**super().weight_shapes(inputs), "weight": weight}

    def build(self, inputs: Specs) -> nn.Module:
        return convolution_torch.convolve_transposed(self, inputs[0])

    def declared_traits(self, inputs: Specs) -> Iterable[object]:
        # With groups, one slice of the weight serves a filter of each group.
        affine = [Affine(1, 1, "disable_bias")] if self.groups == 1 else []
        return [*affine, *_axis_traits(self.window(inputs[0]))]

    def flops(self, inputs: Specs, outputs: Specs) -> int:
        return 2 * inputs[0].size * self.filters // self.groups * math.prod(self.kernel_size)


def _axis_traits(window: Window) -> list[object]:
    return [AlongAxes((1, *window.mixed_axes)), ReadsZeros(window.kept_axes)]


LAYERS = (Conv1d, Conv2d, Conv2dTranspose)
