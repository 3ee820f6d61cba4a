from collections.abc import Callable, Sequence
from typing import Any, Protocol

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.nn import functional

from trainer.api import TensorSpec
from trainer_layers.bases import Initializer
from trainer_layers.initializers_torch import initialize

#: Sums a tensor over some axes, which it may keep.
Total = Callable[[Tensor, list[int], bool], Tensor]


class Centring(Protocol):
    epsilon: float
    gamma_initializer: Initializer
    beta_initializer: Initializer


class PerFeature(Centring, Protocol):
    def feature_axis(self, spec: TensorSpec) -> int: ...


class Moving(PerFeature, Protocol):
    momentum: float
    across_processes: bool
    moving_mean_initializer: Initializer
    moving_variance_initializer: Initializer


class BatchNorm(nn.Module):
    """Unlike torch's, its moving variance is the biased one, and it trains on a single value."""

    running_mean: Tensor
    running_var: Tensor
    #: The default is for modules that were pickled without it.
    pools = False

    def __init__(self, layer: Moving, spec: TensorSpec) -> None:
        super().__init__()
        self.axis, self.epsilon = layer.feature_axis(spec), layer.epsilon
        self.rate, self.pools = 1 - layer.momentum, layer.across_processes
        self.length, fans = spec.shape[self.axis - 1], _kept_axes(spec, [self.axis])
        mean, variance, scale, shift = (
            initialize(torch.empty(self.length), initializer, fans)
            for initializer in (
                layer.moving_mean_initializer,
                layer.moving_variance_initializer,
                layer.gamma_initializer,
                layer.beta_initializer,
            )
        )
        self.register_buffer("running_mean", mean)
        self.register_buffer("running_var", variance)
        self.weight, self.bias = nn.Parameter(scale), nn.Parameter(shift)

    def forward(self, x: Tensor, mask: Tensor | None = None) -> Tensor:
        if self.training and self.pools and dist.is_initialized():
            real = torch.ones((), device=x.device) if mask is None else mask
            return self._normalize_real_steps(x, real, _sum_of_processes)
        if mask is not None and self.training:
            return self._normalize_real_steps(x, mask)
        if self.axis == 1:
            return self._normalize(x)
        # With fewer than four axes, the kernel has no memory layout to guess.
        rows = x.reshape(-1, self.length) if self.axis == 3 else x.flatten(0, 1)
        return self._normalize(rows).reshape_as(x)

    def _normalize_real_steps(self, x: Tensor, mask: Tensor, total: Total = torch.sum) -> Tensor:
        mean, variance = _moments(x, mask, [axis for axis in range(4) if axis != self.axis], total)
        has_steps = total(mask.detach().amax(), [], True).clamp(max=1)
        rate = self.rate * has_steps.to(self.running_mean.dtype)
        self.running_mean.data.lerp_(mean.detach().flatten().to(rate.dtype), rate)
        self.running_var.data.lerp_(variance.detach().flatten().to(rate.dtype), rate)
        scale = self.weight.view_as(mean) * (variance + self.epsilon).rsqrt()
        return (x - mean) * scale + self.bias.view_as(mean)

    def _normalize(self, x: Tensor) -> Tensor:
        if not self.training:
            statistics = self.running_mean, self.running_var
            return functional.batch_norm(x, *statistics, self.weight, self.bias, eps=self.epsilon)
        count = x.numel() // self.length
        if count == 1:
            self.running_mean.data.lerp_(x.detach().flatten().float(), self.rate)
            self.running_var.data.mul_(1 - self.rate)
            return x * 0 * self.weight.reshape_as(x) + self.bias.reshape_as(x)
        # The kernel averages unbiased variances, so it is handed one, and that is scaled back.
        unbiased = self.running_var * (count / (count - 1))
        y = functional.batch_norm(
            x, self.running_mean, unbiased, self.weight, self.bias, True, self.rate, self.epsilon
        )
        self.running_var.data.copy_(unbiased * ((count - 1) / count))
        return y


