"""The layers that the `prepare_inputs` realizer puts around a model's own."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from trainer.api import Field, Footprint, PureLayer, Specs, TensorSpec, lazy_module
from trainer_layers.bases import AnyStrides, Weightless

if TYPE_CHECKING:
    from torch import nn

    from trainer_layers.padding import layers_torch
else:
    layers_torch = lazy_module("trainer_layers.padding.layers_torch")


class AlongSteps(AnyStrides, Weightless):
    """Specs always have all steps, though the tensors of a trimmed batch have fewer."""

    gives_way = internal = True

    axis: int = Field(description="The axis of the steps.")

    def flops(self, inputs: Specs, outputs: Specs) -> int:
        return 0

    def footprint(self, inputs: Specs, outputs: Specs) -> Footprint:
        return Footprint(keeps_inputs=False, keeps_outputs=False)


class TrimPadding(AlongSteps):
    """Cuts a batch to its longest sample. Output 1 is the mask, `1:T:1`.

    It does not claim to be deterministic: a cache could not hold batches of differing lengths.
    """

    name = "trim_padding"
    pure_in_inference = True

    pad_value: float = Field(description="What a padded step is full of.")

    @property
    def per_sample(self) -> bool:
        return True

    def output_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        return [inputs[0].with_order(), TensorSpec([1, inputs[0].shape[self.axis - 1], 1])]

    def build(self, inputs: Specs) -> nn.Module:
        # As a float, it would be compared with rounded ids.
        value = self.pad_value if "float" in inputs[0].dtype else int(self.pad_value)
        return layers_torch.Trim(self.axis, inputs[0], value)


class FillPadding(AlongSteps, PureLayer):
    """Reads values and a mask. It cuts the values to the mask's steps, and fills the padding."""

    name = "fill_padding"
    input_count = (2, 2)

    value: int = Field(0, description="What the padded steps become.")

    def output_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        return [inputs[0].with_order()]

    def build(self, inputs: Specs) -> nn.Module:
        return layers_torch.Fill(self.axis, inputs[0], self.value)


class RestorePadding(FillPadding):
    """Also gives a trimmed batch all its steps again."""

    name = "restore_padding"

    def build(self, inputs: Specs) -> nn.Module:
        return layers_torch.Restore(self.axis, inputs[0], self.value)


LAYERS = (TrimPadding, FillPadding, RestorePadding)
