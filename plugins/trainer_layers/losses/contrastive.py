"""The loss that compares the samples of a batch with each other."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from trainer.api import ConfigError, Field, Loss, Specs, TensorSpec, lazy_module

if TYPE_CHECKING:
    import torch
    from torch import Tensor
    from torch.nn import functional
else:
    torch = lazy_module("torch")
    functional = lazy_module("torch.nn.functional")


class Contrastive(Loss):
    """Draws embeddings that belong together closer, by cosine, than the rest of the batch.

    With two inputs, a sample's two belong together (InfoNCE, both ways). With one, the label is a
    class number, and samples of one class do. It predicts its first input.
    """

    name = "contrastive"
    gives_way = True
    input_count = (1, 2)

    temperature: float = Field(0.1, gt=0, description="Divides the cosines.")

    @property
    def deterministic(self) -> bool:
        return True

    def output_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        if any(spec.shape != (1, 1, inputs[0].size) for spec in inputs):
            raise ConfigError("needs embeddings of 1:1:F, of one width. Pool or flatten first.")
        return inputs[:1]

    def label_spec(self, inputs: Specs) -> TensorSpec | None:
        return TensorSpec((1, 1, 1), "int64") if len(inputs) == 1 else None

    def losses(self, embeddings: Tensor, other: Tensor) -> Tensor:
        compare = self._of_pairs if other.is_floating_point() else self._of_classes
        return compare(embeddings.flatten(1), other.flatten(1)).reshape(-1, 1, 1, 1)

    def _of_pairs(self, first: Tensor, second: Tensor) -> Tensor:
        scores = self._scores(first, second)
        return -(scores.log_softmax(0) + scores.log_softmax(1)).diagonal() / 2

    def _of_classes(self, embeddings: Tensor, classes: Tensor) -> Tensor:
        scores = self._scores(embeddings, embeddings)
        itself = torch.eye(len(scores), dtype=torch.bool, device=scores.device)
        # Not minus infinity, which would give NaN in a batch of one.
        log_shares = scores.masked_fill(itself, torch.finfo(scores.dtype).min).log_softmax(1)
        is_partner = (classes == classes.T) & ~itself
        partners = is_partner.sum(1)
        losses = -log_shares.where(is_partner, 0).sum(1) / partners.clamp(min=1)
        # So that the mean is over the samples that have a partner.
        return losses * len(losses) / partners.count_nonzero().clamp(min=1)

    def _scores(self, rows: Tensor, columns: Tensor) -> Tensor:
        return functional.normalize(rows) @ functional.normalize(columns).T / self.temperature