class GroupNorm(nn.Module):
    def __init__(self, layer: PerFeature, spec: TensorSpec, groups: int) -> None:
        super().__init__()
        self.axis, self.groups, self.epsilon = layer.feature_axis(spec), groups, layer.epsilon
        length, fans = spec.shape[self.axis - 1], _kept_axes(spec, [self.axis])
        self.weight = nn.Parameter(initialize(torch.empty(length), layer.gamma_initializer, fans))
        self.bias = nn.Parameter(initialize(torch.empty(length), layer.beta_initializer, fans))

    def forward(self, x: Tensor, mask: Tensor | None = None) -> Tensor:
        x = x.transpose(1, self.axis)
        if mask is not None:
            return self._over_real_steps(x, mask.transpose(1, self.axis)).transpose(1, self.axis)
        # With fewer than four axes, the kernel has no memory layout to guess.
        y = torch.group_norm(x.flatten(2), self.groups, self.weight, self.bias, self.epsilon)
        return y.reshape_as(x).transpose(1, self.axis)

    def _over_real_steps(self, x: Tensor, mask: Tensor) -> Tensor:
        groups: Tensor = x.unflatten(1, (self.groups, -1))
        mean, variance = _moments(groups, mask.unsqueeze(1), [2, 3, 4])
        y = ((groups - mean) * (variance + self.epsilon).rsqrt()).flatten(1, 2)
        return y * self.weight[:, None, None] + self.bias[:, None, None]


class RmsNorm(nn.Module):
    def __init__(
        self, spec: TensorSpec, axes: Sequence[int], epsilon: float, initializer: Initializer
    ) -> None:
        super().__init__()
        self.axes, self.epsilon, self.shape = tuple(axes), epsilon, _kept_axes(spec, axes)
        scale = torch.empty([spec.shape[axis - 1] for axis in axes])
        self.weight = nn.Parameter(initialize(scale, initializer, self.shape))

    def forward(self, x: Tensor) -> Tensor:
        x = x.to(self.weight.dtype)  # Squares overflow in half precision.
        mean_square = x.square().mean(self.axes, keepdim=True)
        return x * (mean_square + self.epsilon).rsqrt() * self.weight.reshape(self.shape)


class LayerNormOverAxes(nn.LayerNorm):
    """For axes that are not the last ones."""

    axes: tuple[int, ...]

    def forward(self, x: Tensor) -> Tensor:
        last = tuple(range(-len(self.axes), 0))
        return super().forward(x.movedim(self.axes, last)).movedim(last, self.axes)


def layer_norm(layer: Centring, spec: TensorSpec, axes: Sequence[int]) -> nn.Module:
    shape = [spec.shape[axis - 1] for axis in axes]
    if axes[0] == 4 - len(axes):
        module = nn.LayerNorm(shape, layer.epsilon)
    else:
        module = LayerNormOverAxes(shape, layer.epsilon)
        module.axes = tuple(axes)
    initialize(module.weight, layer.gamma_initializer, _kept_axes(spec, axes))
    initialize(module.bias, layer.beta_initializer, _kept_axes(spec, axes))
    return module


def _moments(
    x: Tensor, mask: Tensor, axes: list[int], total: Total = torch.sum
) -> tuple[Tensor, Tensor]:
    """The mean and the biased variance of the real steps."""
    count = total(mask.expand_as(x), axes, True).clamp(min=1)
    mean = total(x * mask, axes, True) / count
    return mean, total(((x - mean) * mask).square(), axes, True) / count


def _sum_of_processes(x: Tensor, axes: list[int], keepdim: bool) -> Tensor:
    """Torch's `SyncBatchNorm` runs only on GPUs, and knows no mask."""
    total: Tensor = _AllReduce.apply(x.sum(axes, keepdim))  # type: ignore[no-untyped-call]
    return total


class _AllReduce(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor) -> Tensor:
        dist.all_reduce(total := x.clone(memory_format=torch.contiguous_format))
        return total

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        return _AllReduce.forward(context, gradient)


def _kept_axes(spec: TensorSpec, axes: Sequence[int]) -> list[int]:
    return [length if axis in axes else 1 for axis, length in enumerate(spec.shape, start=1)]
