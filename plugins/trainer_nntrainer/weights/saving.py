"""What `save_path`, `save_best_path` and `continue_train` do during training."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from trainer.api import Callback, ConfigError, Run, atomic_path, lazy_module, warn
from trainer_nntrainer.weights.layout import slots_of
from trainer_nntrainer.weights.merging import merged

if TYPE_CHECKING:
    from trainer_nntrainer.weights import bin_file
else:
    bin_file = lazy_module("trainer_nntrainer.weights.bin_file")


class SaveLast(Callback):
    """Writes a `.bin` file after every epoch."""

    name = "save_path"

    path: Path

    def on_start(self, run: Run) -> None:
        nearest = next(parent for parent in self.path.parents if parent.exists())
        if self.path.is_dir() or not nearest.is_dir():
            origin = run.model.blueprint.config.section("model").origin
            raise ConfigError(f"{self.path} cannot be written as a file.", self.name, origin)

    def on_epoch_end(self, run: Run) -> None:
        blueprint, stored = run.model.blueprint, run.snapshot()
        weights = replace(stored, tensors=merged(blueprint.graph, stored.tensors))
        with atomic_path(self.path) as scratch:
            slots = slots_of(blueprint.graph)
            bin_file.write(scratch, slots, weights, blueprint, moments=True)


class SaveBest(SaveLast):
    """Writes a `.bin` file when the validation accuracy rises, or ties with a lower loss."""

    name = "save_best_path"

    def on_start(self, run: Run) -> None:
        super().on_start(run)
        if "valid_loss" not in run.figure_names:
            warn("save_best_path is never written, since there is no validation data.")

    def on_epoch_end(self, run: Run) -> None:
        *earlier, last = run.history
        if "valid_loss" in last and all(_merit(last) > _merit(epoch) for epoch in earlier):
            super().on_epoch_end(run)


class ContinueTrain(Callback):
    """Points out when there is nothing to continue."""

    name = "continue_train"

    def on_start(self, run: Run) -> None:
        start, epochs = run.snapshot(), run.model.blueprint.settings.model.epochs
        if start.step == 0:
            warn("continue_train starts afresh: no .bin file of a trained model is in --weights.")
        elif start.epoch >= epochs and not run.history:
            warn(f"nothing is trained: the weights are of epoch {start.epoch} of {epochs}.")


def _merit(figures: Mapping[str, float]) -> tuple[float, float]:
    return figures.get("valid_accuracy", 0), -figures.get("valid_loss", float("inf"))
