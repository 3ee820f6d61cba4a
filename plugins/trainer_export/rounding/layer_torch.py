import torch
from torch import Tensor, nn

from trainer_export.rounding.grids import HIGHEST, LARGEST_WEIGHT, LOWEST, SMALLEST_SCALE

#: The share of a batch's extremes in the moving ones.
_MOMENTUM = 0.05
#: Only values this many times further out than a batch's usual extremes are cut off.
_HEADROOM = 2


class Rounding(nn.Module):
    """The gradient passes straight through, but for values outside the limits."""

    limits: Tensor
    usual: Tensor

    def __init__(self) -> None:
        super().__init__()
        # While they are equal, nothing has been seen, and nothing is rounded.
        self.register_buffer("limits", torch.zeros(2))
        self.register_buffer("usual", torch.zeros(2))

    def forward(self, x: Tensor) -> Tensor:
        if self.training:
            self._observe(x.detach())
        low, high = self.limits[0], self.limits[1]
        scale = ((high - low) / (HIGHEST - LOWEST)).clamp(min=SMALLEST_SCALE)
        zero = (LOWEST - low / scale).round()
        within = x.clamp((LOWEST - zero) * scale, (HIGHEST - zero) * scale)
        return torch.where(high > low, _to_steps(within, scale), x)

    def _observe(self, x: Tensor) -> None:
        seen = torch.stack([x.min().clamp(max=0), x.max().clamp(min=0)]).to(self.limits)
        seen = seen.where(seen.isfinite().all(), self.usual)
        self.usual.copy_(self.usual.lerp(seen, _MOMENTUM).where(self.usual.any(), seen))
        widest = seen.where(seen.abs() > self.limits.abs(), self.limits)
        self.limits.copy_(widest.clamp(*(_HEADROOM * self.usual)))


def rounded_weight(weight: Tensor, axis: int) -> Tensor:
    others = [other for other in range(weight.ndim) if other != axis % weight.ndim]
    largest = weight.detach().abs().amax(others, keepdim=True)
    return _to_steps(weight, largest.where(largest > 0, 1) / LARGEST_WEIGHT)


def _to_steps(x: Tensor, scale: Tensor) -> Tensor:
    return (x.detach() / scale).round() * scale + (x - x.detach())
