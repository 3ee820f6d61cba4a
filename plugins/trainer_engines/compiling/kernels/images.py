"""Between torch's order of an image's axes, and the one that our kernels take."""

from torch import Tensor

from trainer_engines.compiling.kernels.library import WIDEST


def channels_last(x: Tensor) -> Tensor:
    return x.permute(0, 2, 3, 1).contiguous()


def channels_first(x: Tensor) -> Tensor:
    return x.permute(0, 3, 1, 2)


def sum_by_channel(x: Tensor) -> Tensor:
    """In two steps, so that each thread reads its own samples in order, and in whole vectors."""
    cells, channels = channels_last(x), x.shape[1]
    parts = cells.flatten(2).sum(1) if channels % WIDEST else cells.sum(2)
    return parts.view(-1, channels).sum(0)
