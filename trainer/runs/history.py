"""A run's figures: as `Model.fit` returns them, and as a line for people."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from trainer.plugin.training import Metric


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


def format_figures(figures: Mapping[str, float], metrics: Sequence[Metric] = ()) -> str:
    """One line, with each figure beside its baseline, and whether it "does not beat" that."""
    rising, parts = [metric.name for metric in metrics if metric.higher_is_better], {}
    for name, value in figures.items():
        parts[name] = f"{name} {value if isinstance(value, int) else _number(value)}"
        if (baseline := figures.get(f"baseline_{name}")) is not None:
            wins = value > baseline if name.rpartition("/")[2] in rising else value < baseline
            verdict = "baseline" if wins else "does not beat the baseline"
            parts[name] += f" ({verdict} {_number(baseline)})"
    # A metric's plain name is left out where another names its output.
    metrics_of_outputs = {name.rpartition("/")[2] for name in figures if "/" in name} - {"loss"}
    names = (name for name in parts if name.removeprefix("valid_") not in metrics_of_outputs)
    return "  ".join(parts[name] for name in names if not name.startswith("baseline_"))


def _number(value: float) -> str:
    return format(value, ".4f" if value == 0 or 1e-3 <= abs(value) < 1e6 else ".2e")
