"""Runs an ONNX file in onnxruntime."""

from collections.abc import Sequence

import onnx
import onnxruntime

from trainer.api import Blueprint, RunError
from trainer_export.checks.samples import Array, Batch
from trainer_export.checks.session import Session

#: Keys of the metadata that only a raw file has.
COLUMNS, OUTPUTS = "trainer.columns", "trainer.outputs"

_FATAL_ONLY = 4  # Errors are raised too, and need not be logged.


class Runtime:
    def __init__(
        self, file: onnx.ModelProto, *, optimized: bool = False, one_thread: bool = False
    ) -> None:
        options = onnxruntime.SessionOptions()
        options.log_severity_level = _FATAL_ONLY
        options.intra_op_num_threads = int(one_thread)
        # What is checked is the file, and not what one runtime makes of it on one processor.
        if not optimized:
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        try:
            self._session = onnxruntime.InferenceSession(
                file.SerializeToString(), options, providers=["CPUExecutionProvider"]
            )
        except Exception as error:  # Its errors have no base class of their own.
            raise RunError(f"onnxruntime cannot load the model: {error}") from error

    def run(self, inputs: dict[str, Array], tensors: Sequence[str] = ()) -> list[Array]:
        """Without `tensors`, the outputs."""
        try:
            return list(self._session.run(list(tensors), inputs))
        except Exception as error:
            raise RunError(f"onnxruntime cannot run the model: {error}") from error


class OnnxSession(Session):
    def __init__(self, file: onnx.ModelProto, model: Blueprint, exported: Blueprint) -> None:
        super().__init__(model, exported)
        self._runtime = Runtime(file)

    def run(self, inputs: Batch, tensors: Sequence[str]) -> list[Array]:
        return self._runtime.run(self.named(inputs), tensors)


def exposing(file: onnx.ModelProto, tensors: Sequence[str]) -> onnx.ModelProto:
    """A copy with inner tensors as outputs, which is all that a runtime hands out."""
    copy = onnx.ModelProto()
    copy.CopyFrom(file)
    known = {value.name for value in file.graph.output}
    copy.graph.output.extend(onnx.ValueInfoProto(name=name) for name in set(tensors) - known)
    return copy
