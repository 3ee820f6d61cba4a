"""The two things that are rounded: a layer's weight, and the values between layers."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from trainer.api import (
    AlongAxes,
    Blueprint,
    Layer,
    Reparametrization,
    Specs,
    TensorSpec,
    WeightShapes,
    lazy_module,
)

if TYPE_CHECKING:
    from torch import Tensor, nn

    from trainer_export.rounding import layer_torch
else:
    layer_torch = lazy_module("trainer_export.rounding.layer_torch")


class Rounding(Layer):
    """Rounds to 256 steps, over a range that follows the values that it sees in training."""

    name = "int8_rounding"
    gives_way = internal = True
    pure_in_inference = weights_are_optional = True

    @property
    def takes_any_strides(self) -> bool:
        return True

    def output_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        return inputs

    def weight_shapes(self, inputs: Specs) -> WeightShapes:
        return {"limits": (2,), "usual": (2,)}

    def declared_traits(self, inputs: Specs) -> Iterable[object]:
        return [AlongAxes()]

    def build(self, inputs: Specs) -> nn.Module:
        return layer_torch.Rounding()


class RoundedWeight(Reparametrization):
    """Marks whatever a section with the key becomes. It rounds once it has been told an axis."""

    name = "quantize"

    #: The axis of `weight` that counts the outputs. Each has a scale of its own.
    axis: int | None = None

    def additions(self, weight: str, shape: tuple[int, ...]) -> WeightShapes | None:
        return {} if weight == "weight" and self.axis is not None else None

    def apply(self, weight: Tensor, additions: Mapping[str, Tensor], training: bool) -> Tensor:
        return layer_torch.rounded_weight(weight, self.axis or 0)


def is_rounded(blueprint: Blueprint) -> bool:
    return any(node.type == Rounding.name for node in blueprint.graph.walk())
