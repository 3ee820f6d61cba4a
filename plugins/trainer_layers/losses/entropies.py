"""The cross-entropies of logits."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

from trainer.api import ConfigError, Field, Specs, TensorSpec, lazy_module
from trainer_layers.losses.bases import Comparison

if TYPE_CHECKING:
    from torch import Tensor
    from torch.nn import functional
else:
    functional = lazy_module("torch.nn.functional")


class _CrossEntropy(Comparison):
    gives_way: ClassVar[bool | tuple[str, ...]] = ("ignore_label", "label_smoothing", "temperature")

    label_smoothing: float = Field(
        0, ge=0, lt=1, description="The share of each label that is spread over all its classes."
    )
    temperature: float | None = Field(
        None,
        gt=0,
        description="Makes the second input a teacher's logits. Both inputs are divided by it, "
        "and the loss is multiplied by its square.",
    )

    def output_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        if self.temperature and len(inputs) == 1:
            message = "temperature needs a teacher's logits as a second input."
            raise ConfigError(message, "temperature")
        return super().output_specs(inputs)

    def loss(self, outputs: Tensor, labels: Tensor) -> Tensor:
        return self._tempered(outputs, labels, "mean")

    def losses(self, outputs: Tensor, labels: Tensor) -> Tensor:
        return self._tempered(outputs, labels, "none")

    def _tempered(self, outputs: Tensor, labels: Tensor, reduction: str) -> Tensor:
        if self.temperature is None:
            return self._entropy(outputs, labels, reduction)
        taught = self.forward(labels / self.temperature)
        return self._entropy(outputs / self.temperature, taught, reduction) * self.temperature**2

    def _entropy(self, logits: Tensor, labels: Tensor, reduction: str) -> Tensor:
        raise NotImplementedError


class CrossSigmoid(_CrossEntropy):
    """The mean binary cross-entropy of logits. It predicts their sigmoid.

    A second input is the label, as probabilities.
    """

    name = "cross_sigmoid"
    task = "flags"

    def forward(self, x: Tensor) -> Tensor:
        return x.sigmoid()

    def _entropy(self, logits: Tensor, labels: Tensor, reduction: str) -> Tensor:
        if self.label_smoothing:
            labels = labels + self.label_smoothing * (0.5 - labels)
        return functional.binary_cross_entropy_with_logits(logits, labels, reduction=reduction)


class CrossSoftmax(_CrossEntropy):
    """The cross-entropy of logits along the width, summed over rows. It predicts their softmax.

    A second input is the label, as probabilities.
    """

    name = "cross_softmax"
    task = "classes"
    takes_class_numbers = True
    gives_way = ("ignore_label", "label_smoothing", "temperature", "mean_of_rows")

    mean_of_rows: bool = Field(False, description="Average over a sample's rows, or its pixels.")

    @property
    def adds_rows(self) -> bool:  # type: ignore[override]
        return not self.mean_of_rows

    def forward(self, x: Tensor) -> Tensor:
        return x.softmax(-1)

    def _entropy(self, logits: Tensor, labels: Tensor, reduction: str) -> Tensor:
        rows = logits.flatten(0, -2)
        labels = labels.flatten(0, -2 if labels.is_floating_point() else -1)
        entropy = functional.cross_entropy(
            rows, labels, reduction=reduction, label_smoothing=self.label_smoothing
        )
        if reduction == "none":
            return entropy.reshape(*logits.shape[:-1], 1)
        rows_per_sample = len(rows) // len(logits) if self.adds_rows else 1
        return entropy if rows_per_sample == 1 else entropy * rows_per_sample
