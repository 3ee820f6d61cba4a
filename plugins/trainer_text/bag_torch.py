from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


class Bag(nn.Module):
    """As scikit-learn's `TfidfVectorizer(sublinear_tf=True)`, times a matrix."""

    rarity: Tensor
    features: Tensor

    def __init__(self, column: Mapping[str, Any], width: int) -> None:
        super().__init__()
        rarity = torch.tensor(column["rarity"])
        features = torch.cat(
            [torch.arange(len(rarity))[:, None], torch.tensor(column["pieces"])], 1
        )
        self.register_buffer("rarity", rarity, persistent=False)
        self.register_buffer("features", features, persistent=False)
        # A word that training never sees then adds nothing.
        self.weight = nn.Parameter(torch.zeros(1, len(rarity), width))

    def forward(self, ids: Tensor) -> Tensor:
        if torch.compiler.is_compiling() or ids.is_meta:
            ids = self.features[ids].flatten(1)
            return (self._shares(ids)[:, None] @ functional.embedding(ids, self.weight[0]))[:, 0]
        # Most of a batch is padding, which this way takes no arithmetic.
        ids = self.features[ids[:, : int(ids.any(0).cumsum(0).argmax()) + 1]].flatten(1)
        is_real, lengths = ids > 0, (ids > 0).sum(1)
        return functional.embedding_bag(
            ids[is_real],
            self.weight.squeeze(0),
            lengths.cumsum(0) - lengths,
            mode="sum",
            per_sample_weights=self._shares(ids)[is_real].to(self.weight.dtype),
        )

    def _shares(self, ids: Tensor) -> Tensor:
        """Those of a token that recurs add up to its weight."""
        table = self.rarity.new_zeros(ids.shape[0], self.rarity.shape[0])
        counts = table.scatter_add_(1, ids, torch.ones_like(ids, dtype=table.dtype)).gather(1, ids)
        shares = (1 + counts.log()) * self.rarity[ids] / counts
        return shares / (shares.square() * counts).sum(1, keepdim=True).sqrt().clamp(min=1e-6)


class Bags(nn.ModuleList):
    def __init__(self, columns: Sequence[Mapping[str, Any]], width: int) -> None:
        super().__init__(Bag(column, width) for column in columns)
        self._lengths = [column["length"] for column in columns]

    def forward(self, ids: Tensor) -> Tensor:
        columns = ids.flatten(0, -2).split(self._lengths, 1)
        vectors = torch.cat([bag(own) for bag, own in zip(self, columns, strict=True)], 1)
        return vectors.reshape(*ids.shape[:-1], -1)
