"""Low-rank adaptation: a matrix stays as it is, and a product of two thin ones is added."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from trainer.api import Context, Count, Field, Node, lazy_module
from trainer_realizers.tuning.matrices import OfMatrices
from trainer_realizers.tuning.training import Outermost

if TYPE_CHECKING:
    import torch
    from torch import Tensor
else:
    torch = lazy_module("torch")


class Lora(Outermost):
    """Fixes a section's weights and statistics, and trains a low-rank addition to each matrix."""

    name = "lora"
    gives_way = True

    lora: Count = Field(description="The rank of the additions. An export has them merged.")
    lora_scale: float = Field(1, gt=0, description="A factor for them: elsewhere `alpha / rank`.")

    def realize(self, node: Node, context: Context) -> list[Node]:
        factors = LowRank(rank=self.lora, scale=self.lora_scale)
        return [factors.added_to(node).replace(frozen_statistics=True)]


class LowRank(OfMatrices):
    name = "lora"
    fixes_weights = True

    rank: int
    scale: float

    def matrix_additions(self, rows: int, columns: int) -> Mapping[str, tuple[int, ...]]:
        return {"lora_a": (self.rank, columns), "lora_b": (rows, self.rank)}

    def start(self, weight: Tensor) -> Mapping[str, Tensor]:
        rows, columns = self.as_matrix(weight).shape
        bound = columns**-0.5
        return {
            "lora_a": torch.nn.Parameter(torch.empty(self.rank, columns).uniform_(-bound, bound)),
            "lora_b": torch.nn.Parameter(torch.zeros(rows, self.rank)),
        }

    def apply(self, weight: Tensor, additions: Mapping[str, Tensor], training: bool) -> Tensor:
        rows_first = weight.movedim(self.row_axis, 0)
        product = (self.scale * additions["lora_b"]) @ additions["lora_a"]
        return weight + product.view(rows_first.shape).movedim(0, self.row_axis)
