"""Between torch's order of an image's axes, and the one that our kernels take."""

from torch import Tensor


def channels_last(x: Tensor) -> Tensor:
    return x.permute(0, 2, 3, 1).contiguous()


def channels_first(x: Tensor) -> Tensor:
    return x.permute(0, 3, 1, 2)


def sum_by_channel(x: Tensor) -> Tensor:
    """Whole lines first, which fill vectors."""
    return channels_last(x).flatten(2).sum((0, 1)).view(-1, x.shape[1]).sum(0)
