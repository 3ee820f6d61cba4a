"""The files that predictions are written to."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from trainer.api import ConfigError, PredictionFormat, lazy_module

if TYPE_CHECKING:
    from trainer.api import Model
    from trainer_data.commands.predicting import masks, tables
else:
    masks = lazy_module("trainer_data.commands.predicting.masks")
    tables = lazy_module("trainer_data.commands.predicting.tables")


class AsCsv(PredictionFormat):
    """A row for each sample, or for each step of a forecast."""

    name = "csv"

    def write(self, model: Model, predicted: Any, keys: Mapping[str, Any], path: Path) -> None:
        if masks.were_learnt(model):
            raise ConfigError(f"{path}: masks go to a folder, or as probabilities to .npy.")
        tables.write_csv(tables.described(model, predicted, keys), path)


class AsNpy(PredictionFormat):
    """The array of the only output."""

    name = "npy"

    def write(self, model: Model, predicted: Any, keys: Mapping[str, Any], path: Path) -> None:
        tables.write_npy(tables.described(model, predicted, keys), path)


class AsNpz(PredictionFormat):
    """An array for each output, under its name."""

    name = "npz"

    def write(self, model: Model, predicted: Any, keys: Mapping[str, Any], path: Path) -> None:
        tables.write_npz(tables.described(model, predicted, keys), path)


FORMATS = (AsCsv, AsNpy, AsNpz)
