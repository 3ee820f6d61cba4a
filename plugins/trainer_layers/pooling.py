"""Layers that make an image smaller or larger."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Literal

from trainer.api import (
    AlongAxes,
    ConfigError,
    Field,
    Footprint,
    Pair,
    PureLayer,
    Specs,
    TakesMask,
    TensorSpec,
    lazy_module,
)
from trainer_layers.bases import MASK_KEY, Maskable, NeedsFloats, Weightless
from trainer_layers.windows import PADDING_HELP, Padding, Window

if TYPE_CHECKING:
    from torch import nn

    from trainer_layers import pooling_torch
else:
    pooling_torch = lazy_module("trainer_layers.pooling_torch")


class Pooling2d(Maskable, NeedsFloats, Weightless, PureLayer):
    """The maximum or the mean of each window. Padded cells never count."""

    name = "pooling2d"
    input_count = (1, 2)

    pooling: Literal["max", "average", "global_max", "global_average"] = Field(
        description="A global kind takes the whole image as its window."
    )
    pool_size: Pair | None = Field(None, description="The window. Required unless global.")
    stride: Pair = Field((1, 1), description="The distance between two windows.")
    padding: Padding = Field("valid", description=PADDING_HELP)

    def window(self, image: TensorSpec) -> Window:
        if self.pooling.startswith("global"):
            whole = Window(image.chw[1:], (1, 1))
            if Window(whole.size, self.stride).padded(self.padding, image) != whole:
                raise ConfigError("global pooling takes no stride and no padding.", "pooling")
            return whole
        if self.pool_size is None:
            raise ConfigError(f'{self.pooling} pooling needs the key "pool_size".', "pooling")
        window = Window(self.pool_size, self.stride).padded(self.padding, image)
        if any(max(window.before[i], window.after[i]) >= window.size[i] for i in (0, 1)):
            raise ConfigError("the padding must be smaller than pool_size.", "padding")
        return window

    def takes_whole_axes(self, image: TensorSpec) -> bool:
        """Whether it pools all of an axis or none of it, which holds for any number of steps."""
        window = self.window(image)
        is_whole = (window.size[axis - 2] == image.chw[axis - 1] for axis in window.mixed_axes)
        return not any(window.sides) and all(is_whole)

    def output_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        if self.reads_mask and not self.takes_whole_axes(inputs[0]):
            raise ConfigError("with a mask, a window must span all of an axis or one cell of it.")
        self.check_mask(inputs, axes=self.window(inputs[0]).mixed_axes or (2,))
        shape = inputs[0].shape[0], *self.window(inputs[0]).positions(inputs[0])
        return [TensorSpec(shape, memory_order=inputs[0].memory_order)]

    def build(self, inputs: Specs) -> nn.Module:
        window = self.window(inputs[0])
        if not self.reads_mask:
            return pooling_torch.pool(self.pooling, window)
        is_max = self.pooling.endswith("max")
        kind = pooling_torch.MaskedMax if is_max else pooling_torch.MaskedAverage
        return kind(window.mixed_axes or (2,))

    def declared_traits(self, inputs: Specs) -> Iterable[object]:
        masks = [TakesMask(MASK_KEY, steps_of=None)] if self.takes_whole_axes(inputs[0]) else []
        return [AlongAxes(self.window(inputs[0]).mixed_axes), *masks]

    def flops(self, inputs: Specs, outputs: Specs) -> int:
        return outputs[0].size * math.prod(self.window(inputs[0]).size)

    def footprint(self, inputs: Specs, outputs: Specs) -> Footprint:
        indices = 2 * outputs[0].size * (self.pooling == "max")
        return Footprint(self.pooling != "global_average", keeps_outputs=False, keeps=indices)


class Upsample2d(NeedsFloats, Weightless, PureLayer):
    """Enlarges an image by whole factors."""

    name = "upsample2d"

    upsample: Literal["nearest", "bilinear"] = Field(description="How new cells are filled.")
    kernel_size: Pair = Field(description="The factors for the height and the width.")

    def output_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        channels, height, width = inputs[0].chw
        shape = channels, height * self.kernel_size[0], width * self.kernel_size[1]
        return [TensorSpec(shape, memory_order=inputs[0].memory_order)]

    def build(self, inputs: Specs) -> nn.Module:
        return pooling_torch.upsample(self.upsample, self.kernel_size)

    def declared_traits(self, inputs: Specs) -> Iterable[object]:
        return [AlongAxes(tuple(axis for axis in (2, 3) if self.kernel_size[axis - 2] > 1))]

    def footprint(self, inputs: Specs, outputs: Specs) -> Footprint:
        return Footprint(keeps_inputs=False, keeps_outputs=False)


LAYERS = (Pooling2d, Upsample2d)
