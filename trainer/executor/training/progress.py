"""What training shows on standard error: a bar on a terminal, and a line per epoch."""

import sys
from collections.abc import Iterable, Mapping
from typing import TypeVar

from tqdm import tqdm

from trainer.runs.history import format_figures

T = TypeVar("T")


class ProgressDisplay:
    def __init__(self, epochs: int, *, quiet: bool) -> None:
        self._epochs, self._quiet = epochs, quiet

    def say(self, message: str) -> None:
        if not self._quiet:
            tqdm.write(message, file=sys.stderr)

    def bar(self, batches: Iterable[T], epoch: int, done: int, total: int | None) -> "tqdm[T]":
        return tqdm(
            batches,
            desc=self._title(epoch),
            initial=done,
            total=total,
            unit="batch",
            leave=False,
            disable=self._quiet or None,
            delay=0.2,
        )

    def epoch_done(self, figures: Mapping[str, float]) -> None:
        shown = {name: value for name, value in figures.items() if name not in ("epoch", "seconds")}
        title = self._title(int(figures["epoch"]))
        self.say(f"{title}  {format_figures(shown)}  {figures['seconds']:.1f}s")

    def _title(self, epoch: int) -> str:
        return f"epoch {epoch:>{len(str(self._epochs))}}/{self._epochs}"
