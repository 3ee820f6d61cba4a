"""Finds a model's layers and weights in a TFLite or Circle file."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter

from trainer.api import Node, Ref
from trainer_export.checks.samples import Array, Batch
from trainer_export.checks.session import Session
from trainer_export.common.metadata import LAYOUT, TENSORS
from trainer_export.tflite.dialects import Dialect
from trainer_export.tflite.file import schema
from trainer_export.tflite.file.opening import damaged, open_file
from trainer_export.tflite.session import LiteSession, one_by_one
from trainer_export.verify.exported_file import ExportedFile
from trainer_export.verify.findings import Quantization
from trainer_export.verify.trials import Trials

#: A tensor and, if its axes lie in another order than the model's, its shape and that order.
_Place = tuple[str] | tuple[str, list[int], list[int]]


class LiteFile(ExportedFile):
    def __init__(self, path: Path, dialect: Dialect) -> None:
        self.path, self._dialect, self.runtime = path, dialect, dialect.runtime
        self._content, program = open_file(path, dialect)
        self._program, tensors = program, program.tensors()
        try:
            places = program.metadata.get(TENSORS, "{}")
            self._places = TypeAdapter(dict[str, _Place]).validate_json(places)
        except ValueError as error:
            raise damaged(path, dialect) from error
        self._tensors = {tensor.name: tensor for tensor in tensors}
        self.layout = program.metadata.get(LAYOUT)
        self.quantized = any(tensor.grid for tensor in tensors)
        self.inputs = {tensor.name: tensor.shape[1:] for tensor in program.inputs}
        self.outputs = {tensor.name: tensor.shape[1:] for tensor in program.outputs}
        #: By the names that `tensor_of` has given out.
        self._probed: dict[str, _Place] = {name: (name,) for name in self.outputs}

    def hides_body(self, node: Node) -> bool:
        return node.type == "loop"

    def in_batches(self, batches: Sequence[Batch]) -> Sequence[Batch]:
        return [sample for batch in batches for sample in one_by_one(batch)]

    def tensor_of(self, ref: Ref) -> str | None:
        name = str(ref)
        if name not in self._places and (name in self.inputs or name in self.outputs):
            return None
        place = self._places.get(name, (name,))
        if place[0] not in self._tensors:
            return None
        self._probed[f"layer {name}"] = place
        return f"layer {name}"

    def as_read(self, tensor: str) -> tuple[str, Quantization | None]:
        stored = self._tensors[self._probed[tensor][0]]
        grid = stored.grid
        return tensor, grid and Quantization(stored.dtype.name, grid.scales[0], grid.zeros[0])

    def weight(self, name: str) -> tuple[Array, float] | None:
        tensor = self._tensors.get(name)
        if tensor is None or tensor.data is None:
            return None
        values = _in_our_order(tensor.in_floats(tensor.data), self._places.get(name, (name,)))
        return values, max(tensor.grid.scales) / 2 if tensor.grid else 0

    def session(self, trials: Trials, tensors: Sequence[str]) -> Session:
        places = {name: self._probed[name] for name in tensors}
        inner = {place[0] for place in places.values()} - self.inputs.keys()
        exposed = self._program.giving(
            self._tensors[name] for name in sorted(inner) or self.outputs
        )
        content = schema.write(exposed.with_unread_outputs(), self._dialect.identifier)
        session = _Probing(content, self._dialect, trials.model.blueprint, trials.exported)
        session.places = places
        return session

    def timer(self, trials: Trials, sample: Batch) -> Callable[[], float]:
        session = LiteSession(self._content, self._dialect, trials.model.blueprint, trials.exported)
        return partial(session.runtime.seconds, session.stored(sample))


class _Probing(LiteSession):
    places: dict[str, _Place]

    def run(self, inputs: Batch, tensors: Sequence[str]) -> list[Array]:
        places = [self.places[name] for name in tensors]
        found = super().run(inputs, [place[0] for place in places])
        return list(map(_in_our_order, found, places))


def _in_our_order(values: Array, place: _Place) -> Array:
    """`values` may be those of several samples."""
    if len(place) == 1:
        return values
    _, shape, order = place
    return values.reshape(-1, *shape).transpose(0, *(1 + np.argsort(order)))
