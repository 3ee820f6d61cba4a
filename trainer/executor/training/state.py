"""The state of a training run: what callbacks see, and what is saved and restored."""

import copy
import json
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from trainer.atomic import write_atomically
from trainer.errors import DataError
from trainer.executor.runtime.tensor_files import read_tensors, write_tensors
from trainer.executor.step.groups import Updater
from trainer.executor.training.checkpoint import Checkpoint, Progress
from trainer.plugin.training import Weights
from trainer.runs.folder import RunFolder

if TYPE_CHECKING:
    from trainer.executor.model import Model

#: Far enough below float32's limit that other samples, and sums over them, stay finite too.
_SANE_LOSS = 1e24


class RunState:
    """The `Run` that callbacks are given."""

    def __init__(
        self, model: "Model", updater: Updater, files: RunFolder | None, identity: Mapping[str, str]
    ) -> None:
        self.model, self.files = model, files
        self._updater, self._identity = updater, identity
        self._kept: Mapping[str, Tensor] = {}
        #: Weights that are known to give a sane loss, and saved ones that have yet to.
        self._last_good = self._last_saved = self._copy_weights()
        # A layer may well hold an infinity from the start, as in a mask.
        self._finite = [name for name, w in self._last_good.items() if _sum(w).isfinite()]
        self._history_lines, self._saved_epochs = "", 0
        start = model.starting_point
        self.progress = Progress(start.epoch, start.step)
        updater.restore(start.optimizer_state)
        #: For each figure, whether higher is better.
        self.directions = {"train_loss": False}
        #: The name of the callback that is being called.
        self.caller = ""

    @property
    def folder(self) -> Path | None:
        return self.files.path if self.files else None

    @property
    def history(self) -> Sequence[Mapping[str, float]]:
        return self.progress.history

    @property
    def figure_names(self) -> Sequence[str]:
        return list(self.directions)

    @property
    def state(self) -> dict[str, Any]:
        return self.progress.callback_state

    def higher_is_better(self, figure: str) -> bool:
        return self.directions[figure]

    def snapshot(self) -> Weights:
        state = copy.deepcopy(self._updater.state())
        return Weights(self._copy_weights(), state, self.progress.epoch, self.progress.step)

    def keep_weights(self) -> None:
        self._kept, self.progress.kept_epoch = self._copy_weights(), self.progress.epoch
        self.progress.kept_by = self.caller

    def forget_kept_unless(self, callbacks: Collection[str]) -> None:
        """Without the callback that chose them, kept weights would hide all further training."""
        if self.progress.kept_by not in callbacks:
            self.state.pop(self.progress.kept_by, None)
            self._kept, self.progress.kept_epoch, self.progress.kept_by = {}, None, ""

    def weights_are_finite(self) -> bool:
        weights = self._weights
        sums = [_sum(weights[name]) for name in self._finite]
        return not sums or bool(torch.stack(sums).isfinite().all())

    def note_loss(self, loss: float) -> None:
        """Of the first batch, or of the validation rows, that the saved weights have seen."""
        if abs(loss) < _SANE_LOSS:
            self._last_good = self._last_saved

    def save(self, *, afresh: bool = False) -> None:
        """Remember the current weights and, with a run folder, write a checkpoint.

        The weights and the metrics follow it, and a kill may come in between. `afresh` mends that.
        """
        weights = self._weights
        self._last_saved = {
            name: _copy_unless_same(weight, self._last_saved[name])
            for name, weight in weights.items()
        }
        if self.files is None:
            return
        lines = "".join(json.dumps(epoch) + "\n" for epoch in self.history[self._saved_epochs :])
        self._history_lines, self._saved_epochs = self._history_lines + lines, len(self.history)
        self.progress.scaler_state = self._updater.scaler.state_dict()
        state = self._updater.state(), self._updater.group_state()
        checkpoint = Checkpoint(self.progress, self._identity, weights, self._kept, *state)
        checkpoint.write(self.files.checkpoint, self._history_lines)
        write_tensors(self.files.weights, self._kept or weights)
        if afresh:
            write_atomically(self.files.metrics, self._history_lines)
        else:
            self.files.append_metrics(lines)

    def resume_from(self, checkpoint: Checkpoint) -> None:
        self.progress, self._kept = checkpoint.progress, checkpoint.kept_weights
        self.model.layers.assign(checkpoint.weights)
        self._last_good = self._last_saved = self._copy_weights()
        if self.files and not self._kept:
            with suppress(DataError):  # After a NaN, the result is older than the checkpoint.
                result = read_tensors(self.files.weights)[0]
                if result.keys() == self._last_saved.keys():
                    self._last_good = {name: weight.clone() for name, weight in result.items()}
        self._updater.restore(checkpoint.optimizer_state, checkpoint.optimizer_groups)
        if self.progress.scaler_state:
            self._updater.scaler.load_state_dict(self.progress.scaler_state)

    def settle_on_result(self) -> None:
        """Leave the model with the weights that its run folder has."""
        self.model.layers.assign(self._kept or self._last_saved)

    def fall_back(self, *, write: bool) -> None:
        """After a NaN. The last saved weights may be finite, and yet too large to be of use."""
        self._last_saved = self._last_good
        if write and self.files and not self._kept:
            write_tensors(self.files.weights, self._last_good)

    @property
    def _weights(self) -> dict[str, Tensor]:
        """Fetched each time, since a layer or an optimizer may assign a new tensor."""
        return self.model.weights

    def _copy_weights(self) -> dict[str, Tensor]:
        return {name: weight.clone() for name, weight in self._weights.items()}


def _sum(weight: Tensor) -> Tensor:
    """It is NaN or infinite if any term is, and needs no mask the size of the weights."""
    values = weight.to_dense()
    return (values.abs() if values.is_complex() else values).sum(dtype=torch.float32)


def _copy_unless_same(weight: Tensor, earlier: Tensor) -> Tensor:
    """So frozen weights are held once, however many states are remembered."""
    is_same = weight.layout == torch.strided and torch.equal(weight, earlier)
    return earlier if is_same else weight.clone()
