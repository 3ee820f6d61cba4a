"""Keys and shapes. Nothing here imports torch, so `trainer check` stays fast."""

from __future__ import annotations

from typing import TYPE_CHECKING

from trainer.api import Field, PureLayer, Specs, WeightShapes, lazy_module

if TYPE_CHECKING:
    from torch import nn

    from . import layers_torch
else:
    layers_torch = lazy_module("trainer_template.layers_torch")


class Gate(PureLayer):
    """Multiplies each feature by the sigmoid of itself times a learnt slope."""

    name = "template_gate"

    slope: float = Field(1.0, description="The slope that every feature starts with.")

    def output_specs(self, inputs: Specs) -> Specs:
        return inputs

    def weight_shapes(self, inputs: Specs) -> WeightShapes:
        return {"slope": (inputs[0].shape[-1],)}

    def build(self, inputs: Specs) -> nn.Module:
        return layers_torch.Gate(inputs[0].shape[-1], self.slope)
