import torch
from torch import Tensor, nn

from trainer_layers.indices_torch import as_indices


def gather(data: Tensor, axis: int, indices: Tensor) -> Tensor:
    return torch.gather(data, axis, as_indices(indices, data.shape[axis], "the axis's length"))


def pad(x: Tensor, axis: int, cells: tuple[int, int], value: float) -> Tensor:
    return nn.functional.pad(x, (0, 0) * (3 - axis) + cells, value=value)


class Concat(nn.Module):
    def __init__(self, axis: int) -> None:
        super().__init__()
        self.axis = axis

    def forward(self, *inputs: Tensor) -> Tensor:
        return torch.cat(inputs, self.axis)


class Split(nn.Module):
    def __init__(self, axis: int, length: int) -> None:
        super().__init__()
        self.axis, self.length = axis, length

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        parts: tuple[Tensor, ...] = x.split(self.length, self.axis)
        return parts
