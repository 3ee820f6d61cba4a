"""Reads an ONNX file."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import onnx
from onnx import helper, inliner, numpy_helper

from trainer.api import DataError
from trainer_export.checks.samples import Array
from trainer_export.common.metadata import LAYOUT
from trainer_export.importer.sources.source import Flow, Input, Operation, Source
from trainer_export.onnx.runtime import Runtime


def read(path: Path) -> Source:
    file = _checked(path)
    flow = _flow(file.graph, file.producer_name)
    inputs = [_input(value, path) for value in file.graph.input if value.name in flow.inputs]
    layout = next((entry.value for entry in file.metadata_props if entry.key == LAYOUT), None)
    runtime = cache(lambda: Runtime(file))

    def run(arrays: Sequence[Array]) -> list[Array]:
        return runtime().run(
            {x.name: a.astype(x.dtype) for x, a in zip(inputs, arrays, strict=True)}
        )

    versions = (entry.version for entry in file.opset_import if entry.domain in ("", "ai.onnx"))
    quantized = any(each.kind.endswith("QuantizeLinear") for each in flow.operations)
    layouts = [layout] if layout else ["NCHW", "NHWC"]
    opset = next(versions, onnx.defs.onnx_opset_version())
    return Source(path, "onnx", inputs, flow, opset, layouts, quantized, "onnxruntime", run)


def _checked(path: Path) -> onnx.ModelProto:
    try:
        file = onnx.load_model(path, "protobuf", load_external_data=False)
    except OSError as error:
        raise DataError(f"cannot read {path}: {error.strerror}.") from None
    except Exception:  # Protobuf's errors have no public base class.
        raise DataError(f"{path} is not a valid ONNX file: it is damaged or cut short.") from None
    try:
        onnx.load_external_data_for_model(file, str(path.absolute().parent))
    except (onnx.checker.ValidationError, OSError, ValueError) as error:
        raise DataError(
            f"{path} keeps weights in another file, which must be a whole, plain file inside the "
            f"same folder: {error}"
        ) from None
    try:
        onnx.checker.check_model(file)
        file = inliner.inline_local_functions(file) if file.functions else file
    except Exception as error:
        reason = str(error).strip().partition("\n")[0]
        raise DataError(f"{path} is not a valid ONNX file: {reason}") from None
    return file


def _input(value: onnx.ValueInfoProto, path: Path) -> Input:
    tensor = value.type.tensor_type
    if tensor.elem_type in (onnx.TensorProto.UNDEFINED, onnx.TensorProto.STRING):
        raise DataError(f'{path} cannot be imported: its input "{value.name}" is not of numbers.')
    shape = tuple(axis.dim_value if axis.dim_value > 0 else None for axis in tensor.shape.dim)
    return Input(value.name, shape, helper.tensor_dtype_to_np_dtype(tensor.elem_type))


def _flow(graph: onnx.GraphProto, producer: str) -> Flow:
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    operations = [
        Operation(
            node.op_type if node.domain in ("", "ai.onnx") else f"{node.domain}.{node.op_type}",
            node.name or next(iter(node.output), ""),
            list(node.input),
            list(node.output),
            {
                each.name: _plain(helper.get_attribute_value(each), producer)
                for each in node.attribute
            },
        )
        for node in graph.node
    ]
    inputs = [value.name for value in graph.input if value.name not in constants]
    return Flow(inputs, [value.name for value in graph.output], operations, constants, producer)


def _plain(value: Any, producer: str) -> Any:
    match value:
        case bytes():
            return value.decode(errors="replace")
        case list():
            return [_plain(item, producer) for item in value]
        case onnx.GraphProto():
            return _flow(value, producer)
    return value
