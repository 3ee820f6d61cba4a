"""A loaded model: the public face of the executor."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import Dataset

from trainer.errors import ConfigError, DataError, warn
from trainer.executor.data import frames, statistics
from trainer.executor.data.arrays import as_samples
from trainer.executor.data.edges import Inlet, Outlet, inlets, outlets
from trainer.executor.data.feed import Array, Feed
from trainer.executor.data.splits import Data
from trainer.executor.network.modules import Layers, has_hooks
from trainer.executor.network.whole import Network
from trainer.executor.runtime.faults import blaming
from trainer.executor.runtime.process_state import in_float32
from trainer.executor.runtime.processes import Processes, choose_device
from trainer.executor.step.objective import Objective
from trainer.executor.training import fit, setup
from trainer.executor.training.evaluation import Evaluator
from trainer.graph.layers_torch import as_tuple
from trainer.plan import guarantees, memory
from trainer.plugin.data import Samples
from trainer.plugin.formats import ExportFormat
from trainer.plugin.training import Weights
from trainer.realize.blueprint import Blueprint
from trainer.runs.history import History
from trainer.runs.preprocessing import Preprocessing

PathLike = str | os.PathLike[str]


class Model:
    """Made by `trainer.load`.

    Data is given as an array, a dict of arrays by section name, a torch `Dataset` of
    `(inputs, labels)` items, or the path of a data file.
    """

    def __init__(self, blueprint: Blueprint, learnt: Preprocessing | None = None) -> None:
        self.blueprint = blueprint
        self.layers = Layers(blueprint, choose_device(blueprint))
        self.data = Data(blueprint, self.layers.device, learnt)
        #: The optimizer state and counters that a weight file brought for the next `fit`.
        self.starting_point = Weights({})
        #: The file or run that was named as `weights`, until the next `fit`.
        self.weights_from: Path | None = None
        #: The epochs and updates of the last `fit`.
        self.trained = (0, 0)
        self._networks: dict[bool, tuple[Preprocessing, Network]] = {}
        for node in blueprint.graph.walk():
            self.layers.module_for(node)

    @property
    def module(self) -> nn.Module:
        """The model as a plain module that shares its weights, preprocessing included."""
        return self._network_of(self.blueprint)

    @property
    def weights(self) -> dict[str, Tensor]:
        """The live tensors by name, such as `conv1.weight`. A shared weight is there once."""
        return {name: weight.detach() for name, weight in self.layers.weights().items()}

    @property
    def classes(self) -> Sequence[str]:
        """The first output's class names, if the training data had any."""
        return self.data.preprocessing().classes

    @property
    def edges(self) -> tuple[list[Inlet], list[Outlet]]:
        """For each input and output, the module between the user's arrays and the layers."""
        arguments = self.blueprint, self.data.preprocessing()
        return list(inlets(*arguments).values()), outlets(*arguments)

    def fit(
        self,
        x: Any = None,
        y: Any = None,
        *,
        validation: Any = None,
        out: PathLike | None = None,
        resume: bool = False,
        quiet: bool = False,
    ) -> History:
        """Train on the config's data, or on `x` and `y`.

        Args:
            validation: Data to validate on after each epoch, such as a pair `(x, y)`.
            out: The run folder. Without one, nothing is written.
            resume: Continue the run in `out` exactly where it stopped.
            quiet: Show no progress.
        """
        if resume and out is None:
            raise ConfigError("resuming needs the run folder: pass out.")
        if torch.is_autocast_enabled(self.layers.device.type):
            # It would keep its casts of the first weights through all updates.
            raise ConfigError("fit cannot run under torch.autocast. Set precision in [model].")
        if isinstance(validation, float | list | np.ndarray | Tensor):
            raise DataError("validation takes a tuple (x, y), a Dataset or the path of a file.")
        _refuse_stray_labels(x, y)
        x, y = x if y is None and isinstance(x, tuple) and len(x) == 2 else (x, y)
        if self._module_has_hooks():
            warn("fit does not call model.module itself, so only hooks on its layers run.")
        setup.refuse_untrainable(self.blueprint, has_data=x is not None)
        with in_float32():
            samples = None if x is None else self._samples(x, y, training=True)
            train, valid = self.data.for_training(samples)
            self.data.remember_columns(frames.column_names(x, y) if y is not None else {})
            if validation is not None:
                valid = self.data.feed(self._samples(validation))
            with self.layers.blaming():
                folder = None if out is None else Path(out)
                return fit.fit(self, train, valid, folder, resume=resume, quiet=quiet)

    @in_float32()
    def evaluate(self, x: Any = None, y: Any = None) -> dict[str, float]:
        """The loss, metrics and sample count: on `x` and `y`, or the test or validation set."""
        outputs = self.data.labelled_outputs
        if not outputs:
            raise ConfigError("evaluating needs a loss, such as loss = mse in [model].")
        _refuse_stray_labels(x, y)
        feed = self.data.for_evaluation() if x is None else self.data.feed(self._samples(x, y))
        learnt = self.data.preprocessing()
        ends = inlets(self.blueprint, learnt), outlets(self.blueprint, learnt)
        objective = Objective(self._for_inference().graph, self.layers, *ends)
        tasks = statistics.find_tasks(feed, outputs) | dict(learnt.tasks)
        evaluator = Evaluator(self.blueprint, self.layers, objective, tasks)
        with self.layers.blaming():
            return {**evaluator.run(feed, Processes(self.layers.device)), "samples": len(feed)}

    @in_float32()
    def predict(self, x: Any) -> Any:
        """An array or, for several outputs, a dict of arrays by name."""
        results = self._predict(self.data.feed(self._samples(x, labelled=False), labelled=False))
        names = [port.name for port in self.blueprint.outputs]
        return results[0] if len(results) == 1 else dict(zip(names, results, strict=True))

    @in_float32()
    def export(self, path: PathLike, **options: Any) -> None:
        """Write the format that the suffix names. `options` are those of `trainer export`."""
        file_format = self.blueprint.registry.for_file(ExportFormat, Path(path))
        with blaming(file_format, self.blueprint):
            file_format.parse(options).write(self, Path(path))

    @in_float32()
    def for_export(self, *, realize: bool = True, **settings: Any) -> "Model":
        """A copy on the CPU, with other `[model]` settings.

        Args:
            realize: Apply the export stage's realizers, such as the folding of batch norm.
        """
        weights = {name: weight.cpu() for name, weight in self.weights.items()}
        blueprint = self.blueprint.with_model_settings(device="cpu", **settings)
        blueprint = blueprint.specialize("export", weights) if realize else blueprint
        copy = Model(blueprint, self.data.preprocessing())
        copy.layers.assign({name: weights[name] for name in copy.weights})
        return copy

    def _network_of(self, blueprint: Blueprint) -> Network:
        preprocessing, is_plain = self.data.preprocessing(), blueprint is self.blueprint
        if is_plain not in self._networks or self._networks[is_plain][0] != preprocessing:
            self._networks[is_plain] = preprocessing, Network(blueprint, self.layers, preprocessing)
        return self._networks[is_plain][1]

    def _module_has_hooks(self) -> bool:
        return True in self._networks and has_hooks(self._networks[True][1])

    def _for_inference(self) -> Blueprint:
        is_watched = self.layers.are_watched() or self._module_has_hooks()
        return self.blueprint if is_watched else self.blueprint.for_inference

    def _samples(
        self, x: Any, y: Any = None, *, labelled: bool = True, training: bool = False
    ) -> Samples:
        if isinstance(x, str | os.PathLike):
            return self.data.read_file(Path(x), labelled=labelled, training=training)
        if labelled and y is None and isinstance(x, tuple) and len(x) == 2:
            x, y = x
        learnt = self.data.learnt or Preprocessing()
        x, y = frames.in_order(x, y, learnt.frame_columns)
        by_position = learnt.frame_columns or (training and y is not None and not learnt.fitted)
        if frames.is_frame(x) and not by_position:
            samples = self.data.read_frame(x, labelled=labelled and y is None, training=training)
            if samples:
                return samples if y is None else replace(samples, labels=as_samples(y).inputs)
        return x if isinstance(x, Samples) else as_samples(x, y)

    def _predict(self, feed: Feed) -> list[Array]:
        module, size = self._network_of(self._for_inference()), self._prediction_batch(len(feed))
        with (
            torch.no_grad(),
            self.layers.mode(training=False),
            self.layers.blaming(),
        ):
            batches = [
                [output.cpu().numpy() for output in as_tuple(module(*inputs))]
                for inputs, _ in feed.batches(size)
            ]
        return [np.concatenate(column) for column in zip(*batches, strict=True)]

    def _prediction_batch(self, samples: int) -> int:
        graph, settings = self.blueprint.graph, self.blueprint.settings.model
        size = memory.inference_batch(graph, settings.memory_budget, self.layers.on_cpu)
        if guarantees.predicts_per_sample(graph):
            return size
        # A layer that says nothing of itself may mix samples, so it sees them as training does.
        return (
            samples if samples <= size or guarantees.mixes_samples(graph) else settings.batch_size
        )


def _refuse_stray_labels(x: Any, y: Any) -> None:
    if y is not None and (x is None or isinstance(x, str | os.PathLike | Dataset)):
        raise DataError("y goes with arrays in x. A file or a Dataset holds its own labels.")
