import torch
from torch import Tensor, nn

from trainer.api import TensorSpec
from trainer_layers.indices_torch import has_values
from trainer_layers.padding.masks_torch import first_steps


class _AlongSteps(nn.Module):
    def __init__(self, axis: int, spec: TensorSpec, value: float) -> None:
        super().__init__()
        self.axis, self.steps, self.value = axis, spec.shape[axis - 1], value
        self.rank = len(spec.shape) + 1

    def aligned(self, real: Tensor) -> Tensor:
        """`[sample, step]`, to broadcast against the values."""
        places = (slice(None) if axis in (0, self.axis) else None for axis in range(self.rank))
        return real[tuple(places)]


class Trim(_AlongSteps):
    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        differs = (x != self.value).long().transpose(1, self.axis).flatten(2).sum(2)
        # A step is real if it, or any after it, differs.
        real = differs.sum(1, keepdim=True) - differs.cumsum(1) + differs > 0
        if has_values(x):
            longest = max(int(real.sum(1).max()), 1)
            x, real = x.narrow(self.axis, 0, longest), real[:, :longest]
        # The first step stands in for the padding, since the layers can take it: -1 is no id.
        is_real = self.aligned(real)
        first = _filled(x.narrow(self.axis, 0, 1), is_real.narrow(self.axis, 0, 1), 0)
        return torch.where(is_real, x, first), real[:, None, :, None].float()


class Fill(_AlongSteps):
    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        x = first_steps(x, self.axis, mask.shape[2])
        return _filled(x, self.aligned(mask.flatten(1) > 0), self.value)


class Restore(Fill):
    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        x = super().forward(x, mask)
        if not isinstance(x, Tensor) or x.shape[self.axis] == self.steps:
            return x
        shape = list(x.shape)
        shape[self.axis] = self.steps - shape[self.axis]
        return torch.cat([x, x.new_full(shape, self.value)], self.axis)


def _filled(x: Tensor, real: Tensor, value: float) -> Tensor:
    return torch.where(real, x, x.new_full((), value))
