"""A file in its runtime, given the arrays of the model that it came from."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from trainer.api import Blueprint
from trainer_export.checks.samples import Array, Batch, relayout


class Session(ABC):
    def __init__(self, model: Blueprint, exported: Blueprint) -> None:
        """`exported` is the model as the file has it, perhaps in another layout."""
        self._model, self._exported = model.for_prediction, exported
        #: As the file names them.
        self.outputs = [exported.array_name(port) for port in exported.outputs]

    def named(self, inputs: Batch) -> dict[str, Array]:
        """The model's inputs, as the file takes them."""
        ports = self._exported.inputs
        arrays = relayout(inputs, self._model.inputs, ports)
        return {port.name: array for port, array in zip(ports, arrays, strict=True)}

    @abstractmethod
    def run(self, inputs: Batch, tensors: Sequence[str]) -> list[Array]: ...

    def predict(self, inputs: Batch) -> Batch:
        """The outputs, in the model's own layout."""
        return relayout(self.run(inputs, self.outputs), self._exported.outputs, self._model.outputs)
