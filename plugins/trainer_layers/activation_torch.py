from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor, nn

from trainer.api import TensorSpec


class SigmoidGelu(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x * (1.702 * x).sigmoid()


_MODULES: dict[str, Callable[[], nn.Module]] = {
    "none": nn.Identity,
    "relu": nn.ReLU,
    "leaky_relu": nn.LeakyReLU,
    "sigmoid": nn.Sigmoid,
    "tanh": nn.Tanh,
    "swish": nn.SiLU,
    "gelu": nn.GELU,
    "tanh_gelu": partial(nn.GELU, "tanh"),
    "sigmoid_gelu": SigmoidGelu,
    "softplus": nn.Softplus,
    "mish": nn.Mish,
    "elu": nn.ELU,
    "selu": nn.SELU,
    "relu6": nn.ReLU6,
    "hard_sigmoid": nn.Hardsigmoid,
    "hard_swish": nn.Hardswish,
}


def activation_module(function: str, softmax_axis: int = -1) -> nn.Module:
    return nn.Softmax(softmax_axis) if function == "softmax" else _MODULES[function]()


def dropout_module(rate: float, spec: TensorSpec) -> nn.Module:
    if not (rate and spec.memory_order):
        return nn.Dropout(rate)
    leading = len(spec.shape) - 3
    return OrderedDropout(rate, [*range(leading + 1), *(leading + a for a in spec.memory_order)])


class GaussianSample(nn.Module):
    def forward(self, mean: Tensor, log_variance: Tensor) -> Tensor:
        if not self.training:
            return mean
        # `randn_like` would draw in the order of the mean's memory, which a rewrite may change.
        noise = torch.randn(mean.shape, dtype=mean.dtype, device=mean.device)
        return mean + (log_variance / 2).exp() * noise


class OrderedDropout(nn.Dropout):
    """Torch draws a mask in the order of its input's memory, which a rewrite may change."""

    def __init__(self, rate: float, order: Sequence[int]) -> None:
        super().__init__(rate)
        self.order = tuple(order)

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return x
        mask = torch.empty_permuted(x.shape, self.order, dtype=x.dtype, device=x.device)
        return x * mask.bernoulli_(1 - self.p).div_(1 - self.p)
