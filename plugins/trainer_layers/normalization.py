"""Batch, group, layer and RMS normalization."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from trainer.api import (
    AlongAxes,
    BatchNorm,
    ConfigError,
    Count,
    Field,
    Footprint,
    PureLayer,
    Specs,
    TakesMask,
    TensorSpec,
    WeightShapes,
    lazy_module,
)
from trainer_layers.bases import (
    AXIS_HELP,
    MASK_KEY,
    AnyStrides,
    Axis,
    Decaying,
    Initializer,
    Maskable,
    Rewritten,
)

if TYPE_CHECKING:
    from torch import nn

    from trainer_layers import normalization_torch
else:
    normalization_torch = lazy_module("trainer_layers.normalization_torch")


class Normalization(Decaying):
    epsilon: float = Field(0.001, gt=0, description="Added to the variance.")
    gamma_initializer: Initializer = Field("ones", description="How the scale starts.")

    def flops(self, inputs: Specs, outputs: Specs) -> int:
        return 4 * inputs[0].size

    def footprint(self, inputs: Specs, outputs: Specs) -> Footprint:
        return Footprint(keeps_outputs=False)


class Centring(Normalization):
    beta_initializer: Initializer = Field("zeros", description="How the shift starts.")


class PerFeature(Maskable, Centring):
    """Has a scale and a shift for each index of one axis."""

    input_count = (1, 2)

    axis: Axis | None = Field(
        None, description="The axis of the features: by default 1, or 3 if there is one channel."
    )

    def feature_axis(self, spec: TensorSpec) -> int:
        channels = spec.chw[0]
        return self.axis or (1 if channels > 1 else 3)

    def features(self, spec: TensorSpec) -> int:
        return spec.shape[self.feature_axis(spec) - 1]

    def output_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        is_whole_sample = self.reads_mask and inputs[-1].shape == (1, 1, 1)
        if is_whole_sample:
            self.without_mask(inputs)
        else:
            self.check_mask(inputs, axes=sorted({1, 2, 3} - {self.feature_axis(inputs[0])}))
        return [inputs[0].with_order()]

    def declared_traits(self, inputs: Specs) -> Iterable[object]:
        return [TakesMask(MASK_KEY)]


class BatchNormalization(PerFeature):
    """Normalizes with the batch's statistics in training, and with moving ones in inference."""

    name = "batch_normalization"
    pure_in_inference = True
    gives_way = ("across_processes",)

    across_processes: bool = Field(
        False, description="Under `torchrun`, take the statistics of all processes' samples."
    )
    momentum: float = Field(
        0.99, gt=0, lt=1, description="The share of a moving statistic that an update keeps."
    )
    moving_mean_initializer: Initializer = Field("zeros", description="How that mean starts.")
    moving_variance_initializer: Initializer = Field(
        "ones", description="How that variance starts."
    )

    def output_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        rewritten = super().output_specs(inputs)
        return inputs[:1] if self.feature_axis(inputs[0]) == 1 else rewritten

    def weight_shapes(self, inputs: Specs) -> WeightShapes:
        length = self.features(inputs[0])
        return dict.fromkeys(("weight", "bias", "running_mean", "running_var"), (length,))

    def declared_traits(self, inputs: Specs) -> Iterable[object]:
        norm = BatchNorm(self.feature_axis(inputs[0]), self.epsilon, 1 - self.momentum)
        return [norm, *super().declared_traits(inputs)]

    def build(self, inputs: Specs) -> nn.Module:
        return normalization_torch.BatchNorm(self, inputs[0])


class GroupNormalization(PerFeature, PureLayer):
    """Normalizes each group of a sample's features, over the group and all other axes."""

    name = "group_normalization"
    gives_way = True

    groups: Count = Field(description="The number of groups, which must divide the features.")

    def weight_shapes(self, inputs: Specs) -> WeightShapes:
        length = self.features(inputs[0])
        if length % self.groups:
            message = (
                f"the {length} features of {{inputs}} do not divide into {self.groups} groups."
            )
            raise ConfigError(message, "groups")
        return dict.fromkeys(("weight", "bias"), (length,))

    def build(self, inputs: Specs) -> nn.Module:
        return normalization_torch.GroupNorm(self, inputs[0], self.groups)


class OverAxes(Rewritten, AnyStrides, Normalization, PureLayer):
    axis: tuple[Axis, ...] = Field(min_length=1, description=f"One or more axes. {AXIS_HELP}")

    @property
    def axes(self) -> list[int]:
        return sorted(set(self.axis))

    def lengths(self, spec: TensorSpec) -> tuple[int, ...]:
        return tuple(spec.chw[axis - 1] for axis in self.axes)

    def declared_traits(self, inputs: Specs) -> Iterable[object]:
        return [AlongAxes(tuple(self.axes))]


class LayerNormalization(OverAxes, Centring):
    """Normalizes each sample over some of its axes."""

    name = "layer_normalization"

    def weight_shapes(self, inputs: Specs) -> WeightShapes:
        return dict.fromkeys(("weight", "bias"), self.lengths(inputs[0]))

    def build(self, inputs: Specs) -> nn.Module:
        return normalization_torch.layer_norm(self, inputs[0], self.axes)


class RmsNormalization(OverAxes):
    """Divides each sample by its root mean square over some of its axes, and scales it."""

    name = "rms_normalization"
    gives_way = True

    axis: tuple[Axis, ...] = Field((3,), min_length=1, description=f"One or more axes. {AXIS_HELP}")
    epsilon: float = Field(0.001, gt=0, description="Added to the mean square.")

    def weight_shapes(self, inputs: Specs) -> WeightShapes:
        if "bias_decay" in self.model_fields_set:
            raise ConfigError("it has no bias for bias_decay to act on.", "bias_decay")
        return {"weight": self.lengths(inputs[0])}

    def build(self, inputs: Specs) -> nn.Module:
        return normalization_torch.RmsNorm(
            inputs[0], self.axes, self.epsilon, self.gamma_initializer
        )

    def footprint(self, inputs: Specs, outputs: Specs) -> Footprint:
        return Footprint(keeps_outputs=False, keeps=inputs[0].size)


LAYERS = (BatchNormalization, GroupNormalization, LayerNormalization, RmsNormalization)
