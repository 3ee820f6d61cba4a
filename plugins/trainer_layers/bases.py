"""What several families of layers share."""

from collections.abc import Iterable, Sequence
from typing import Annotated, ClassVar, Literal, NamedTuple

from trainer.api import (
    AlongAxes,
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
MASK_KEY = "reads_mask"


class MovesAxes(NamedTuple):
    """A trait: it mixes no values, and each of these axes of its input becomes another."""

    to: dict[int, int]


class ReadsZeros(NamedTuple):
    """A trait: it keeps the length of these axes, and reads zeros past their ends."""

    axes: tuple[int, ...]


class Causal:
    """A trait: no step of `1:T:F` changes the output of an earlier one."""


class UndefinedAtZero:
    """A trait: a zero in an input may make its output, or a gradient, infinite."""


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


class NeedsFloats(Layer):
    def float_inputs(self, inputs: Specs) -> Iterable[int]:
        """The inputs that must be `float32`."""
        return range(len(inputs))


class ValueByValue(Layer):
    def declared_traits(self, inputs: Specs) -> Iterable[object]:
        return [AlongAxes()]


class Maskable(Layer):
    """Its `input_count` includes the mask, which has the steps on the axis where its input has."""

    gives_way: ClassVar[bool | tuple[str, ...]] = (MASK_KEY,)

    reads_mask: bool = Field(
        False,
        description="The last input is 1 at each real step and 0 at the padding after them. "
        "An input's `pad_value` sets this where it is needed.",
    )

    def without_mask(self, inputs: Specs) -> Specs:
        fewest, most = self.input_count
        assert most is not None
        if self.reads_mask and len(inputs) == fewest:
            raise ConfigError(f"{MASK_KEY} needs a mask as one more input.", MASK_KEY)
        if not self.reads_mask and len(inputs) == most:
            wanted = f"{fewest} to {most - 1}" if fewest < most - 1 else str(fewest)
            noun = "input" if wanted == "1" else "inputs"
            raise ConfigError(f"{self.name} takes {wanted} {noun}, not {most}.", "input_layers")
        return inputs[:-1] if self.reads_mask else inputs

    def check_mask(self, inputs: Specs, of: int = 0, axes: Iterable[int] = (2,)) -> None:
        """The steps of the input `of` may lie along any of `axes`."""
        if len(self.without_mask(inputs)) == len(inputs):
            return
        one = TensorSpec([1, 1, 1])
        masks = [one.with_axis(axis, inputs[of].chw[axis - 1]) for axis in axes]
        if inputs[-1].shape not in [mask.shape for mask in masks]:
            wanted = " or ".join(dict.fromkeys(map(str, masks)))
            raise ConfigError(f"needs a last input of {wanted} as its mask, not {inputs[-1]}.")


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


class Decaying(NeedsFloats):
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
