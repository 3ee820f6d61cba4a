"""Trains one model after another on data that is read once."""

import json
import warnings
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from trainer.api import (
    Blueprint,
    Callback,
    DataRequest,
    DataSet,
    Model,
    Samples,
    Stream,
    open_model,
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
            model = open_model(blueprint, self._weights, partial=self._partial)
            # A report is drawn through what the samples know of the model that they were read for.
            model.data.read = model.data.read if out else self._read
            model.fit(out=out, quiet=True, fold=fold, callbacks=callbacks)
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


def _key(data_set: DataSet, request: DataRequest) -> str:
    """All that may decide what a data set gives."""
    blueprint = request.blueprint
    inputs = [(port, blueprint.graph[port.ref.node].layer) for port in request.inputs]
    labels = [(port.name, port.shape, port.task, port.padding) for port in request.labels]
    learnt = zlib.crc32(json.dumps([request.fitted, request.classes]).encode())
    sets, types = blueprint.settings.data_sets, blueprint.settings.column_types
    return repr((data_set, sets, types, inputs, labels, request.needs_labels, learnt))
