"""What the modules that meet padding share. A mask is 1 at each real step and 0 at padding."""

import torch
from torch import Tensor


def first_steps(x: Tensor, axis: int, count: int) -> Tensor:
    """`x` has all steps, and the batch that it meets may have been trimmed to `count`."""
    is_traced = not isinstance(count, int)
    return x if is_traced or x.shape[axis] <= count else x.narrow(axis, 0, count)


def reverse_steps(x: Tensor, real: Tensor) -> Tensor:
    """Each sample's real steps in the opposite order. The steps are axis 0 of both."""
    seen = (real > 0).long().cumsum(0)
    places = torch.ones_like(seen).cumsum(0) - 1
    return x.gather(0, torch.where(real > 0, seen[-1:] - seen, places).expand_as(x))


def last_step(x: Tensor, real: Tensor) -> Tensor:
    """Each sample's last real step, or zeros if it has none. The steps are axis 0 of both."""
    lengths = (real > 0).long().sum(0, keepdim=True)
    last = x.gather(0, (lengths - 1).clamp(min=0).expand_as(x[:1]))
    return torch.where(lengths > 0, last, 0.0)
