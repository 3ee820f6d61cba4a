"""Stochastic depth: in training, some samples skip a branch."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from trainer.api import (
    AlongAxes,
    Context,
    Field,
    Footprint,
    Layer,
    Node,
    Realizer,
    Specs,
    TrainingOnly,
    WeightShapes,
    lazy_module,
)
from trainer_realizers.shaping.naming import behind

if TYPE_CHECKING:
    from torch import nn

    from trainer_realizers.shaping import drop_path_torch
else:
    drop_path_torch = lazy_module("trainer_realizers.shaping.drop_path_torch")


class DropPathKey(Realizer):
    """Adds a `drop_path` layer after the section's dropout, and before its residual sum."""

    name = "drop_path"
    gives_way = True
    after = ("residual",)

    drop_path: float = Field(0, ge=0, lt=1, description="The chance that a sample is zeroed.")

    def realize(self, node: Node, context: Context) -> list[Node]:
        if not self.drop_path:
            return [node]
        if "residual" in node.properties:  # Our own key is gone by now.
            context.warn("drop_path zeroes the sum of a plugin's residual too.", "drop_path")
        return [node, behind(node, "drop_path", DropPath.name, drop_path_rate=self.drop_path)]


class DropPath(Layer):
    """In training, zeroes whole samples at random and scales the others up."""

    name = "drop_path"
    gives_way = True
    pure_in_inference = True

    drop_path_rate: float = Field(ge=0, lt=1, description="The chance that a sample is zeroed.")

    @property
    def per_sample(self) -> bool:
        return True

    @property
    def takes_any_strides(self) -> bool:
        return True

    def output_specs(self, inputs: Specs) -> Specs:
        return inputs

    def weight_shapes(self, inputs: Specs) -> WeightShapes:
        return {}

    def build(self, inputs: Specs) -> nn.Module:
        return drop_path_torch.DropPath(self.drop_path_rate)

    def declared_traits(self, inputs: Specs) -> Iterable[object]:
        return [TrainingOnly(), AlongAxes()]

    def flops(self, inputs: Specs, outputs: Specs) -> int:
        return 0

    def footprint(self, inputs: Specs, outputs: Specs) -> Footprint:
        return Footprint(keeps_inputs=False, keeps_outputs=False, keeps=1)
