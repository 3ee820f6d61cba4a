"""Reads a TFLite file. Its weights are restored to floats, and what is fused is taken apart."""

from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

import numpy as np

from trainer.api import DataError
from trainer_export.checks.samples import Array
from trainer_export.common.metadata import LAYOUT
from trainer_export.common.names import Namespace
from trainer_export.importer.sources.source import LIMITS, Flow, Input, Operation, Source
from trainer_export.onnx.builder import OPSET
from trainer_export.tflite.dialects import TFLITE
from trainer_export.tflite.file import schema
from trainer_export.tflite.file.opening import damaged, open_file
from trainer_export.tflite.file.program import Operator, Program, Tensor
from trainer_export.tflite.file.runtime import Runtime, as_stored

_BODIES = ("condSubgraphIndex", "bodySubgraphIndex")


def read(path: Path) -> Source:
    content, program = open_file(path, TFLITE)
    try:
        flow = _flow(content, program)
    except Exception as error:  # Such as a body that contains itself, or scales that don't fit.
        raise damaged(path, TFLITE) from error
    for tensor in (t for t in program.tensors() if t.dtype.hasobject):
        raise DataError(
            f'{path} cannot be imported: "{tensor.name}" holds text, or numbers that are sparse '
            "or of fewer than 8 bits."
        )
    inputs = [Input(t.name, t.shape, t.dtype, _limits(t)) for t in program.inputs]
    runtime = cache(lambda: Runtime(TFLITE.runtime, content))

    def run(arrays: Sequence[Array]) -> list[Array]:
        (results,) = runtime().run([list(map(as_stored, program.inputs, arrays))])
        return list(map(Tensor.in_floats, program.outputs, results))

    # One that has only its weights in 8 bits rounds its values as well, while it runs.
    quantized = any(tensor.grid for tensor in program.tensors())
    layouts = [program.metadata[LAYOUT]] if LAYOUT in program.metadata else ["NHWC", "NCHW"]
    return Source(path, "tflite", inputs, flow, OPSET, layouts, quantized, TFLITE.runtime, run)


def _flow(content: bytes, program: Program) -> Flow:
    namespace = Namespace([""])
    names = {tensor: namespace.claim(tensor.name) for tensor in program.tensors()}

    def operations(operator: Operator) -> Iterator[Operation]:
        options, results = dict(operator.options), [names[t] for t in operator.outputs]
        for key in filter(options.__contains__, _BODIES):
            options[key] = _flow(content, schema.read(content, options[key]))
        inputs = [names[tensor] if tensor else "" for tensor in operator.inputs]
        options["shapes"] = [tensor.shape for tensor in operator.outputs]
        options["dtype"] = operator.outputs[0].dtype if results else None
        name = next(iter(results), "")
        yield Operation(operator.kind, name, inputs, results, options)
        # What follows takes the place of the result, under its name.
        activation = options.get("fusedActivationFunction", "NONE")
        if activation != "NONE" and "SEQUENCE" not in operator.kind:
            yield Operation(activation, name, [name], [name])
        if results and (limits := _limits(operator.outputs[0])):
            yield Operation(LIMITS, name, [name], [name], {"low": limits[0], "high": limits[1]})

    return Flow(
        [names[tensor] for tensor in program.inputs],
        [names[tensor] for tensor in program.outputs],
        [operation for operator in program.operators for operation in operations(operator)],
        {name: _values(t) for t, name in names.items() if t.data is not None or 0 in t.shape},
    )


def _values(tensor: Tensor) -> Array:
    values = np.zeros(tensor.shape, tensor.dtype) if tensor.data is None else tensor.data
    values = tensor.in_floats(values)
    return values.astype({"f": np.float32, "b": bool}.get(values.dtype.kind, np.int64))


def _limits(tensor: Tensor) -> tuple[float, float] | None:
    if tensor.grid is None:
        return None
    ends = np.iinfo(tensor.dtype)
    low, high = tensor.in_floats(np.array([ends.min, ends.max]))
    return float(low), float(high)
