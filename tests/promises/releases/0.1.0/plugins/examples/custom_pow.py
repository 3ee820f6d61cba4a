"""A layer without weights, and a loss."""

from torch import Tensor

from trainer.api import Component, Field, Loss, PureLayer, hookimpl


class Pow(PureLayer):
    """Raises each value to a power."""

    name = "custom_pow"

    exponent: float = Field(1, description="The power.")

    def forward(self, x: Tensor) -> Tensor:
        return x.pow(self.exponent)


class MeanAbsoluteError(Loss):
    """The mean distance between the prediction and the label."""

    name = "mae_loss"

    def loss(self, outputs: Tensor, labels: Tensor) -> Tensor:
        return (outputs - labels).abs().mean()


@hookimpl
def trainer_components() -> list[type[Component]]:
    return [Pow, MeanAbsoluteError]
