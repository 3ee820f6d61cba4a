"""A loaded model: the public face of the executor."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from trainer.errors import ConfigError, DataError, warn
from trainer.executor.data import statistics
from trainer.executor.data.columns import Array
from trainer.executor.data.edges import Inlet, Outlet, inlets, outlets
from trainer.executor.data.feed import Feed
from trainer.executor.data.splits import Data
from trainer.executor.network.merging import merged
from trainer.executor.network.modules import Layers
from trainer.executor.network.watching import has_hooks
from trainer.executor.network.whole import Network
from trainer.executor.runtime.faults import blaming
from trainer.executor.runtime.process_state import in_float32
from trainer.executor.runtime.processes import choose_device
from trainer.executor.step.objective import Head, Objective
from trainer.executor.step.penalties import Penalties
from trainer.executor.training.evaluation import Evaluator
from trainer.executor.training.fit import fit
from trainer.executor.training.setup import refuse_untrainable
from trainer.graph.layers_torch import as_tuple
from trainer.plan import guarantees, memory
from trainer.plugin.formats import ExportFormat
from trainer.plugin.training import Callback, Weights
from trainer.realize.blueprint import Blueprint
from trainer.runs.history import History
from trainer.runs.preprocessing import Preprocessing

PathLike = str | os.PathLike[str]


class Model:
    """Made by `trainer.load`.

    Data is given as an array, a dict of arrays by section name, a `DataFrame` or records, a torch
    `Dataset` or `IterableDataset` of `(inputs, labels)` items, or the path of a data file.
    """

    def __init__(
        self, blueprint: Blueprint, learnt: Preprocessing | None = None, *, whole: bool = False
    ) -> None:
        #: All that the config says.
        self.blueprint = blueprint
        #: The torch module of each node.
        self.layers = Layers(blueprint, choose_device(blueprint))
        #: The config's data, and what was learnt from it.
        self.data = Data(
            blueprint, self.layers.device, learnt, self._rebuild if blueprint.awaits_data else None
        )
        #: The optimizer state and counters that a weight file brought for the next `fit`.
        self.starting_point = Weights({})
        #: The file or run that was named as `weights`, until the next `fit`.
        self.weights_from: Path | None = None
        #: The epochs and updates of the last `fit`.
        self.trained = (0, 0)
        self._networks: dict[str, tuple[Preprocessing, Network]] = {}
        if not whole:
            self.layers.split()
        self.layers.build_all()

    @property
    def module(self) -> nn.Module:
        """The model as a plain module that shares its weights, preprocessing included."""
        self._complete()
        return self._network("plain", self.blueprint)

    @property
    def weights(self) -> dict[str, Tensor]:
        """The live tensors by name, such as `conv1.weight`. A shared weight is there once."""
        self._complete(whole=False)
        return {name: weight.detach() for name, weight in self.layers.weights().items()}

    @property
    def classes(self) -> Sequence[str]:
        """The first output's class names, if the training data had any."""
        return self.data.preprocessing().classes

    @property
    def edges(self) -> tuple[list[Inlet], list[Outlet]]:
        """For each input and output, the module between the user's arrays and the layers."""
        self._complete()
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
        sample_weight: Any = None,
        fold: tuple[int, int] | None = None,
        callbacks: Sequence[Callback] = (),
    ) -> History:
        """Train on the config's data, or on `x` and, if a loss needs labels, `y`.

        Args:
            validation: Data to validate on after each epoch, such as a pair `(x, y)`.
            out: The run folder. Without one, nothing is written.
            resume: Continue the run in `out` exactly where it stopped.
            quiet: Show no progress.
            sample_weight: How much each sample of `x` counts in the loss.
            fold: `(index, count)`: that part of the config's training set is left out of training,
                validation and preprocessing. `data.held_out` then has it.
            callbacks: These run after those of the config.
        """
        if resume and out is None:
            raise ConfigError("resuming needs the run folder: pass out.")
        if torch.is_autocast_enabled(self.layers.device.type):
            # It would keep its casts of the first weights through all updates.
            raise ConfigError("fit cannot run under torch.autocast. Set precision in [model].")
        is_bare = isinstance(validation, list | np.ndarray | Tensor)
        if isinstance(validation, float) or (is_bare and self.blueprint.labels):
            raise DataError("validation takes a tuple (x, y), a Dataset or the path of a file.")
        if self._module_has_hooks():
            warn("fit does not call model.module itself, so only hooks on its layers run.")
        refuse_untrainable(self.blueprint, has_data=x is not None or y is not None)
        with in_float32():
            train, valid = self.data.to_train_on(x, y, sample_weight, fold)
            if validation is not None:
                valid = self.data.given(validation)
            folder = None if out is None else Path(out)
            self.layers.split()
            if self.layers.shards:
                self._networks.clear()  # Their modules will be replaced.
            with self.layers.blaming(), self._calling(callbacks):
                history, self.trained = fit(self, train, valid, folder, resume=resume, quiet=quiet)
        self.starting_point, self.weights_from = Weights({}), None
        return history

    @in_float32()
    def evaluate(
        self, x: Any = None, y: Any = None, *, sample_weight: Any = None
    ) -> dict[str, float]:
        """The loss, metrics, baselines and sample count: on `x`, or the test or validation set."""
        if not self.blueprint.terms:
            raise ConfigError("evaluating needs a loss, such as loss = mse in [model].")
        is_given = any(part is not None for part in (x, y, sample_weight))
        feed = self.data.given(x, y, sample_weight) if is_given else self.data.for_evaluation()
        blueprint, layers, learnt = self._for_inference(), self.layers, self.data.preprocessing()
        heads = [Head(term, layers, learnt) for term in blueprint.terms]
        inputs = {port.name: port.ref for port in blueprint.inputs}
        objective = Objective(blueprint, layers, heads, inputs, inlets(blueprint, learnt))
        tasks = statistics.find_tasks(feed, blueprint.labels) | dict(learnt.tasks)
        learnt = replace(learnt, tasks=tasks)
        penalties = Penalties(blueprint, layers)
        evaluator = Evaluator(blueprint, layers, objective, learnt, penalties, feed)
        with layers.blaming():
            return evaluator.compare(feed)

    @in_float32()
    def predict(self, x: Any) -> Any:
        """An array or, for several outputs, a dict of arrays by name."""
        self._require_outputs()
        results = self._predict(self.data.given(x, labelled=False))
        names = [port.name for port in self.blueprint.outputs]
        return results[0] if len(results) == 1 else dict(zip(names, results, strict=True))

    @in_float32()
    def export(self, path: PathLike, **options: Any) -> None:
        """Write the format that the suffix names. `options` are those of `trainer export`."""
        self._complete()
        file_format, model = self.blueprint.registry.for_file(ExportFormat, Path(path)), self
        if any(node.reparametrizations for node in self.blueprint.graph.walk()):
            model = self._copy(
                *merged(self.blueprint.with_model_settings(device="cpu"), self.layers)
            )
        with blaming(file_format, self.blueprint):
            file_format.parse(options).write(model, Path(path))

    @in_float32()
    def for_export(self, *, realize: bool = True, **settings: Any) -> "Model":
        """A copy on the CPU with merged weights, only what predicts, and other `[model]` settings.

        Args:
            realize: Apply the export stage's realizers, such as the folding of batch norm.
        """
        self._require_outputs()
        self._complete()
        blueprint = self.blueprint.with_model_settings(device="cpu", **settings)
        blueprint, weights = merged(blueprint, self.layers)
        blueprint = blueprint.specialize("export", weights) if realize else blueprint
        return self._copy(blueprint.for_prediction, weights)

    @contextmanager
    def _calling(self, callbacks: Sequence[Callback]) -> Iterator[None]:
        own, is_list = self.blueprint, isinstance(callbacks, Sequence)
        if not (is_list and all(isinstance(each, Callback) for each in callbacks)):
            raise ConfigError("callbacks takes a list of instances of trainer.api.Callback.")
        for kind in (type(each) for each in callbacks):
            kind.name = getattr(kind, "name", kind.__name__.lower())
        if callbacks:
            settings = replace(own.settings, callbacks=[*own.settings.callbacks, *callbacks])
            self.blueprint = replace(own, settings=settings)
        try:
            yield
        finally:
            self.blueprint = own

    def _complete(self, *, whole: bool = True) -> None:
        if self.blueprint.awaits_data:
            self.data.preprocessing()
        if whole:
            self.layers.join()

    def _rebuild(self, blueprint: Blueprint) -> None:
        """Layers that the data has not changed keep their weights, which may have been loaded."""
        before, weights = self.blueprint.graph, self.layers.weights()
        shapes = {node.weight_key: node.weight_shapes for node in before.walk()}
        self.blueprint, self.layers = blueprint, Layers(blueprint, self.layers.device)
        self.layers.split()
        self.layers.build_all()
        same = (n for n in blueprint.graph.walk() if shapes.get(n.weight_key) == n.weight_shapes)
        names = (f"{node.weight_key}.{name}" for node in same for name in node.weight_shapes)
        self.layers.assign({name: weights[name].detach() for name in names})

    def _copy(self, blueprint: Blueprint, weights: dict[str, Tensor]) -> "Model":
        copy = Model(blueprint, self.data.preprocessing(), whole=True)
        copy.layers.assign({name: weights[name] for name in copy.weights})
        return copy

    def _require_outputs(self) -> None:
        if not self.blueprint.outputs:
            raise ConfigError(
                "the model has no output, since none of its losses predicts. Add a section of "
                "type = identity that reads what should be predicted."
            )

    def _network(self, purpose: str, blueprint: Blueprint) -> Network:
        learnt = self.data.preprocessing()
        if purpose not in self._networks or self._networks[purpose][0] != learnt:
            with self.layers.mode(training=False):  # Which leaves the user's modes as they are.
                self._networks[purpose] = learnt, Network(blueprint, self.layers, learnt)
        return self._networks[purpose][1]

    def _module_has_hooks(self) -> bool:
        return "plain" in self._networks and has_hooks(self._networks["plain"][1])

    def _for_inference(self) -> Blueprint:
        self.layers.join()
        is_watched = self.layers.are_watched() or self._module_has_hooks()
        return self.blueprint if is_watched else self.blueprint.in_fast_layout

    def _predict(self, feed: Feed) -> list[Array]:
        blueprint = self._for_inference()
        module = self.module if blueprint is self.blueprint else self._network("fast", blueprint)
        with torch.no_grad(), self.layers.mode(training=False), self.layers.blaming():
            batches = [
                [output.cpu().numpy() for output in as_tuple(module(*part[:].inputs.values()))]
                for part in feed.in_order(self._prediction_batch(len(feed)))
            ]
        return [np.concatenate(column) for column in zip(*batches, strict=True)]

    def _prediction_batch(self, samples: int) -> int:
        graph, settings = self.blueprint.for_prediction.graph, self.blueprint.settings.model
        size = memory.inference_batch(graph, settings.memory_budget, self.layers.on_cpu)
        if guarantees.predicts_per_sample(graph):
            return size
        # A layer that says nothing of itself may mix samples, so it sees them as training does.
        is_whole = samples <= size or guarantees.mixes_samples(graph)
        return samples if is_whole else settings.batch_size
