"""What several families of layers share."""

from collections.abc import Sequence
from typing import Annotated, Literal

from trainer.api import (
    ConfigError,
    Field,
    Footprint,
    Layer,
    Penalty,
    PureLayer,
    Specs,
    TensorSpec,
    WeightShapes,
)

Initializer = Literal[
    "zeros",
    "ones",
    "none",
    "lecun_normal",
    "lecun_uniform",
    "xavier_normal",
    "xavier_uniform",
    "he_normal",
    "he_uniform",
]
#: 1 is the channels, 2 the height and 3 the width.
Axis = Annotated[int, Field(ge=1, le=3)]
AXIS_HELP = "1 is the channels, 2 the height and 3 the width."
AXIS_NAMES = {-3: "channels", -2: "heights", -1: "widths"}


class SameShape(Layer):
    """The output has the shape of the first input."""

    def output_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        return inputs[:1]


class Weightless(Layer):
    """Builds a module, but says without torch that it stores nothing."""

    def weight_shapes(self, inputs: Specs) -> WeightShapes:
        return {}


class AnyStrides(Layer):
    """Its output keeps its input's `memory_order`, or lies the same for any input."""

    @property
    def takes_any_strides(self) -> bool:
        return True


class Rewritten(Layer):
    """The output has the shape of the first input, and is laid out anew."""

    def output_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        return [inputs[0].with_order()]


class View(Weightless, PureLayer):
    """Rearranges values without arithmetic."""

    def flops(self, inputs: Specs, outputs: Specs) -> int:
        return 0

    def footprint(self, inputs: Specs, outputs: Specs) -> Footprint:
        return Footprint(keeps_inputs=False, keeps_outputs=False)


class Decaying(Layer):
    weight_decay: float = Field(0, ge=0, description="Adds this times a weight to its gradient.")
    bias_decay: float = Field(0, ge=0, description="The same for biases.")

    def penalty(self, weight: str) -> Penalty:
        return Penalty(decay=self.bias_decay if is_bias(weight) else self.weight_decay)


class Weighted(Decaying):
    """A layer with matrices or filters."""

    disable_bias: bool = Field(False, description="Leave out the biases.")
    weight_initializer: Initializer = Field("xavier_uniform", description="How weights start.")
    bias_initializer: Initializer = Field("zeros", description="How biases start.")
    weight_regularizer: Literal["none", "l2norm"] = Field(
        "none", description="`l2norm` adds `k / 2` times the weights' squares to the loss."
    )
    weight_regularizer_constant: float = Field(1, ge=0, description="That `k`.")

    def penalty(self, weight: str) -> Penalty:
        regularized = self.weight_regularizer == "l2norm" and not is_bias(weight)
        return super().penalty(weight)._replace(l2=self.weight_regularizer_constant * regularized)

    def affine_shapes(self, weight: tuple[int, ...], prefix: str = "") -> WeightShapes:
        """A matrix or filter, and a bias along its first axis."""
        bias = {} if self.disable_bias else {f"{prefix}bias": weight[:1]}
        return {f"{prefix}weight": weight, **bias}


def is_bias(weight: str) -> bool:
    return "bias" in weight


def sequence_shape(spec: TensorSpec) -> tuple[int, int]:
    """The steps and the features of `1:T:F`."""
    channels, steps, features = spec.chw
    if channels != 1:
        raise ConfigError(f"needs a sequence of 1:T:F, not {spec}.")
    return steps, features


def expect_shape(spec: TensorSpec, shape: tuple[int, ...], role: str) -> None:
    if spec.shape != shape:
        raise ConfigError(f"needs {role} of {TensorSpec(shape)}, not {spec}.")
