"""Runs a TFLite or Circle file a sample at a time, with floats in and out."""

from collections.abc import Sequence

import numpy as np

from trainer.api import Blueprint
from trainer_export.checks.samples import Array, Batch
from trainer_export.checks.session import Session
from trainer_export.tflite.dialects import Dialect
from trainer_export.tflite.file import schema
from trainer_export.tflite.file.runtime import Runtime, as_stored


class LiteSession(Session):
    def __init__(
        self, content: bytes, dialect: Dialect, model: Blueprint, exported: Blueprint
    ) -> None:
        """It can give the tensors that are inputs or outputs of `content`."""
        super().__init__(model, exported)
        self._program = schema.read(content)
        self.runtime = Runtime(dialect.runtime, content)

    def stored(self, inputs: Batch) -> Batch:
        """The model's inputs, in the file's order and types."""
        named = self.named(inputs)
        return [as_stored(tensor, named[tensor.name]) for tensor in self._program.inputs]

    def run(self, inputs: Batch, tensors: Sequence[str]) -> list[Array]:
        stored, edges = self.stored(inputs), (*self._program.inputs, *self._program.outputs)
        results = zip(*self.runtime.run(one_by_one(stored)), strict=True)
        arrays = *stored, *map(np.concatenate, results)
        found = {t.name: t.in_floats(x) for t, x in zip(edges, arrays, strict=True)}
        return [found[name] for name in tensors]


def one_by_one(batch: Batch) -> list[Batch]:
    return [[x[index : index + 1] for x in batch] for index in range(len(batch[0]))]
