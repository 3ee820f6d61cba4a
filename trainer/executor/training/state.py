"""The state of a training run: what callbacks see, and what is saved and restored."""

import copy
import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Protocol

from torch import Tensor

from trainer.atomic import write_atomically
from trainer.errors import DataError
from trainer.executor.data.source import Source
from trainer.executor.data.splits import Data
from trainer.executor.network.modules import Layers
from trainer.executor.runtime.packing import on_device
from trainer.executor.runtime.processes import Processes
from trainer.executor.runtime.tensor_files import read_tensors, write_tensors
from trainer.executor.training.checkpoint import Checkpoint, Progress, Stateful
from trainer.executor.training.result import Result
from trainer.executor.training.setup import Setup
from trainer.plugin.batches import Batch
from trainer.plugin.training import Watcher, Weights
from trainer.realize.blueprint import Blueprint
from trainer.runs.folder import RunFolder

#: Without validation data, `evaluate` has this many training rows.
_REPORTED_TRAINING_ROWS = 256


class Trainee(Protocol):
    """What training needs of a `Model`."""

    blueprint: Blueprint
    layers: Layers
    data: Data
    starting_point: Weights
    weights_from: Path | None


class RunState:
    """The `Run` that callbacks are given."""

    def __init__(
        self,
        model: Trainee,
        setup: Setup,
        source: Source,
        processes: Processes,
        files: RunFolder | None,
        identity: Mapping[str, str],
    ) -> None:
        self.model, self.setup, self.source, self.processes = model, setup, source, processes
        self.files, self._identity = files, identity
        self.result = Result(model.layers)
        start = model.starting_point
        self.progress = Progress(start.epoch, start.step)
        setup.groups.load_state_dict({"weights": start.optimizer_state})
        source.load_state_dict({"pass": start.epoch, "position": 0})
        self.history: list[dict[str, float]] = []
        self._history_lines, self._saved_epochs = "", 0
        #: The name of the callback that is being called, and whether its epoch has just ended.
        self.caller, self.between_epochs = "", False

    @property
    def folder(self) -> Path | None:
        return self.files.path if self.files else None

    @property
    def leads(self) -> bool:
        return self.processes.leads

    @property
    def figure_names(self) -> Sequence[str]:
        return list(self._directions)

    @property
    def total_steps(self) -> int | None:
        steps = self.source.steps_per_epoch
        return steps and steps * self.model.blueprint.settings.model.epochs

    @property
    def kept_epoch(self) -> int | None:
        return self.progress.kept_epoch

    @property
    def state(self) -> dict[str, Any]:
        return self.progress.callback_state

    def higher_is_better(self, figure: str) -> bool:
        return self._directions[figure]

    def log(self, name: str, value: float) -> None:
        if name in (*self._directions, "epoch", "seconds"):
            raise ValueError(f'the figure "{name}" is the run\'s own')
        self.progress.add(name, float(value), 1)
        if self.between_epochs:
            total, count = self.progress.sums[name]
            self.history[-1][name] = total / count

    def snapshot(self) -> Weights:
        self.model.layers.join()
        weights = {name: weight.clone() for name, weight in self.result.live().items()}
        state = copy.deepcopy(self.setup.groups.state_dict()["weights"])
        return Weights(weights, state, self.progress.epoch, self.progress.step)

    def keep_weights(self) -> None:
        self.result.kept = self.result.copy()
        self.progress.kept_epoch, self.progress.kept_by = self.progress.epoch, self.caller

    def use_weights(self, weights: Mapping[str, Tensor]) -> None:
        if unknown := weights.keys() - self.result.saved.keys():
            raise ValueError(f"the model has no weight {min(unknown)}")
        self.result.stand_ins = weights

    def evaluate(self, watch: Watcher | None = None) -> Mapping[str, float]:
        self.model.layers.join()
        feed = self.setup.valid or self.setup.train.spread(_REPORTED_TRAINING_ROWS)
        with self.result.using(self.result.kept or self.result.stand_ins):
            return self.setup.evaluator.compare(feed, watch)

    @contextmanager
    def trying_result(self, most: int) -> Iterator[Batch | None]:
        valid = self.setup.feeds[1]  # `setup.valid` may hold the outputs of a frozen part.
        with self.result.using(self.result.kept or self.result.stand_ins):
            yield valid.spread(most).with_exhibits() if valid else None

    def follow_leader(self) -> None:
        """Its callbacks may have kept the weights, of which each process has its own shards."""
        progress = self.progress
        choice = self.processes.on_leader(lambda: (progress.kept_epoch, progress.kept_by))
        if self.model.layers.shards and choice != (progress.kept_epoch, progress.kept_by):
            self.result.kept, (progress.kept_epoch, progress.kept_by) = self.result.copy(), choice

    def forget_kept_unless(self, callbacks: Collection[str]) -> None:
        """Without the callback that chose them, kept weights would hide all further training."""
        if self.progress.kept_by not in callbacks:
            self.state.pop(self.progress.kept_by, None)
            self.result.kept, self.progress.kept_epoch, self.progress.kept_by = {}, None, ""

    def save(self, *, afresh: bool = False) -> None:
        """Remember the current weights and, with a run folder, write a checkpoint.

        The weights and the metrics follow it, and a kill may come in between. `afresh` mends that.
        """
        self.result.remember()
        if files := self.files:
            self._write(files, afresh)

    def read(self, path: Path) -> tuple[dict[str, Tensor], dict[str, str]]:
        shards = self.model.layers.shards
        return shards.read(path) if shards else self.processes.on_leader(lambda: read_tensors(path))

    def join_shards(self) -> None:
        """After the last checkpoint. The result is then whole, and the optimizer is gone."""
        layers, result = self.model.layers, self.result
        if layers.shards:
            layers.assign(result.weights)
            result.kept = result.stand_ins = result.saved = result.sane = {}
            self.setup.join_shards(self.progress.epoch + 1)
            result.saved = result.live()

    def resume_from(self, checkpoint: Checkpoint) -> None:
        for name, part in self._parts.items():
            part.load_state_dict(checkpoint.parts[name])
        self.progress.callback_state = on_device(self.state, self.model.layers.device)
        self.history = list(map(json.loads, checkpoint.history.splitlines()))
        self.model.layers.assign(checkpoint.weights)
        result = self.result
        result.kept, result.saved = checkpoint.kept_weights, result.copy()
        result.sane = result.saved
        if self.files and not result.kept:
            with suppress(DataError):  # After a NaN, the result is older than the checkpoint.
                stored = self.read(self.files.weights)[0]
                if stored.keys() == result.saved.keys():
                    result.sane = {name: weight.clone() for name, weight in stored.items()}

    def fall_back(self) -> None:
        """After a NaN. The last saved weights may be finite, and yet too large to be of use."""
        self.result.saved = self.result.sane
        if self.files:
            self._store(self.files.weights, self.result.weights, {})

    @property
    def _parts(self) -> Mapping[str, Stateful]:
        return {"progress": self.progress, "optimizer": self.setup.groups, "source": self.source}

    @property
    def _directions(self) -> dict[str, bool]:
        """For each figure, whether higher is better."""
        terms = self.model.blueprint.terms
        losses = ["loss", *(f"{term.name}/loss" for term in terms if len(terms) > 1)]
        directions = {f"train_{name}": False for name in losses}
        if self.setup.valid:
            figures = self.setup.evaluator.figures
            directions |= {f"valid_{name}": False for name in losses}
            directions |= {f"valid_{n}": f.metric.higher_is_better for n, f in figures.items()}
        return directions

    def _write(self, files: RunFolder, afresh: bool) -> None:
        on_leader, model = self.processes.on_leader, self.model
        if afresh:
            on_leader(lambda: files.describe(model.blueprint))
            on_leader(lambda: model.data.preprocessing().write(files.preprocessing))
        lines = "".join(json.dumps(epoch) + "\n" for epoch in self.history[self._saved_epochs :])
        self._history_lines, self._saved_epochs = self._history_lines + lines, len(self.history)
        parts = {name: part.state_dict() for name, part in self._parts.items()}
        weights = self.result.live(), self.result.kept
        checkpoint = Checkpoint(self._identity, *weights, parts, self._history_lines)
        self._store(files.checkpoint, *checkpoint.contents())
        self._store(files.weights, self.result.weights, {})
        if afresh:
            on_leader(lambda: write_atomically(files.metrics, self._history_lines))
        else:
            on_leader(lambda: files.append_metrics(lines))

    def _store(self, path: Path, tensors: Mapping[str, Tensor], metadata: dict[str, str]) -> None:
        if shards := self.model.layers.shards:
            shards.write(path, tensors, metadata)
        else:
            self.processes.on_leader(lambda: write_tensors(path, tensors, metadata))
