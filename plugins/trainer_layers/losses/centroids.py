"""A classifier that learns without gradients."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, cast

from trainer.api import Count, Field, Loss, Specs, TensorSpec, WeightShapes, lazy_module

if TYPE_CHECKING:
    from torch import Tensor, nn

    from trainer_layers import losses_torch
else:
    losses_torch = lazy_module("trainer_layers.losses_torch")


class CentroidKnn(Loss):
    """Scores each class by minus the distance to the mean of its training samples.

    It learns in one epoch, without an optimizer, and passes no gradient back. Its loss is the
    distance to the right class. As in NNTrainer, a class without samples scores 0, the best.
    """

    name = "centroid_knn"
    task = "classes"
    pure_in_inference = True

    num_class: Count = Field(description="The number of classes.")

    def output_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        return [TensorSpec([1, 1, self.num_class])]

    def weight_shapes(self, inputs: Specs) -> WeightShapes:
        return {"centroids": (self.num_class, inputs[0].size), "counts": (self.num_class,)}

    def build(self, inputs: Specs) -> nn.Module:
        return losses_torch.Centroids(self.num_class, inputs[0].size)

    def loss(self, outputs: Tensor, labels: Tensor) -> Tensor:
        """Of the scores, where other losses have the layer's input."""
        return -outputs.gather(-1, labels.argmax(-1, keepdim=True)).mean()

    def criterion(self, module: nn.Module) -> Callable[[Tensor, Tensor], Tensor]:
        def learn_and_measure(features: Tensor, labels: Tensor) -> Tensor:
            if module.training:
                cast("losses_torch.Centroids", module).learn(features, labels)
            return self.loss(module(features.detach()), labels)

        return learn_and_measure

    def flops(self, inputs: Specs, outputs: Specs) -> int:
        return 3 * self.num_class * inputs[0].size
