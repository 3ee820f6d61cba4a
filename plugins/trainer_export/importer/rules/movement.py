"""Operators that move values, and compute none."""

import math
from typing import Any

import numpy as np

from trainer_export.importer.draft.frames import Frame
from trainer_export.importer.draft.steps import Shape, Unsupported, short
from trainer_export.importer.draft.values import Operand, Value, arranged, whole
from trainer_export.importer.rules.evaluation import evaluated
from trainer_export.importer.rules.target import Rule, Target, part, reshaped, transposed

_MOVING = (
    *("DepthToSpace", "Expand", "Flatten", "Slice", "SpaceToDepth", "Split", "Squeeze"),
    *("Tile", "Unsqueeze"),
)
_LARGEST = float(np.finfo(np.float32).max)


def moved(call: Target) -> list[Value]:
    """The operator is run on the numbers of the cells, as a type that every kernel takes."""
    settings = [None if x is None else call.constant(i) for i, x in enumerate(call.inputs) if i]
    results = evaluated(call, [call.x.cells.astype(np.float64), *settings])
    return [Value(call.x.step, cells.astype(np.int32)) for cells in results]


def for_one_sample(call: Target, lengths: list[int]) -> Shape:
    """In a file with a fixed batch size, a length of a new shape has that as a factor."""
    has_batch = lengths[0] == call.batch if -1 in lengths else math.prod(lengths) != call.x.size
    axis = next((i for i, length in enumerate(lengths) if length % call.batch == 0), None)
    return tuple(n // call.batch if has_batch and i == axis else n for i, n in enumerate(lengths))


def _reshape(call: Target) -> Any:
    lengths = [length or call.x.shape[i] for i, length in enumerate(call.setting("shape", 1))]
    return reshaped(call.x, for_one_sample(call, lengths))


def _transpose(call: Target) -> Any:
    return transposed(call.x, *call.attributes.get("perm", range(call.x.ndim)[::-1]))


def _concat(call: Target) -> Operand:
    axis = call.axis(0)
    parts = [x for x in call.inputs if x.size]
    variables = [x for x in parts if isinstance(x, Value)]
    if not variables:
        return np.concatenate(parts, axis)
    if len(variables) == len(parts) and len({x.step for x in variables}) == 1:
        return Value(variables[0].step, np.concatenate([x.cells for x in variables], axis))
    frame = Frame.of(call.draft, max(variables, key=lambda x: x.size), axis)
    return frame.add("concat", *parts, axis=frame.own_axis)


def _pad(call: Target) -> Any:
    x, mode = call.x, call.attributes.get("mode", "constant")
    margins = np.zeros((x.ndim, 2), int)
    axes = call.constant(3, range(x.ndim)).tolist()
    margins[axes] = np.reshape(call.setting("pads", 1), (2, -1)).T
    kept = zip(margins.tolist(), x.shape, strict=True)
    x = part(x, tuple(slice(max(-a, 0), length + min(b, 0)) for (a, b), length in kept))
    margins = margins.clip(min=0)
    if mode != "constant":
        return Value(x.step, np.pad(x.cells, margins, mode))
    filler = np.clip(call.setting("value", 2, 0), -_LARGEST, _LARGEST).item()
    for axis in np.flatnonzero(margins.any(axis=1)).tolist():
        frame, (before, after) = Frame.of(call.draft, x, axis), margins[axis].tolist()
        keys = {"value": short(filler)} if filler else {}
        x = frame.add("pad", x, axis=frame.own_axis, before=before, after=after, **keys)
    return x


def _gather(call: Target) -> Any:
    (table, ids), axis = call.inputs, call.axis(0)
    if not isinstance(ids, Value):
        return Value(table.step, np.asarray(table.cells.take(ids, axis)))
    shape = (*table.shape[:axis], *ids.shape, *table.shape[axis + 1 :])
    rows = transposed(table, axis, *(other for other in range(table.ndim) if other != axis))
    rows = reshaped(rows, (rows.shape[0], -1))
    if isinstance(table, Value):
        wanted = call.onnx("Expand", reshaped(ids, (-1, 1)), [ids.size, rows.shape[1]])
        found = call.onnx("GatherElements", rows, wanted, axis=0)
    else:
        row = arranged(call.draft, ids, (1, 1, ids.size))
        keys = {"in_dim": rows.shape[0], "out_dim": rows.shape[1], "weights": {"weight": rows}}
        found = whole(call.draft.add("embedding", row, **keys), (ids.size, rows.shape[1]))
    before = int(np.prod(table.shape[:axis]))
    return reshaped(transposed(reshaped(found, (ids.size, before, -1)), 1, 0, 2), shape)


def _gather_elements(call: Target) -> Any:
    (data, indices), axis = call.inputs, call.axis(0)
    if not isinstance(indices, Value):
        return moved(call)
    others = (slice(None if i == axis else length) for i, length in enumerate(indices.shape))
    frame = Frame.of(call.draft, indices, axis)
    return frame.add("gather", part(data, tuple(others)), indices, axis=frame.own_axis)


def _gather_nd(call: Target) -> Any:
    data, indices = call.inputs
    if not isinstance(indices, Value):
        return moved(call)
    if call.attributes.get("batch_dims"):
        raise Unsupported("batch_dims")
    depth, ids = indices.shape[-1], part(indices, (..., 0))
    for axis in range(1, depth):
        ids = call.onnx("Add", call.onnx("Mul", ids, data.shape[axis]), part(indices, (..., axis)))
    return call.onnx("Gather", reshaped(data, (-1, *data.shape[depth:])), ids)


def _scatter(call: Target) -> Any:
    (data, indices, news), axis = call.inputs, call.axis(0)
    if call.attributes.get("reduction") != "add":
        raise Unsupported("a reduction other than add")
    frame = Frame.of(call.draft, indices if isinstance(indices, Value) else news, axis)
    sums = frame.add("scatter_sum", news, indices, axis=frame.own_axis, length=data.shape[axis])
    return call.onnx("Add", sums, data)


def _triangle(call: Target) -> Any:
    keep = np.triu if call.attributes.get("upper", 1) else np.tril
    mask = keep(np.ones(call.x.shape[-2:], bool), call.constant(1, 0).item())
    return call.onnx("Where", mask, call.x, 0.0)


def _shape(call: Target) -> Any:
    ends = slice(call.attributes.get("start"), call.attributes.get("end"))
    return np.array(call.x.shape[ends], np.int64)


#: Their results are constants, whatever they read.
OF_SHAPES: dict[str, Rule] = {"Shape": _shape, "Size": lambda call: np.array(call.x.size, np.int64)}
RULES: dict[str, Rule] = {
    **dict.fromkeys(_MOVING, moved),
    **dict.fromkeys(("Dropout", "Identity"), lambda call: [call.x]),
    **OF_SHAPES,
    "Concat": _concat,
    "Gather": _gather,
    "GatherElements": _gather_elements,
    "GatherND": _gather_nd,
    "Pad": _pad,
    "Reshape": _reshape,
    "ScatterElements": _scatter,
    "Transpose": _transpose,
    "Trilu": _triangle,
}
