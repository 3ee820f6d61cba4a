"""What training shows on standard error: a bar on a terminal, and a line per epoch."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

from tqdm import tqdm

from trainer.plugin.training import Metric

T = TypeVar("T")
SHORTFALL = "does not beat the baseline"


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


def format_figures(figures: Mapping[str, float], metrics: Sequence[Metric] = ()) -> str:
    """Each beside its baseline. A metric's plain name is left out where one names its output."""
    rising, parts = [metric.name for metric in metrics if metric.higher_is_better], {}
    for name, value in figures.items():
        parts[name] = f"{name} {value if isinstance(value, int) else _number(value)}"
        if (baseline := figures.get(f"baseline_{name}")) is not None:
            wins = value > baseline if name.rpartition("/")[2] in rising else value < baseline
            parts[name] += f" ({'baseline' if wins else SHORTFALL} {_number(baseline)})"
    metrics_of_outputs = {name.rpartition("/")[2] for name in figures if "/" in name} - {"loss"}
    names = (name for name in parts if name.removeprefix("valid_") not in metrics_of_outputs)
    return "  ".join(parts[name] for name in names if not name.startswith("baseline_"))


def _number(value: float) -> str:
    return format(value, ".4f" if value == 0 or 1e-3 <= abs(value) < 1e6 else ".2e")
