"""Runs an ONNX file in onnxruntime, on the arrays of the model that it came from."""

from collections.abc import Sequence

import onnx
import onnxruntime

from trainer.api import Blueprint, RunError
from trainer_export.common.samples import Array, Batch, relayout

#: Keys of the file's metadata. The values of all but the layout are JSON.
CLASSES, LAYOUT, DATA, TENSORS = "classes", "layout", "trainer.data", "trainer.tensors"
#: Those that only a raw file has.
COLUMNS, OUTPUTS = "trainer.columns", "trainer.outputs"

_FATAL_ONLY = 4  # Errors are raised too, and need not be logged.


class Session:
    def __init__(self, file: onnx.ModelProto, model: Blueprint, exported: Blueprint) -> None:
        """`exported` is the model as the file has it, perhaps in another layout."""
        self._model, self._exported = model.for_prediction, exported
        #: As the file names them.
        self.outputs = [exported.array_name(port) for port in exported.outputs]
        options = onnxruntime.SessionOptions()
        options.log_severity_level = _FATAL_ONLY
        # What is checked is the file, and not what one runtime makes of it on one processor.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        try:
            self._session = onnxruntime.InferenceSession(
                file.SerializeToString(), options, providers=["CPUExecutionProvider"]
            )
        except Exception as error:  # Its errors have no base class of their own.
            raise RunError(f"onnxruntime cannot load the model: {error}") from error

    def named(self, inputs: Batch) -> dict[str, Array]:
        """The model's inputs, as the file takes them."""
        ports = self._exported.inputs
        arrays = relayout(inputs, self._model.inputs, ports)
        return {port.name: array for port, array in zip(ports, arrays, strict=True)}

    def run(self, inputs: Batch, tensors: Sequence[str]) -> list[Array]:
        try:
            return list(self._session.run(list(tensors), self.named(inputs)))
        except Exception as error:
            raise RunError(f"onnxruntime cannot run the model: {error}") from error

    def predict(self, inputs: Batch) -> Batch:
        """The outputs, in the model's own layout."""
        return relayout(self.run(inputs, self.outputs), self._exported.outputs, self._model.outputs)
