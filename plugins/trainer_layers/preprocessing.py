"""Layers that prepare or augment inputs."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Literal

from trainer.api import Field, Footprint, PureLayer, Specs, TensorSpec, TrainingOnly, lazy_module
from trainer_layers.bases import NeedsFloats, Rewritten, Weightless

if TYPE_CHECKING:
    from torch import Tensor, nn

    from trainer_layers import preprocessing_torch
else:
    preprocessing_torch = lazy_module("trainer_layers.preprocessing_torch")


class L2Norm(Rewritten, NeedsFloats, PureLayer):
    """Divides each sample by its Euclidean norm."""

    name = "preprocess_l2norm"

    epsilon: float = Field(0.001, gt=0, description="Added to the norm.")

    def forward(self, x: Tensor) -> Tensor:
        return preprocessing_torch.divide_by_norm(x, self.epsilon)


class Augmentation(NeedsFloats, Weightless):
    """Random in training, and the identity in inference."""

    pure_in_inference = True

    @property
    def per_sample(self) -> bool:
        return True

    def output_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        return [TensorSpec(inputs[0].chw)]

    def declared_traits(self, inputs: Specs) -> Iterable[object]:
        return [TrainingOnly()]

    def flops(self, inputs: Specs, outputs: Specs) -> int:
        return 0

    def footprint(self, inputs: Specs, outputs: Specs) -> Footprint:
        return Footprint(keeps_outputs=False, scratch=2 * inputs[0].size)


class Flip(Augmentation):
    """In training, mirrors each image with a chance of one half per direction."""

    name = "preprocess_flip"

    flip_direction: Literal["horizontal", "vertical", "horizontal_and_vertical"] = Field(
        "horizontal_and_vertical", description="Horizontal mirrors the width."
    )

    def build(self, inputs: Specs) -> nn.Module:
        axes = {"horizontal": -1, "vertical": -2}
        return preprocessing_torch.Flip([axes[w] for w in self.flip_direction.split("_and_")])


class Translate(Augmentation):
    """In training, shifts each image at random. The border is reflected."""

    name = "preprocess_translate"

    random_translate: float = Field(description="The largest shift, as a share of the size.")

    @property
    def deterministic(self) -> bool:
        return self.random_translate == 0

    def build(self, inputs: Specs) -> nn.Module:
        return preprocessing_torch.Translate(abs(self.random_translate))


LAYERS = (L2Norm, Flip, Translate)
