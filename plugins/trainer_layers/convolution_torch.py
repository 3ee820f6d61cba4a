from typing import Any, Protocol, cast

from torch import Tensor, nn
from torch.nn import functional

from trainer.api import TensorSpec
from trainer_layers.bases import Initializer
from trainer_layers.initializers_torch import initialize
from trainer_layers.windows import Window


class Convolution(Protocol):
    filters: int
    groups: int
    disable_bias: bool
    weight_initializer: Initializer
    bias_initializer: Initializer

    def window(self, image: TensorSpec) -> Window: ...


class UnevenConv2d(nn.Conv2d):
    """Torch's own padding is the same on opposite sides."""

    sides: tuple[int, ...]

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(functional.pad(x, self.sides))


class UnevenConvTranspose2d(nn.ConvTranspose2d):
    sides: tuple[int, ...]

    def forward(self, x: Tensor, output_size: list[int] | None = None) -> Tensor:
        return functional.pad(super().forward(x), [-cells for cells in self.sides])


def convolve(layer: Convolution, image: TensorSpec) -> nn.Module:
    return _build(layer, image, nn.Conv2d, UnevenConv2d)


def convolve_transposed(layer: Convolution, image: TensorSpec) -> nn.Module:
    return _build(layer, image, nn.ConvTranspose2d, UnevenConvTranspose2d)


def _build(layer: Convolution, image: TensorSpec, even: Any, uneven: Any) -> nn.Module:
    window, channels = layer.window(image), image.shape[0]
    arguments = (channels, layer.filters, window.size, window.stride)
    options = {"dilation": window.dilation, "groups": layer.groups, "bias": not layer.disable_bias}
    if window.before == window.after:
        module = even(*arguments, padding=window.before, **options)
    else:
        module = uneven(*arguments, **options)
        module.sides = window.sides
    fans = (layer.filters, channels // layer.groups, *window.size)
    initialize(module.weight, layer.weight_initializer, fans)
    if module.bias is not None:
        initialize(module.bias, layer.bias_initializer, (layer.filters, 1, 1))
    return cast("nn.Module", module)
