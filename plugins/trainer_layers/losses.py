"""The ends of a graph, which take labels."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, cast

from trainer.api import Count, Field, Loss, PureLayer, Specs, TensorSpec, WeightShapes, lazy_module
from trainer_layers.bases import AnyStrides

if TYPE_CHECKING:
    from torch import Tensor, nn
    from torch.nn import functional

    from trainer_layers import losses_torch
else:
    functional = lazy_module("torch.nn.functional")
    losses_torch = lazy_module("trainer_layers.losses_torch")


class Mse(AnyStrides, Loss, PureLayer):
    """The mean squared error over all values."""

    name = "mse"

    def loss(self, outputs: Tensor, labels: Tensor) -> Tensor:
        return functional.mse_loss(outputs, labels)


class CrossSigmoid(AnyStrides, Loss, PureLayer):
    """The mean binary cross-entropy of logits. It predicts their sigmoid."""

    name = "cross_sigmoid"
    task = "flags"

    def forward(self, x: Tensor) -> Tensor:
        return x.sigmoid()

    def loss(self, outputs: Tensor, labels: Tensor) -> Tensor:
        return functional.binary_cross_entropy_with_logits(outputs, labels)


class CrossSoftmax(AnyStrides, Loss, PureLayer):
    """The cross-entropy of logits along the width, summed over rows. It predicts their softmax."""

    name = "cross_softmax"
    task = "classes"
    takes_class_numbers = True

    def forward(self, x: Tensor) -> Tensor:
        return x.softmax(-1)

    def loss(self, outputs: Tensor, labels: Tensor) -> Tensor:
        rows = outputs.flatten(0, -2)
        labels = labels.flatten(0, -2 if labels.is_floating_point() else -1)
        mean, rows_per_sample = functional.cross_entropy(rows, labels), len(rows) // len(outputs)
        return mean if rows_per_sample == 1 else mean * rows_per_sample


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


LAYERS = (Mse, CrossSigmoid, CrossSoftmax, CentroidKnn)
