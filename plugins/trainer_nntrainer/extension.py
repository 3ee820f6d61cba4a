"""NNTrainer's keys in `[model]`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from trainer.api import Blueprint, Callback, Config, Diagnostics, Extension, Field, Name
from trainer_nntrainer.hints import only
from trainer_nntrainer.order import input_order, label_order
from trainer_nntrainer.spellings import modernize
from trainer_nntrainer.weights.saving import ContinueTrain, SaveBest, SaveLast


class NNTrainer(Extension):
    """Reads NNTrainer's older spellings, and owns the `[model]` keys that come from it."""

    name = "nntrainer"

    input_layers: tuple[Name, ...] | None = Field(
        None, description="All inputs, in the order of a `file` data set. By default, reversed."
    )
    label_layers: tuple[Name, ...] | None = Field(
        None, description="All outputs, in the order of a `file` data set. By default, node order."
    )
    save_path: Path | None = Field(None, description="A `.bin` file to write after each epoch.")
    save_best_path: Path | None = Field(
        None, description="A `.bin` file to write when the validation figures are the best so far."
    )
    continue_train: bool = Field(
        False, description="Go on from the epoch, update and moments of the `.bin` in `--weights`."
    )
    model_tensor_type: Annotated[str, only("FP32-FP32")] = Field(
        "FP32-FP32", description="Only `FP32-FP32`."
    )
    memory_optimization: bool = Field(True, description="No effect.")
    fsu: bool = Field(False, description="No effect.")
    fsu_path: str = Field(".", description="No effect.")
    fsu_lookahead: int = Field(0, ge=0, description="No effect.")
    loss_scale: float = Field(1, description="No effect.")
    network_type: Name = Field("neuralnetwork", alias="type", description="No effect.")
    tensor_type: Name = Field("fp32", description="No effect.")

    @classmethod
    def rewrite(cls, config: Config, diagnostics: Diagnostics) -> Config:
        return modernize(config, diagnostics)

    def check(self, blueprint: Blueprint, diagnostics: Diagnostics) -> None:
        origin = blueprint.config.section("model").origin
        for order, names in ((input_order, self.input_layers), (label_order, self.label_layers)):
            with diagnostics.catching(origin):
                if names is not None:
                    order(blueprint, names)
        if self.tensor_type != "fp32":
            diagnostics.warn('"tensor_type" is ignored. See precision.', origin, "tensor_type")
        if self.network_type != "neuralnetwork":
            diagnostics.warn('"type" is ignored: the layers make the model.', origin, "type")
        _warn_of_idle_keys(blueprint, diagnostics)

    def callbacks(self) -> Sequence[Callback]:
        return [
            *([ContinueTrain()] if self.continue_train else []),
            *([SaveLast(path=self.save_path)] if self.save_path else []),
            *([SaveBest(path=self.save_best_path)] if self.save_best_path else []),
        ]


def _warn_of_idle_keys(blueprint: Blueprint, diagnostics: Diagnostics) -> None:
    optimizer = blueprint.settings.optimizer
    if optimizer is None or optimizer.name != "adamw":
        return
    if getattr(optimizer, "torch_ref", False):
        origin = blueprint.config.section("optimizer").origin
        diagnostics.warn('"torch_ref" is ignored by adamw.', origin, "torch_ref")
    for node in blueprint.graph.walk():
        for key in (key for key in ("weight_decay", "bias_decay") if getattr(node.layer, key, 0)):
            message = f'"{key}" is ignored by adamw, which has a weight_decay of its own.'
            diagnostics.warn(message, node.origin, key)
