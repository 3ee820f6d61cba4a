"""Finds a model's layers and weights in an ONNX file, which other tools may have changed."""

import timeit
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper
from pydantic import TypeAdapter

from trainer.api import DataError, Node, Ref
from trainer_export.checks.samples import Array, Batch
from trainer_export.checks.session import Session
from trainer_export.common.metadata import LAYOUT, TENSORS
from trainer_export.onnx.runtime import COLUMNS, Runtime, exposing
from trainer_export.verify.exported_file import ExportedFile, Shapes
from trainer_export.verify.findings import Quantization
from trainer_export.verify.trials import Trials


class OnnxFile(ExportedFile):
    runtime = "onnxruntime"

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self.proto = onnx.load_model(path, "protobuf")
            onnx.checker.check_model(self.proto)
            metadata = {entry.key: entry.value for entry in self.proto.metadata_props}
            self._aliases = TypeAdapter(dict[str, str]).validate_json(metadata.get(TENSORS, "{}"))
        except OSError as error:
            raise DataError(f"cannot read {path}: {error.strerror}.") from None
        except Exception as error:  # Protobuf, ONNX and pydantic have no error in common.
            raise DataError(f"{path} is not a valid ONNX file: {error}") from None
        graph = self.proto.graph
        self.layout = metadata.get(LAYOUT)
        self.raw = COLUMNS in metadata
        # A body that is a graph of its own has the name of its layer.
        self._loops = {a.g.name for node in graph.node for a in node.attribute if a.HasField("g")}
        self._constants = {tensor.name: tensor for tensor in graph.initializer}
        self._edges = {value.name for value in (*graph.input, *graph.output)}
        self._tensors = self._edges | {name for node in graph.node for name in node.output}
        self._quantizers = {n.input[0]: n for n in graph.node if n.op_type == "QuantizeLinear"}
        restorers = [node for node in graph.node if node.op_type == "DequantizeLinear"]
        self._restorer_of = {node.input[0]: node for node in restorers}
        self._restored_by = {node.output[0]: node for node in restorers}
        self.quantized = bool(restorers)
        self.inputs = _shapes(value for value in graph.input if value.name not in self._constants)
        self.outputs = _shapes(graph.output)

    def hides_body(self, node: Node) -> bool:
        return node.name in self._loops

    def tensor_of(self, ref: Ref) -> str | None:
        # An input or an output may only share the layer's name.
        name = self._aliases.get(str(ref), None if str(ref) in self._edges else str(ref))
        return name if name in self._tensors else None

    def as_read(self, tensor: str) -> tuple[str, Quantization | None]:
        quantizer = self._quantizers.get(tensor)
        restorer = self._restorer_of.get(quantizer.output[0]) if quantizer else None
        restorer = restorer or self._restored_by.get(tensor)
        if restorer is None:
            return tensor, None
        match [self._constant(name) for name in restorer.input[1:]]:
            case [scale, zero] if scale is not None and zero is not None and scale.size == 1:
                rounding = Quantization(zero.dtype.name, float(scale.item()), int(zero.item()))
                return restorer.output[0], rounding
        return restorer.output[0], None

    def weight(self, name: str) -> tuple[Array, float] | None:
        if (values := self._constant(name)) is not None:
            return values, 0
        restorer = self._restorer_of.get(f"{name}_quantized") or self._restored_by.get(name)
        parts = [self._constant(part) for part in restorer.input] if restorer else []
        if restorer is None or len(known := [p for p in parts if p is not None]) < len(parts):
            return None
        integers, scale, zero = (*known, np.zeros(()))[:3]
        axis = next((a.i for a in restorer.attribute if a.name == "axis"), 1)
        along = [-1 if index == axis % integers.ndim else 1 for index in range(integers.ndim)]
        values = (integers.astype(np.float64) - zero.reshape(along)) * scale.reshape(along)
        return values, float(scale.max()) / 2

    def session(self, trials: Trials, tensors: Sequence[str]) -> Session:
        return trials.onnx_session(exposing(self.proto, tensors))

    def timer(self, trials: Trials, sample: Batch) -> Callable[[], float]:
        runtime = Runtime(self.proto, optimized=True, one_thread=True)
        inputs = trials.onnx_session(self.proto).named(sample)
        return lambda: timeit.timeit(lambda: runtime.run(inputs), number=1)

    def _constant(self, name: str) -> Array | None:
        return numpy_helper.to_array(self._constants[name]) if name in self._constants else None


def _shapes(values: Iterable[onnx.ValueInfoProto]) -> Shapes:
    return {v.name: [d.dim_value for d in v.type.tensor_type.shape.dim[1:]] for v in values}
