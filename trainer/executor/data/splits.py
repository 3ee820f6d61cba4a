"""A model's data: opened when it is needed, and read the way the training rows were."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils.data import Dataset

from trainer.errors import ConfigError, DataError, Problem, listing, warn
from trainer.executor.data import frames, statistics
from trainer.executor.data.arrays import as_arrays, as_samples
from trainer.executor.data.columns import Array
from trainer.executor.data.feed import Feed, make_feed
from trainer.executor.data.streams import StreamStart, opened
from trainer.executor.runtime.faults import blaming
from trainer.origin import Origin
from trainer.plugin.columns import TableColumn
from trainer.plugin.data import Chart, DataRequest, DataSet, Port, Samples, Stream
from trainer.realize.blueprint import Blueprint
from trainer.runs.preprocessing import Preprocessing


class Data:
    def __init__(
        self,
        blueprint: Blueprint,
        device: torch.device,
        learnt: Preprocessing | None,
        rebuild: Callable[[Blueprint], None] | None = None,
    ) -> None:
        """`rebuild` is given the blueprint that the training set makes of one that awaits data."""
        self._blueprint, self._device, self._rebuild = blueprint, device, rebuild
        self._sets = blueprint.settings.data_sets
        self._train_set = self._sets.get("train_set")
        #: `None` until training data has been seen.
        self.learnt = learnt
        #: The `Samples.charts` of the last training data.
        self.charts: Callable[[Callable[[Samples], Any]], Iterable[Chart]] | None = None
        #: The rows that the last `fit` left out as its `fold`, and their `Samples.row_keys`.
        self.held_out: tuple[Feed, Mapping[str, Array]] | None = None
        #: Reads a data set for a `DataRequest`. Another may keep the samples for the next model.
        self.read: Callable[..., Samples | Stream] = lambda data_set, asked: data_set.read(asked)

    @property
    def labelled_outputs(self) -> list[Port]:
        return list(self._blueprint.labels)

    def preprocessing(self) -> Preprocessing:
        """What predicting needs. The training set is opened only if the model depends on it."""
        if self.learnt is None and self._is_essential:
            self.for_training()
        return self.learnt or Preprocessing()

    def classes_of(self, output: str) -> Sequence[str]:
        """Its class names, if the training data had any."""
        learnt, first = self.preprocessing(), (self._blueprint.labels or self._blueprint.outputs)[0]
        return learnt.classes if output == first.name else learnt.other_classes.get(output, ())

    def table_columns(self) -> Sequence[TableColumn]:
        """Where each column enters the model, if it is trained on a table."""
        self._learn_if_possible()
        own = self._train_set
        return own.table_columns(self._request(own, labelled=False)) if own else ()

    def for_training(
        self, samples: Samples | None = None, fold: tuple[int, int] | None = None
    ) -> tuple[Feed, Feed | None]:
        """The training rows and the validation rows, of `samples` or else of the config."""
        train_set, from_config = self._train_set, samples is None
        train_set = self._require("train_set").without_fold(fold) if fold else train_set
        with self._about("train_set" if from_config else None):
            samples = samples or self._read(train_set or self._require("train_set"), "train_set")
            if self._rebuild and samples.fitted:
                self._blueprint = self._blueprint.fitted_to(samples.fitted)
                self._rebuild(self._blueprint)
                self._rebuild = None
            feed, self.charts = self.feed(samples), samples.charts
            train, valid = samples.split or self._split(feed, train_set)
            self.held_out = _held_out(samples, feed, np.append(train, valid)) if fold else None
        train_feed = replace(feed.only(train), stream=feed.stream)
        if self.learnt is None:
            standardize = bool(train_set and train_set.standardize)
            ports = self._blueprint.inputs, self.labelled_outputs
            learnt = statistics.learn(samples, feed.only(train), *ports, standardize)
            self.learnt = statistics.with_units_of_rebuilt_inputs(learnt, self._blueprint)
        elif not self.learnt.fitted and samples.fitted:  # So far it has only seen arrays.
            self.learnt = replace(self.learnt, fitted=samples.fitted, classes=samples.classes)
            self.learnt = replace(self.learnt, other_classes=samples.other_classes)
        if from_config:
            self.learnt = replace(
                self.learnt,
                samples=len(feed),
                validation_rows=valid.tolist(),
                validation_checksum=feed.only(valid).checksum() if len(valid) else None,
            )
            if "valid_set" in self._sets:
                return train_feed, self._section("valid_set")
        return train_feed, feed.only(valid) if len(valid) else None

    def to_train_on(
        self, x: Any, y: Any, weights: Any, fold: tuple[int, int] | None = None
    ) -> tuple[Feed, Feed | None]:
        """The same, for the arguments of `fit`."""
        from_config = x is None and y is None and weights is None
        is_fold = isinstance(fold, tuple) and fold[0] in range(fold[1]) and fold[1] > 1
        if fold is not None and not (is_fold and from_config and self.learnt is None):
            raise ConfigError("fold is (index, count), for a model that has seen none of its data.")
        if from_config:
            return self.for_training(fold=fold)
        x, y = _unpaired(x, y)
        feeds = self.for_training(self._samples(x, y, weights, labelled=True, training=True))
        if self.learnt and not (self.learnt.fitted or self.learnt.frame_columns):
            self.learnt = replace(self.learnt, frame_columns=frames.column_names(x, y))
        return feeds

    def given(self, x: Any, y: Any = None, weights: Any = None, *, labelled: bool = True) -> Feed:
        """Of anything that the Python API takes as data."""
        if isinstance(x, Feed):
            return x if labelled else x.for_inputs(self._blueprint.for_prediction.inputs)
        x, y = _unpaired(x, y) if labelled else (x, y)
        return self.feed(self._samples(x, y, weights, labelled=labelled), labelled=labelled)

    def for_evaluation(self) -> Feed:
        """The test set, or else the validation rows."""
        for name in ("test_set", "valid_set"):
            if name in self._sets:
                self._learn_if_possible()
                return self._section(name)
        if not (self._train_set and self._train_set.validation_split):
            raise ConfigError(
                "there is nothing to evaluate on. Name a data file, or give the config a "
                "[test_set], a [valid_set] or a validation_split."
            )
        if self.learnt is None or self.learnt.samples is None or not self.learnt.validation_rows:
            return self.for_training()[1] or self._section("train_set")
        feed = self._section("train_set")
        if len(feed) != self.learnt.samples:
            raise DataError(
                f"the training set had {self.learnt.samples} samples and now has {len(feed)}, so "
                "its validation rows are not known. Name a data file to evaluate on."
            )
        feed = feed.only(np.array(self.learnt.validation_rows))
        if self.learnt.validation_checksum not in (None, feed.checksum()):
            raise DataError(
                "the training set has been sorted or changed since training, so its validation "
                "rows are not known. Name a data file to evaluate on."
            )
        return feed

    def examples(self) -> Feed | None:
        """Real inputs, without labels, if the config's data is at hand."""
        for name in self._sets:
            try:
                self._learn_if_possible()
                return self.feed(self._read(self._sets[name], name), labelled=False)
            except DataError:
                continue
        return None

    def read_file(self, path: Path, *, labelled: bool, training: bool = False) -> Samples:
        """A file that the user names: one of the config's kind, or else as its suffix says."""
        if not path.exists():
            raise DataError(f"cannot read {path}: No such file or directory.")
        own = next(iter(self._sets.values()), None)
        registry = self._blueprint.registry
        kinds = sorted(
            registry.components(DataSet), key=lambda k: (not registry.is_ours(k), not k.suffixes)
        )
        reader = next((kind for kind in kinds if kind.reads(path)), None)
        if own and (own.reads(path) or reader is None):
            if not training:
                self._learn_if_possible()
                own = own.model_copy(update={"validation_split": 0})
            return self._read(own.at(path), None, labelled=labelled)
        if reader is None:
            suffixes = listing((suffix for kind in kinds for suffix in kind.suffixes), 30)
            raise DataError(f"{path}: not a kind of file that can be read. Those are: {suffixes}.")
        return self._read(reader.of(path), None, labelled=labelled)

    def feed(self, samples: Samples, *, labelled: bool = True) -> Feed:
        if self._blueprint.awaits_data:
            raise DataError("this model is shaped by a table's columns, and has not seen one yet.")
        arguments = self._blueprint, self._device, labelled
        feed = make_feed(samples, *arguments)
        if not isinstance(samples, StreamStart):
            return feed
        return replace(
            feed, stream=lambda n: (make_feed(p, *arguments)[:] for p in samples.pieces(n))
        )

    def _samples(
        self, x: Any, y: Any, weights: Any, *, labelled: bool, training: bool = False
    ) -> Samples:
        is_whole = x is None or isinstance(x, str | os.PathLike | Dataset | Samples | Stream)
        if is_whole and not (y is None and weights is None):
            what = "sample_weight" if y is None else "y"
            raise DataError(
                f"{what} goes with arrays in x. A file or a Dataset holds its own labels."
            )
        if y is not None and not self._blueprint.labels:
            raise DataError("y is given, but no loss of this model takes a label from the data.")
        if isinstance(x, str | os.PathLike):
            return self.read_file(Path(x), labelled=labelled, training=training)
        learnt = self.learnt or Preprocessing()
        x, y = frames.in_order(x, y, learnt.frame_columns)
        by_position = learnt.frame_columns or (training and y is not None and not learnt.fitted)
        by_name = self._blueprint.awaits_data or any(p.reads for p in self._blueprint.inputs)
        names = y if frames.are_names(y) else None
        labelled = labelled and names is y
        samples = None
        if by_name or not by_position:
            samples = self._read_frame(x, names, labelled, training)
        if samples and names is not y:
            samples = replace(samples, labels=as_arrays(y))
        registry, seed = self._blueprint.registry, self._blueprint.settings.model.seed
        samples = samples or opened(as_samples(x, y, registry), seed)
        return samples if weights is None else replace(samples, weights=as_arrays(weights))

    def _read_frame(self, x: Any, y: Any, labelled: bool, training: bool) -> Samples | None:
        """If `x` is a table, and the config's kind of data has named columns."""
        own, names = next(iter(self._sets.values()), None), [p.name for p in self._blueprint.inputs]
        if isinstance(x, Mapping) and [str(name).lower() for name in x] == names[:1] == names:
            (x,) = x.values()
        is_table = frames.is_frame(x) or frames.are_records(x, names) or frames.are_names(x)
        if own is None or not is_table:
            return None
        if not training:
            self._learn_if_possible()
            own = own.model_copy(update={"validation_split": 0})
        with blaming(type(own), self._blueprint):
            return own.read_frame(x, y, self._request(own, labelled=labelled))

    def _split(self, feed: Feed, train_set: DataSet | None) -> tuple[Array, Array]:
        if not (train_set and (train_set.validation_split or train_set.held_fold())):
            return np.arange(len(feed)), np.arange(0)
        if feed.stream:
            raise DataError("a stream has no validation_split, or folds. Give it a [valid_set].")
        return train_set.split(len(feed), statistics.known_classes(feed, self.labelled_outputs))

    @property
    def _is_essential(self) -> bool:
        return self._blueprint.awaits_data or bool(self._train_set and self._train_set.standardize)

    def _learn_if_possible(self) -> None:
        """Columns and class names come from the training set, but a model predicts without it."""
        if self.learnt is None and self._train_set and self._train_set.learns:
            try:
                self.for_training()
            except DataError as error:
                if self._is_essential:
                    raise
                warn(f"going on without the training set's columns and class names: {error}")

    def _section(self, name: str) -> Feed:
        with self._about(name):
            return self.feed(self._read(self._sets[name], name))

    def _request(self, data_set: DataSet, *, labelled: bool) -> DataRequest[Blueprint]:
        learnt = self.learnt or Preprocessing()
        own = self._train_set
        understands = own and (type(data_set) is type(own) or own.name in data_set.understands)
        fitted = learnt.fitted if understands else None
        return DataRequest(self._blueprint, labelled, fitted, learnt.classes, learnt.other_classes)

    def _read(self, data_set: DataSet, section: str | None, *, labelled: bool = True) -> Samples:
        request = self._request(data_set, labelled=labelled)
        with blaming(type(data_set), self._blueprint, self._origin(section)):
            try:
                return opened(self.read(data_set, request), self._blueprint.settings.model.seed)
            except OSError as error:
                what = error.filename or getattr(data_set, "path", "the data")
                raise DataError(f"cannot read {what}: {error.strerror or error}.") from None

    def _require(self, name: str) -> DataSet:
        if name not in self._sets:
            raise ConfigError(f"the config has no [{name}].")
        return self._sets[name]

    def _origin(self, section: str | None) -> Origin | None:
        return self._blueprint.config.section(section).origin if section else None

    @contextmanager
    def _about(self, section: str | None) -> Iterator[None]:
        try:
            yield
        except DataError as error:
            raise DataError(str(Problem(str(error), self._origin(section)))) from error


def _held_out(samples: Samples, feed: Feed, used: Array) -> tuple[Feed, Mapping[str, Array]]:
    unused = np.setdiff1d(np.arange(len(feed)), used)
    rows = unused if samples.held_out is None else samples.held_out
    if not len(rows):
        raise DataError("a fold is empty: the samples are too few, or their kind has no folds.")
    names = np.array(samples.names, object)[rows] if len(samples.names) else rows
    return feed.only(rows), samples.row_keys(rows) if samples.row_keys else {"sample": names}


def _unpaired(x: Any, y: Any) -> tuple[Any, Any]:
    return (x[0], x[1]) if y is None and isinstance(x, tuple) and len(x) == 2 else (x, y)
