"""The training batches in their order, with a cursor that resumes."""

import math
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
import torch

from trainer.errors import DataError
from trainer.executor.data.feed import Feed
from trainer.plugin.batches import Batch
from trainer.realize.settings import ModelSettings


class Source:
    """Goes over a feed again and again: its rows shuffled anew, or its stream as it comes."""

    def __init__(self, feed: Feed, settings: ModelSettings) -> None:
        #: It may be exchanged at any time for one with the same samples.
        self.feed = feed
        self._settings = settings
        #: The number of the pass, and the batches of it that have been given.
        self._pass, self._position = 0, 0
        self._rest: Iterator[Feed | Batch] | None = None

    @property
    def dropped(self) -> int:
        """The rows that `drop_last` leaves out of each pass."""
        drops = self._settings.drop_last and not self.feed.stream
        return len(self.feed) % self._settings.batch_size if drops else 0

    @property
    def steps_per_epoch(self) -> int | None:
        if self._settings.steps_per_epoch or self.feed.stream:
            return self._settings.steps_per_epoch
        return math.ceil((len(self.feed) - self.dropped) / self._settings.batch_size)

    def rest_of_epoch(self, done: int) -> Iterator[Feed | Batch]:
        """What follows the first `done` batches of the epoch."""
        if steps := self._settings.steps_per_epoch:
            return islice(self._without_end(), steps - done)
        if self._position and not done:
            self._start_next_pass()
        return self._rest_of_pass()

    def state_dict(self) -> dict[str, Any]:
        return {"pass": self._pass, "position": self._position}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._pass, self._position, self._rest = state["pass"], state["position"], None

    def _start_next_pass(self) -> None:
        self.load_state_dict({"pass": self._pass + 1, "position": 0})

    def _without_end(self) -> Iterator[Feed | Batch]:
        while True:
            yield from self._rest_of_pass()
            self._start_next_pass()

    def _rest_of_pass(self) -> Iterator[Feed | Batch]:
        self._rest = self._rest or (self._streamed() if self.feed.stream else self._shuffled())
        for batch in self._rest:
            self._position += 1
            yield batch
        if not self._position:
            raise DataError(
                f"pass {self._pass + 1} over the training data gave no batch. A stream must start "
                "anew each time that it is opened."
            )

    def _streamed(self) -> Iterator[Feed | Batch]:
        size, drops = self._settings.batch_size, self._settings.drop_last
        batches = islice(self.feed.in_order(size, self._pass), self._position, None)
        return (batch for batch in batches if len(batch) == size or not drops)

    def _shuffled(self) -> Iterator[Feed]:
        size, count = self._settings.batch_size, len(self.feed)
        seeds = np.random.SeedSequence([self._settings.seed, self._pass])
        order = torch.from_numpy(np.random.RandomState(seeds.generate_state(4)).permutation(count))
        feed = None
        for start in range(self._position * size, count - self.dropped, size):
            if feed is not self.feed:
                feed, rows = self.feed, self.feed.rows[order]
                # Rows on a GPU would have to come back, in each step, for a column elsewhere.
                if all(c.tensor is not None and c.tensor.is_cuda for c in feed.columns):
                    rows = rows.to(feed.device)
            yield feed.only(rows[start : start + size])
