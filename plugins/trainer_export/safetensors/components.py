"""The file that `trainer export` writes, and that `--weights` reads back."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from trainer.api import Blueprint, ExportFormat, WeightFormat, Weights, lazy_module

if TYPE_CHECKING:
    from trainer.api import Model
    from trainer_export.common import weight_files
else:
    weight_files = lazy_module("trainer_export.common.weight_files")


class SafetensorsWeights(WeightFormat):
    """Weights by name, such as `conv1.weight`."""

    name = "safetensors"

    def read(self, path: Path, blueprint: Blueprint) -> Weights:
        return Weights(weight_files.read(path))


class SafetensorsExport(ExportFormat):
    """The weights alone, by name, as `--weights` reads them."""

    name = "safetensors"

    def write(self, model: Model, path: Path) -> None:
        weight_files.write(path, model.weights)
