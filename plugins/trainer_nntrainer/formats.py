"""NNTrainer's files as weight and export formats."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from trainer.api import (
    Blueprint,
    ConfigError,
    Diagnostics,
    ExportFormat,
    WeightFormat,
    Weights,
    atomic_path,
    lazy_module,
    warn,
)
from trainer_nntrainer.export import defects, omissions
from trainer_nntrainer.extension import NNTrainer
from trainer_nntrainer.weights.layout import slots_of

if TYPE_CHECKING:
    from trainer.api import Model
    from trainer_nntrainer.export import ini_file
    from trainer_nntrainer.weights import bin_file
else:
    bin_file = lazy_module("trainer_nntrainer.weights.bin_file")
    ini_file = lazy_module("trainer_nntrainer.export.ini_file")


class BinWeights(WeightFormat):
    """NNTrainer's weight file. It has no names, so it fits only the model it was saved from."""

    name = "bin"
    has_names = False

    def read(self, path: Path, blueprint: Blueprint) -> Weights:
        continues = blueprint.settings.extension(NNTrainer).continue_train
        return bin_file.read(path, blueprint, with_progress=continues)


class BinExport(ExportFormat):
    """The weights alone, for an INI file that NNTrainer already has."""

    name = "bin"

    def write(self, model: Model, path: Path) -> None:
        blueprint, diagnostics = model.blueprint, Diagnostics()
        with atomic_path(path) as scratch:
            weights = Weights(model.weights, {}, *_counters(model))
            bin_file.write(scratch, slots_of(blueprint.graph), weights, blueprint, moments=False)
        defects.check_weight_file(blueprint.graph, diagnostics)
        defects.check_distributed_sharing(blueprint.graph, diagnostics)
        omissions.warn_of_foreign_layers(blueprint, diagnostics)
        if any(s.standardize or s.scale != 1 for s in blueprint.settings.data_sets.values()):
            diagnostics.warn(
                f"{path.name} lacks the data's scale or standardize. An export to .ini has them."
            )
        _show_warnings(diagnostics)


class IniExport(ExportFormat):
    """A flat INI file in NNTrainer's dialect, and beside it a `.bin` file with the weights."""

    name = "ini"

    def write(self, model: Model, path: Path) -> None:
        blueprint, diagnostics = model.blueprint, Diagnostics()
        for source in map(Path, (blueprint.config.location.file, *blueprint.kept)):
            if path.exists() and source.exists() and path.samefile(source):
                raise ConfigError(f"{path} is the model's own config. Choose another name.")
        ini_file.write(model, path, _counters(model), diagnostics)
        defects.check_weight_file(blueprint.graph, diagnostics)
        _show_warnings(diagnostics)


def _counters(model: Model) -> tuple[int, int]:
    """NNTrainer saves its loop variable, which is one past the last epoch after training."""
    epoch, step = model.trained
    return (epoch + 1, step) if step else (model.starting_point.epoch, model.starting_point.step)


def _show_warnings(diagnostics: Diagnostics) -> None:
    for warning in diagnostics.warnings:
        warn(warning)
