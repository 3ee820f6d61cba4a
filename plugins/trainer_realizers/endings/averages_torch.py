from collections.abc import Callable, Sequence

from torch import Tensor, nn


def mean(tensors: Sequence[Tensor]) -> Tensor:
    return sum(tensors[1:], tensors[0]) / len(tensors)


def over_members(
    function: Callable[..., Tensor], tensors: Sequence[Tensor], members: int
) -> Tensor:
    """The mean of its results. `tensors` has each argument for all members, then any label."""
    count = len(tensors) - len(tensors) % members
    arguments, label = tensors[:count], tensors[count:]
    return mean([function(*arguments[index::members], *label) for index in range(members)])


class MeanPrediction(nn.Module):
    def __init__(self, predict: nn.Module, members: int) -> None:
        super().__init__()
        self.predict, self.members = predict, members

    def forward(self, *inputs: Tensor) -> Tensor:
        return over_members(self.predict, inputs, self.members)
