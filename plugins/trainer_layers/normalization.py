"""Batch and layer normalization."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from trainer.api import (
    BatchNorm,
    Field,
    Footprint,
    PureLayer,
    Specs,
    TensorSpec,
    WeightShapes,
    lazy_module,
)
from trainer_layers.bases import AXIS_HELP, AnyStrides, Axis, Decaying, Initializer, Rewritten

if TYPE_CHECKING:
    from torch import nn

    from trainer_layers import normalization_torch
else:
    normalization_torch = lazy_module("trainer_layers.normalization_torch")


class Normalization(Decaying):
    epsilon: float = Field(0.001, gt=0, description="Added to the variance.")
    gamma_initializer: Initializer = Field("ones", description="How the scale starts.")
    beta_initializer: Initializer = Field("zeros", description="How the shift starts.")

    def flops(self, inputs: Specs, outputs: Specs) -> int:
        return 4 * inputs[0].size

    def footprint(self, inputs: Specs, outputs: Specs) -> Footprint:
        return Footprint(keeps_outputs=False)


class BatchNormalization(Normalization):
    """Normalizes with the batch's statistics in training, and with moving ones in inference."""

    name = "batch_normalization"
    pure_in_inference = True

    axis: Axis | None = Field(
        None, description="The axis of the features: by default 1, or 3 if there is one channel."
    )
    momentum: float = Field(
        0.99, gt=0, lt=1, description="The share of a moving statistic that an update keeps."
    )
    moving_mean_initializer: Initializer = Field("zeros", description="How that mean starts.")
    moving_variance_initializer: Initializer = Field(
        "ones", description="How that variance starts."
    )

    def feature_axis(self, spec: TensorSpec) -> int:
        channels = spec.chw[0]
        return self.axis or (1 if channels > 1 else 3)

    def output_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        return inputs if self.feature_axis(inputs[0]) == 1 else [inputs[0].with_order()]

    def weight_shapes(self, inputs: Specs) -> WeightShapes:
        length = inputs[0].shape[self.feature_axis(inputs[0]) - 1]
        return dict.fromkeys(("weight", "bias", "running_mean", "running_var"), (length,))

    def declared_traits(self, inputs: Specs) -> Iterable[object]:
        return [BatchNorm(self.feature_axis(inputs[0]), self.epsilon, 1 - self.momentum)]

    def build(self, inputs: Specs) -> nn.Module:
        return normalization_torch.BatchNorm(self, inputs[0])


class LayerNormalization(Rewritten, AnyStrides, Normalization, PureLayer):
    """Normalizes each sample over some of its axes."""

    name = "layer_normalization"

    axis: tuple[Axis, ...] = Field(min_length=1, description=f"One or more axes. {AXIS_HELP}")

    @property
    def axes(self) -> list[int]:
        return sorted(set(self.axis))

    def weight_shapes(self, inputs: Specs) -> WeightShapes:
        return dict.fromkeys(("weight", "bias"), tuple(inputs[0].chw[a - 1] for a in self.axes))

    def build(self, inputs: Specs) -> nn.Module:
        return normalization_torch.layer_norm(self, inputs[0])


LAYERS = (BatchNormalization, LayerNormalization)
