"""Keeps an even share of each output's predictions and labels, while a run is evaluated."""

from collections import Counter, defaultdict

import torch
from torch import Tensor

#: The most predicted values that are held of one output.
MOST_VALUES = 10**6


class Collector:
    """A watcher for `Run.evaluate`. Every row is as likely to be kept as any other."""

    def __init__(self) -> None:
        self._parts: dict[str, list[Tensor]] = defaultdict(list)
        self._held: Counter[str] = Counter()
        self._random = torch.Generator().manual_seed(0)
        #: By output, the share of the rows that is kept.
        self.shares: dict[str, float] = defaultdict(lambda: 1.0)

    def __call__(self, output: str, predicted: Tensor, true: Tensor) -> None:
        rows = torch.stack([predicted, true], -2).flatten(0, -3)
        self._keep(output, rows, self.shares[output])
        while self._held[output] > max(MOST_VALUES, 2 * true.shape[-1]):
            rows, self._held[output] = torch.cat(self._parts.pop(output)), 0
            self.shares[output] /= 2
            self._keep(output, rows, 0.5)

    def pairs(self) -> dict[str, Tensor]:
        """For each output that has any: `[row, predicted or true, unit]`."""
        return {name: torch.cat(parts) for name, parts in self._parts.items() if self._held[name]}

    def _keep(self, output: str, rows: Tensor, share: float) -> None:
        kept = rows[torch.rand(len(rows), generator=self._random) < share].cpu()
        self._parts[output].append(kept)
        self._held[output] += kept[:, 0].numel()
