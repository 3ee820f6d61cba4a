import torch
from torch import Tensor, nn

from trainer_layers.indices_torch import as_indices


def gather(data: Tensor, axis: int, indices: Tensor) -> Tensor:
    return torch.gather(data, axis, as_indices(indices, data.shape[axis], "the axis's length"))


def scatter_sum(values: Tensor, axis: int, indices: Tensor, length: int) -> Tensor:
    zeros = values.new_zeros(*values.shape[:axis], length, *values.shape[axis + 1 :])
    return zeros.scatter_add(axis, as_indices(indices, length, "length"), values)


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
