"""Functions of single values, and noise."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Literal

from trainer.api import (
    AlongAxes,
    ConfigError,
    Context,
    Field,
    Footprint,
    Graph,
    GraphRealizer,
    Loss,
    Node,
    PureLayer,
    Realizer,
    Specs,
    TensorSpec,
    TrainingOnly,
    lazy_module,
)
from trainer_layers.bases import AnyStrides, Axis, NeedsFloats, SameShape, Weightless, expect_shape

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
    "relu6",
    "hard_sigmoid",
    "hard_swish",
]


_SOFTMAX_HELP = (
    "What a softmax runs along: 1 is the channels, 2 the height and 3, the default, the width. In "
    "an output this axis then comes last, and `loss = cross` is the mean over the other two."
)


class Activation(AnyStrides, NeedsFloats, Weightless, PureLayer):
    """Applies a function to each value."""

    name = "activation"
    gives_way = ("softmax_axis",)

    activation: Function = Field(description="The function.")
    softmax_axis: Axis = Field(3, description=_SOFTMAX_HELP)

    @property
    def counted_from_last(self) -> int:
        """The axis of a softmax, whatever axes come before `C:H:W`."""
        return self.softmax_axis - 4

    def output_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        if "softmax_axis" in self.model_fields_set and self.activation != "softmax":
            raise ConfigError("softmax_axis needs activation = softmax.", "softmax_axis")
        return [inputs[0].with_order()] if self.activation == "softmax" else inputs

    def build(self, inputs: Specs) -> nn.Module:
        return activation_torch.activation_module(self.activation, self.counted_from_last)

    def declared_traits(self, inputs: Specs) -> Iterable[object]:
        axis = len(inputs[0].shape) + 1 + self.counted_from_last
        return [AlongAxes((axis,) if self.activation == "softmax" else ())]

    def footprint(self, inputs: Specs, outputs: Specs) -> Footprint:
        from_output = self.activation in ("relu", "sigmoid", "tanh", "softmax")
        return Footprint(keeps_inputs=not from_output, keeps_outputs=from_output)


class ActivationKey(Realizer):
    """Adds an `activation` layer after the section's layer."""

    name = "activation"
    gives_way = ("softmax_axis",)

    activation: Function = Field("none", description="A function for the output.")
    softmax_axis: Axis | None = Field(None, description=_SOFTMAX_HELP)

    def realize(self, node: Node, context: Context) -> list[Node]:
        keys = self.model_dump(exclude_none=True)
        return (
            [node] if keys == {"activation": "none"} else [node, node.then(Activation.name, **keys)]
        )


class ClassesLast(GraphRealizer):
    """Moves the axis of a softmax that is an output to the end, where classes always are."""

    name = "classes_last"
    gives_way = internal = True
    before = ("loss",)

    def realize(self, graph: Graph, context: Context) -> Graph:
        moved = {}
        for node in graph:
            layer, readers = node.resolution and node.layer, graph.readers(node.name)
            axis = layer.softmax_axis if isinstance(layer, Activation) else 3
            if axis != 3 and all(n.resolution and isinstance(n.layer, Loss) for n in readers):
                direction = [*(other for other in (1, 2, 3) if other != axis), axis]
                last = node.derive("classes_last", "permute", node.inputs, direction=direction)
                moved[node.name] = [
                    last,
                    node.with_properties(softmax_axis=3).replace(inputs=[last]),
                ]
        return graph.substitute(moved) if moved else graph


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
