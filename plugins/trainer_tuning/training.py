"""Trains one model after another on data that is read once."""

import json
import warnings
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from trainer.api import (
    Blueprint,
    Callback,
    ConfigError,
    DataRequest,
    DataSet,
    Model,
    Samples,
    Stream,
    TrainerError,
    open_blueprint,
    open_model,
    warn,
)


class Trainer:
    def __init__(self, weights: Path | None, partial: bool, *, sets_kept: int = 0) -> None:
        """Each model starts from `weights`. It keeps the samples of that many data sets."""
        self._weights, self._partial, self._sets_kept = weights, partial, sets_kept
        self._kept: dict[str, Samples | Stream] = {}
        self._warned: set[str] = set()

    def trained(
        self,
        blueprint: Blueprint,
        callbacks: Sequence[Callback] = (),
        fold: tuple[int, int] | None = None,
        out: Path | None = None,
    ) -> Model:
        with self._warning_once():
            model = self._opened(blueprint, fold)
            # A report is drawn through what the samples know of the model that they were read for.
            model.data.read = model.data.read if out else self._read
            model.fit(out=out, quiet=True, fold=fold, callbacks=callbacks)
        return model

    def try_out(self, blueprint: Blueprint, folds: int | None) -> None:
        """Raises what is wrong with the data or the weights, before any time is spent."""
        fold = (folds - 1, folds) if folds else None  # The last is the smallest.
        with self._warning_once():
            model = self._opened(blueprint, fold)
            model.data.read = self._read
            model.data.for_training(fold=fold)
            if folds:
                _warn_of_seen_rows(blueprint, self._weights)

    def _opened(self, blueprint: Blueprint, fold: tuple[int, int] | None) -> Model:
        model = open_model(blueprint, self._weights, partial=self._partial)
        if fold and model.data.learnt and blueprint.awaits_data:
            # To take weights, it has had to be shaped, and has looked at all rows for that.
            shaping = Model(blueprint)
            shaping.data.read = self._read
            shaping.data.for_training(fold=fold)
            model = open_model(shaping.blueprint, self._weights, partial=self._partial)
        if fold and model.data.learnt:
            raise ConfigError(
                f"{self._weights} brings its own preprocessing, and a fold must learn that anew. "
                "Add --partial, which takes the weights alone."
            )
        return model

    def _read(self, data_set: DataSet, request: DataRequest) -> Samples | Stream:
        whole, in_fold = _key(data_set, request), f"{data_set.held_fold()}"
        key = next((key for key in (whole, whole + in_fold) if key in self._kept), None)
        samples = self._kept.pop(key) if key else data_set.read(request)
        if isinstance(samples, Samples):
            # Samples that come without a split have learnt nothing of a fold, and serve all.
            self._kept[whole if samples.split is None else whole + in_fold] = samples
        while len(self._kept) > self._sets_kept + 1:
            del self._kept[next(iter(self._kept))]
        return samples

    @contextmanager
    def _warning_once(self) -> Iterator[None]:
        show = warnings.showwarning

        def show_if_new(message: Warning | str, *rest: Any, **keys: Any) -> None:
            if str(message) not in self._warned:
                self._warned.add(str(message))
                show(message, *rest, **keys)

        warnings.showwarning = show_if_new
        try:
            yield
        finally:
            warnings.showwarning = show


def files_of(data_set: DataSet | None) -> set[Path]:
    return {value.resolve() for _, value in data_set or () if isinstance(value, Path)}


def _warn_of_seen_rows(blueprint: Blueprint, weights: Path | None) -> None:
    sections = [each for each in blueprint.config.layers.values() if "weights" in each.values]
    sources = [s.origin.locate("weights").folder / str(s.values["weights"]) for s in sections]
    own = files_of(blueprint.settings.data_sets.get("train_set"))
    for source in filter(None, [weights, *sources]):
        folder, data_sets = source if source.is_dir() else source.parent, {}
        with suppress(TrainerError):  # It is no run folder.
            data_sets = dict(open_blueprint(folder, blueprint.registry).settings.data_sets)
        if own & files_of(data_sets.get("train_set")):
            warn(f"{source} was trained on these rows, so the folds' figures are too good.")


def _key(data_set: DataSet, request: DataRequest) -> str:
    """All that may decide what a data set gives."""
    blueprint = request.blueprint
    inputs = [(port, blueprint.graph[port.ref.node].layer) for port in request.inputs]
    labels = [(port.name, port.shape, port.task, port.padding) for port in request.labels]
    learnt = zlib.crc32(json.dumps([request.fitted, request.classes]).encode())
    sets, types = blueprint.settings.data_sets, blueprint.settings.column_types
    return repr((data_set, sets, types, inputs, labels, request.needs_labels, learnt))
