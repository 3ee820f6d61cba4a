"""Layers where values enter the graph."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from trainer.api import (
    ConfigError,
    Count,
    Field,
    Footprint,
    InputLayer,
    PureLayer,
    Shape,
    Specs,
    TensorSpec,
    WeightShapes,
    lazy_module,
)
from trainer_layers.bases import AnyStrides, Weighted, Weightless, expect_shape

if TYPE_CHECKING:
    from torch import Tensor, nn

    from trainer_layers import sources_torch
else:
    sources_torch = lazy_module("trainer_layers.sources_torch")


class Input(AnyStrides, InputLayer):
    """An input of the model, or of a block."""

    name = "input"

    input_shape: Shape | None = Field(
        None, max_length=3, description="One sample: `C:H:W`, `H:W` or `W`. A block needs none."
    )
    time_steps: Count | None = Field(None, description="Makes a sample a sequence, `T:C:H:W`.")
    normalization: bool = Field(False, description="Map the range of each whole batch to 0 to 1.")
    standardization: bool = Field(
        False, description="Centre each sample, and give it a norm equal to its number of values."
    )

    @property
    def deterministic(self) -> bool:
        return True

    @property
    def per_sample(self) -> bool:
        return not self.normalization

    def sample_shape(self) -> tuple[int, ...]:
        if self.input_shape is None:
            raise ConfigError('needs the key "input_shape".')
        return (self.time_steps, *self.input_shape) if self.time_steps else self.input_shape

    def output_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        if inputs and self.input_shape is None and self.time_steps is None:
            return inputs
        shape = self.sample_shape()
        spec = TensorSpec.padded(shape[bool(self.time_steps) :])
        spec = spec.over_time(self.time_steps) if self.time_steps else spec
        for given in inputs:
            expect_shape(given, spec.shape, "an input")
        return inputs or [spec]

    def forward(self, x: Tensor) -> Tensor:
        x = sources_torch.normalize(x) if self.normalization else x
        return sources_torch.standardize(x) if self.standardization else x

    def flops(self, inputs: Specs, outputs: Specs) -> int:
        return 4 * outputs[0].size * (self.normalization + self.standardization)

    def footprint(self, inputs: Specs, outputs: Specs) -> Footprint:
        return Footprint(keeps_outputs=False)


class Constant(Weightless, PureLayer):
    """The same fixed values for every sample."""

    name = "constant"
    input_count = (0, 0)

    value: tuple[float, ...] = Field((0,), description="One number for all cells, or one for each.")
    shape: Shape | None = Field(None, description="By default, a row of the values.")

    def output_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        spec = TensorSpec.padded(self.shape or [len(self.value)])
        if len(self.value) not in (1, spec.size):
            raise ConfigError(
                f"{spec} takes 1 or {spec.size} values, not {len(self.value)}.", "value"
            )
        return [spec]

    def build(self, inputs: Specs) -> nn.Module:
        return sources_torch.Constant(self.value, self.output_specs(inputs)[0].shape)


class Weight(Weighted, PureLayer):
    """One trained tensor, the same for every sample. If it has an input, it does not use it."""

    name = "weight"
    input_count = (0, 1)

    dim: Shape = Field(max_length=4, description="`C:H:W`, with or without a leading `1:`.")

    def output_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        if self.dim[:-3] not in ((), (1,)):
            raise ConfigError("the first of four numbers in dim must be 1.", "dim")
        return [TensorSpec.padded(self.dim[-3:])]

    def weight_shapes(self, inputs: Specs) -> WeightShapes:
        return {"weight": self.output_specs(inputs)[0].shape}

    def build(self, inputs: Specs) -> nn.Module:
        return sources_torch.Weight(self.output_specs(inputs)[0].shape, self.weight_initializer)


LAYERS = (Input, Constant, Weight)
