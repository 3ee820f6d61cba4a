"""What `Model.fit` returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class History:
    """The figures of each epoch that was run, as in `metrics.jsonl`."""

    epochs: Sequence[Mapping[str, float]]

    @property
    def train_loss(self) -> list[float]:
        return self["train_loss"]

    def __getitem__(self, figure: str) -> list[float]:
        """One figure over the epochs, such as `history["valid_accuracy"]`."""
        return [epoch[figure] for epoch in self.epochs]
