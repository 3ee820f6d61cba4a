"""A program as bytes, through the classes that LiteRT generates from its schema."""

from collections.abc import Iterable, Iterator
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from trainer_export.tflite.file.program import Grid, Operator, Program, Tensor, for_one_sample

MOST_BYTES = flatbuffers.Builder.MAX_BUFFER_SIZE
_VERSION = 3
_ALIGNMENT = 16
#: The last code that the schema's first, one-byte field holds. It stands for all later ones.
_LAST_SHORT_CODE = 127


def _by_number(enumeration: type) -> dict[int, str]:
    return {code: name for name, code in vars(enumeration).items() if not name.startswith("_")}


_KINDS, _TYPES = _by_number(schema.BuiltinOperator), _by_number(schema.TensorType)
_OPTIONS = {name.upper(): name for name in _by_number(schema.BuiltinOptions).values()}
_SHARED_OPTIONS = {
    **dict.fromkeys(["MAX_POOL_2D", "AVERAGE_POOL_2D"], "POOL2D"),
    **dict.fromkeys(["MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD"], "REDUCER"),
}
#: Options whose values are written by name here.
_ENUMERATIONS = {
    "padding": schema.Padding,
    "fusedActivationFunction": schema.ActivationFunctionType,
}


class _AlignedBuffer(schema.BufferT):  # type: ignore[misc]
    """The generated class ignores the schema's alignment, which microcontrollers rely on."""

    def Pack(self, builder: Any) -> Any:
        builder.Prep(_ALIGNMENT, len(self.data))
        return super().Pack(builder)


def write(program: Program, identifier: bytes, *, free_batch: bool = False) -> bytes:
    tensors = {tensor: index for index, tensor in enumerate(program.tensors())}
    kinds = list(dict.fromkeys(operator.kind for operator in program.operators))
    buffers = [schema.BufferT()]

    def stored(content: bytes) -> int:
        buffers.append(_AlignedBuffer(np.frombuffer(content, np.uint8)))
        return len(buffers) - 1

    def numbered(some: Iterable[Tensor | None]) -> list[int]:
        return [tensors[tensor] if tensor else -1 for tensor in some]

    def named(some: Iterable[Tensor]) -> list[Any]:
        return [schema.TensorMapT(tensor.name, tensors[tensor]) for tensor in some]

    graph = schema.SubGraphT(
        [
            _tensor(t, 0 if t.data is None else stored(t.data.tobytes()), free_batch)
            for t in tensors
        ],
        numbered(program.inputs),
        numbered(program.outputs),
        [
            schema.OperatorT(
                kinds.index(op.kind), numbered(op.inputs), numbered(op.outputs), *_options(op)
            )
            for op in program.operators
        ],
        "main",
    )
    codes = [getattr(schema.BuiltinOperator, kind) for kind in kinds]
    model = schema.ModelT(
        _VERSION,
        [schema.OperatorCodeT(min(code, _LAST_SHORT_CODE), builtinCode=code) for code in codes],
        [graph],
        "trainer",
        buffers,
        metadata=[schema.MetadataT(k, stored(v.encode())) for k, v in program.metadata.items()],
        signatureDefs=[
            schema.SignatureDefT(named(program.inputs), named(program.outputs), "serving_default")
        ],
    )
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), identifier)
    return bytes(builder.Output())


def _tensor(tensor: Tensor, buffer: int, free_batch: bool) -> Any:
    kind = getattr(schema.TensorType, tensor.dtype.name.upper())
    written = schema.TensorT(list(for_one_sample(tensor.shape)), kind, buffer, tensor.name)
    if free_batch and min(tensor.shape, default=0) < 0:
        written.shapeSignature = [max(length, -1) for length in tensor.shape]
    if grid := tensor.grid:
        written.quantization = schema.QuantizationParametersT(
            scale=list(grid.scales), zeroPoint=list(grid.zeros), quantizedDimension=grid.axis
        )
    return written


def _options(operator: Operator) -> tuple[int, Any]:
    stem = _SHARED_OPTIONS.get(operator.kind, operator.kind.replace("_", ""))
    name = _OPTIONS.get(f"{stem}OPTIONS")
    if name is None:
        return schema.BuiltinOptions.NONE, None
    options = {
        key: getattr(_ENUMERATIONS[key], value) if key in _ENUMERATIONS else value
        for key, value in operator.options.items()
    }
    return getattr(schema.BuiltinOptions, name), getattr(schema, f"{name}T")(**options)


def read(content: bytes, number: int = 0) -> Program:
    """One of its graphs. Damage raises any exception."""
    model = schema.ModelT.InitFromPackedBuf(content)
    graph = model.subgraphs[number]

    def stored(index: int) -> bytes:
        buffer = model.buffers[index]
        if buffer.data is None:  # Large files have their data after the flatbuffer.
            return content[buffer.offset : buffer.offset + buffer.size]
        return bytes(buffer.data.tobytes())

    tensors = [_read_tensor(tensor, stored(tensor.buffer)) for tensor in graph.tensors]
    operators = [
        Operator(
            _kind(model.operatorCodes[operator.opcodeIndex]),
            [tensors[index] if index >= 0 else None for index in _listed(operator.inputs)],
            [tensors[index] for index in _listed(operator.outputs)],
            dict(_read_options(operator.builtinOptions)),
        )
        for operator in graph.operators or ()
    ]
    metadata = {_text(entry.name): _text(stored(entry.buffer)) for entry in model.metadata or ()}
    edges = ([tensors[index] for index in side] for side in (graph.inputs, graph.outputs))
    return Program(next(edges), next(edges), operators, metadata)


def _read_tensor(tensor: Any, content: bytes) -> Tensor:
    name, shape = _TYPES[tensor.type].lower(), tuple(_listed(tensor.shape))
    # Text, 4-bit numbers and sparse matrices are no arrays. What reads them can say so.
    dtype = np.dtype(name if name in np.sctypeDict and not tensor.sparsity else object)
    data = None
    if content and not dtype.hasobject:
        data = np.frombuffer(content, dtype).reshape(shape)
    rounding, grid = tensor.quantization, None
    if rounding and dtype.kind in "iu" and (scales := _listed(rounding.scale)):
        zeros = _listed(rounding.zeroPoint) or [0]
        grid = Grid(tuple(scales), tuple(zeros), rounding.quantizedDimension)
    if tensor.isVariable:  # A recurrent layer's state, which starts at zero.
        data, grid = np.zeros(shape, np.float32), None
    return Tensor(shape, dtype, _text(tensor.name), data, grid)


def _kind(code: Any) -> str:
    number = max(code.builtinCode, code.deprecatedBuiltinCode)
    return _text(code.customCode) or _KINDS.get(number, f"operator {number}")


def _read_options(options: Any) -> Iterator[tuple[str, Any]]:
    for key, value in vars(options).items() if options else ():
        yield key, _by_number(_ENUMERATIONS[key])[value] if key in _ENUMERATIONS else value


def _listed(vector: Any) -> list[Any]:
    return [] if vector is None else list(vector.tolist())


def _text(content: bytes | None) -> str:
    return (content or b"").decode(errors="replace")
