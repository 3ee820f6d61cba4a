"""Losses for plain values."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pydantic import field_validator

from trainer.api import ConfigError, Field, Specs, TensorSpec, lazy_module
from trainer_layers.losses.bases import Comparison, PureLoss

if TYPE_CHECKING:
    from torch import Tensor
    from torch.nn import functional
else:
    functional = lazy_module("torch.nn.functional")


class Mse(Comparison):
    """The mean squared error over all values. A second input is the label."""

    name = "mse"
    gives_way = ("ignore_label",)

    def loss(self, outputs: Tensor, labels: Tensor) -> Tensor:
        return functional.mse_loss(outputs, labels)

    def losses(self, outputs: Tensor, labels: Tensor) -> Tensor:
        return functional.mse_loss(outputs, labels, reduction="none")


class Mae(Comparison):
    """The mean absolute error over all values. A second input is the label."""

    name = "mae"
    gives_way = True

    def losses(self, outputs: Tensor, labels: Tensor) -> Tensor:
        return (outputs - labels).abs()


class Huber(Comparison):
    """Half the squared error up to `delta`, and linear beyond. A second input is the label."""

    name = "huber"
    gives_way = True

    delta: float = Field(1, gt=0, description="The error at which the loss turns linear.")

    def losses(self, outputs: Tensor, labels: Tensor) -> Tensor:
        return functional.huber_loss(outputs, labels, reduction="none", delta=self.delta)


class Quantile(Comparison):
    """The pinball loss, which makes each unit predict a quantile of the label.

    With several quantiles, the input has a unit for each and the label a width of 1.
    """

    name = "quantile"
    gives_way = True

    quantiles: tuple[float, ...] = Field(
        description="Each between 0 and 1.", examples=["0.1, 0.5, 0.9"]
    )

    @field_validator("quantiles")
    @classmethod
    def _are_fractions(cls, quantiles: tuple[float, ...]) -> tuple[float, ...]:
        if not quantiles or not all(0 < quantile < 1 for quantile in quantiles):
            raise ValueError("expected numbers between 0 and 1")
        return quantiles

    def label_shape(self, prediction: TensorSpec) -> TensorSpec:
        count = len(self.quantiles)
        if count == 1:
            return prediction
        if prediction.shape[-1] != count:
            raise ConfigError(f"{count} quantiles need an input of width {count}.", "quantiles")
        return prediction.with_axis(-1, 1)

    def losses(self, outputs: Tensor, labels: Tensor) -> Tensor:
        shortfall = labels - outputs
        return outputs.new_tensor(self.quantiles) * shortfall + (-shortfall).relu()


class Minimize(PureLoss):
    """The mean of its input. It needs no label, and is no output of the model."""

    name = "minimize"
    gives_way = True

    @property
    def predicts_from(self) -> int:
        return 0

    def label_spec(self, inputs: Specs) -> None:
        return None

    def losses(self, values: Tensor) -> Tensor:
        return values
