"""Functions of single values, and noise."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Literal

from trainer.api import (
    AlongAxes,
    Context,
    Field,
    Footprint,
    Node,
    PureLayer,
    Realizer,
    Specs,
    TensorSpec,
    TrainingOnly,
    lazy_module,
)
from trainer_layers.bases import AnyStrides, NeedsFloats, SameShape, Weightless, expect_shape

if TYPE_CHECKING:
    from torch import nn

    from trainer_layers import activation_torch
else:
    activation_torch = lazy_module("trainer_layers.activation_torch")

Function = Literal[
    "none",
    "relu",
    "leaky_relu",
    "sigmoid",
    "tanh",
    "softmax",
    "swish",
    "gelu",
    "tanh_gelu",
    "sigmoid_gelu",
    "softplus",
    "mish",
    "elu",
    "selu",
]


class Activation(AnyStrides, NeedsFloats, Weightless, PureLayer):
    """Applies a function to each value."""

    name = "activation"

    activation: Function = Field(description="The function. Softmax runs along the width.")

    def output_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        return [inputs[0].with_order()] if self.activation == "softmax" else inputs

    def build(self, inputs: Specs) -> nn.Module:
        return activation_torch.activation_module(self.activation)

    def declared_traits(self, inputs: Specs) -> Iterable[object]:
        return [AlongAxes((len(inputs[0].shape),) if self.activation == "softmax" else ())]

    def footprint(self, inputs: Specs, outputs: Specs) -> Footprint:
        from_output = self.activation in ("relu", "sigmoid", "tanh", "softmax")
        return Footprint(keeps_inputs=not from_output, keeps_outputs=from_output)


class ActivationKey(Realizer):
    """Adds an `activation` layer after the section's layer."""

    name = "activation"

    activation: Function = Field("none", description="A function for the output.")

    def realize(self, node: Node, context: Context) -> list[Node]:
        if self.activation == "none":
            return [node]
        return [node, node.then(Activation.name, activation=self.activation)]


class Dropout(SameShape, AnyStrides, NeedsFloats, Weightless):
    """In training, zeroes values at random and scales the others up."""

    name = "dropout"
    pure_in_inference = True

    dropout_rate: float = Field(0, ge=0, lt=1, description="The chance that a value is zeroed.")

    @property
    def deterministic(self) -> bool:
        return self.dropout_rate == 0

    @property
    def per_sample(self) -> bool:
        return True

    def build(self, inputs: Specs) -> nn.Module:
        return activation_torch.dropout_module(self.dropout_rate, inputs[0])

    def declared_traits(self, inputs: Specs) -> Iterable[object]:
        return [TrainingOnly(), AlongAxes()]

    def flops(self, inputs: Specs, outputs: Specs) -> int:
        return 0

    def footprint(self, inputs: Specs, outputs: Specs) -> Footprint:
        return Footprint(keeps_inputs=False, keeps_outputs=False, keeps=inputs[0].size)


class GaussianSample(AnyStrides, NeedsFloats, Weightless):
    """A normal draw from `mean, log_variance` in training, and the mean in inference."""

    name = "gaussian_sample"
    gives_way = True
    input_count = (2, 2)
    pure_in_inference = True

    @property
    def per_sample(self) -> bool:
        return True

    def output_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        expect_shape(inputs[1], inputs[0].shape, "a log variance")
        return inputs[:1]

    def build(self, inputs: Specs) -> nn.Module:
        return activation_torch.GaussianSample()

    def declared_traits(self, inputs: Specs) -> Iterable[object]:
        return [TrainingOnly(), AlongAxes()]

    def flops(self, inputs: Specs, outputs: Specs) -> int:
        return 0

    def footprint(self, inputs: Specs, outputs: Specs) -> Footprint:
        return Footprint(keeps_inputs=False, keeps_outputs=False, keeps=2 * inputs[0].size)


LAYERS = (Activation, Dropout, GaussianSample)
