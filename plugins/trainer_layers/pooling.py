"""Layers that make an image smaller or larger."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from trainer.api import (
    ConfigError,
    Field,
    Footprint,
    Pair,
    PureLayer,
    Specs,
    TensorSpec,
    lazy_module,
)
from trainer_layers.bases import Weightless
from trainer_layers.windows import PADDING_HELP, Padding, Window

if TYPE_CHECKING:
    from torch import nn

    from trainer_layers import pooling_torch
else:
    pooling_torch = lazy_module("trainer_layers.pooling_torch")


class Pooling2d(Weightless, PureLayer):
    """The maximum or the mean of each window. Padded cells never count."""

    name = "pooling2d"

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

    def output_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        shape = inputs[0].shape[0], *self.window(inputs[0]).positions(inputs[0])
        return [TensorSpec(shape, memory_order=inputs[0].memory_order)]

    def build(self, inputs: Specs) -> nn.Module:
        return pooling_torch.pool(self.pooling, self.window(inputs[0]))

    def flops(self, inputs: Specs, outputs: Specs) -> int:
        return outputs[0].size * math.prod(self.window(inputs[0]).size)

    def footprint(self, inputs: Specs, outputs: Specs) -> Footprint:
        indices = 2 * outputs[0].size * (self.pooling == "max")
        return Footprint(self.pooling != "global_average", keeps_outputs=False, keeps=indices)


class Upsample2d(Weightless, PureLayer):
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

    def footprint(self, inputs: Specs, outputs: Specs) -> Footprint:
        return Footprint(keeps_inputs=False, keeps_outputs=False)


LAYERS = (Pooling2d, Upsample2d)
