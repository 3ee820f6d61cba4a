"""Layers where values enter the graph."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Literal

from trainer.api import (
    ConfigError,
    Count,
    Field,
    Footprint,
    Graph,
    InputLayer,
    Loss,
    Node,
    PureLayer,
    Shape,
    Specs,
    TensorSpec,
    WeightShapes,
    lazy_module,
)
from trainer_layers.bases import AnyStrides, NeedsFloats, Weighted, Weightless, expect_shape

if TYPE_CHECKING:
    from torch import Tensor, nn

    from trainer_layers import sources_torch
else:
    sources_torch = lazy_module("trainer_layers.sources_torch")

_WHOLE_NUMBERS = {
    "bool": range(2),
    "uint8": range(2**8),
    **{f"int{bits}": range(-(2 ** (bits - 1)), 2 ** (bits - 1)) for bits in (8, 16, 32, 64)},
}


class Input(AnyStrides, NeedsFloats, InputLayer):
    """An input of the model, or of a block."""

    name = "input"
    gives_way = ("dtype", "pad_value")

    input_shape: Shape | None = Field(
        None, max_length=3, description="One sample: `C:H:W`, `H:W` or `W`. A block needs none."
    )
    time_steps: Count | None = Field(None, description="Makes a sample a sequence, `T:C:H:W`.")
    dtype: Literal["float32", "float64", "int64", "int32", "int16", "int8", "uint8", "bool"] = (
        Field(
            "float32",
            description="What the data arrives as. Only `float32` is scaled or standardized.",
        )
    )
    pad_value: float | None = Field(
        None,
        description="For sequences of varying length: the last steps whose values all equal this "
        "are padding, which changes no result.",
    )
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

    def sample_dtype(self) -> str:
        return self.dtype

    def sample_padding(self) -> float | None:
        return self.pad_value

    @property
    def rescales(self) -> bool:
        return self.normalization or self.standardization

    def output_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        if self.rescales and (self.dtype != "float32" or self.pad_value is not None):
            key = "normalization" if self.normalization else "standardization"
            raise ConfigError(f"{key} needs float32 data without a pad_value.", key)
        if inputs and "dtype" in self.model_fields_set and inputs[0].dtype != self.dtype:
            message = f"dtype is {self.dtype}, but {{inputs}} gives {inputs[0].dtype}."
            raise ConfigError(message, "dtype")
        if inputs and self.input_shape is None and self.time_steps is None:
            return inputs
        shape = self.sample_shape()
        spec = TensorSpec(TensorSpec.padded(shape[bool(self.time_steps) :]).shape, self.dtype)
        spec = spec.over_time(self.time_steps) if self.time_steps else spec
        for given in inputs:
            expect_shape(given, spec.shape, "an input")
        if self.pad_value is not None:
            self._check_padding(self.pad_value, spec)
        return inputs or [spec]

    def _check_padding(self, value: float, spec: TensorSpec) -> None:
        numbers = _WHOLE_NUMBERS.get(self.dtype)
        if numbers and not (value.is_integer() and int(value) in numbers):
            raise ConfigError(f"{self.dtype} cannot hold a pad_value of {value:g}.", "pad_value")
        has_steps = self.time_steps > 1 if self.time_steps else spec.shape[0] == 1 < spec.size
        if not has_steps:
            message = f"pad_value needs several steps: T, T:F, or time_steps. {spec} has none."
            raise ConfigError(message, "pad_value")

    def float_inputs(self, inputs: Specs) -> Iterable[int]:
        return range(len(inputs)) if self.rescales else []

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

    def float_inputs(self, inputs: Specs) -> Iterable[int]:
        return []

    def build(self, inputs: Specs) -> nn.Module:
        return sources_torch.Weight(self.output_specs(inputs)[0].shape, self.weight_initializer)


def check_dtypes(graph: Graph) -> None:
    """Refuse a layer that needs floats, and is given an input's values of another `dtype`."""
    layers = (node.layer for node in graph if node.resolution)
    if all(layer.sample_dtype() == "float32" for layer in layers if isinstance(layer, InputLayer)):
        return
    for node in graph.with_nodes(graph.in_order()).walk():
        _check_floats(node)


def _check_floats(node: Node) -> None:
    if node.resolution is None:
        return
    needed: Iterable[int] = [0] if isinstance(node.layer, Loss) else []
    if isinstance(node.layer, NeedsFloats):
        needed = node.layer.float_inputs(node.input_specs)
    for index in needed:
        if (dtype := node.input_specs[index].dtype) != "float32":
            message = (
                f"{node.type} needs float32, and is given {dtype}. Put an embedding before it, "
                "or leave dtype out of the input's section."
            )
            raise ConfigError(message, "input_layers", node.origin)


LAYERS = (Input, Constant, Weight)
