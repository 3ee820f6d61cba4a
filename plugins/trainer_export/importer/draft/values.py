"""A tensor of the file, as cells of a layer's output.

Reshaping, transposing and slicing only move the numbers of cells about. Layers are added when an
operator needs the values in some order, and then only those that the order takes. So the transposes
of a channels-last file leave nothing behind.
"""

import math
from dataclasses import dataclass
from itertools import permutations

import numpy as np

from trainer_export.checks.samples import Array
from trainer_export.importer.draft.steps import Draft, Shape, Step, Unsupported

#: Past this, float32 skips whole numbers.
_MOST_GATHERED = 2**24
MOST_CELLS = 2**28


@dataclass(frozen=True, eq=False)
class Value:
    step: Step
    #: In the tensor's shape for one sample: each value's index in the step's flattened output.
    cells: Array

    @property
    def shape(self) -> Shape:
        return tuple(self.cells.shape)

    @property
    def ndim(self) -> int:
        return self.cells.ndim

    @property
    def size(self) -> int:
        return self.cells.size


#: A constant is an array.
Operand = Value | Array


def numbered(shape: Shape) -> Array:
    if math.prod(shape) > MOST_CELLS:
        raise Unsupported(f"a tensor past the limit of {MOST_CELLS:,} values for a sample")
    return np.arange(math.prod(shape), dtype=np.int32).reshape(shape)


def whole(step: Step, shape: Shape) -> Value:
    """All of the step's output, in its order."""
    return Value(step, numbered(shape))


def as_chw(shape: Shape) -> Shape:
    """The same cells on three axes."""
    lengths = list(shape)
    while len(lengths) > 3 and 1 in lengths:
        lengths.remove(1)
    return (math.prod(lengths[:-2]), *(1, 1, *lengths)[-2:])


def contents(x: Operand) -> Array:
    return x.cells if isinstance(x, Value) else x


def like(x: Operand, array: Array) -> Operand:
    """From its `contents`, rearranged."""
    return Value(x.step, array) if isinstance(x, Value) else array


def arranged(draft: Draft, x: Value, shape: Shape | None = None) -> Step:
    """A step whose output is the tensor, in that shape of `C:H:W`."""
    shape = shape or as_chw(x.shape)
    x = _cropped(draft, x)
    wanted = x.cells.reshape(shape)
    step = _permuted(draft, x.step, wanted) or _enlarged(draft, x.step, wanted)
    return _reshaped(draft, step or _gathered(draft, x.step, wanted), shape)


def as_step(draft: Draft, x: Operand) -> Step:
    """For a tensor that already has the shape of `C:H:W`."""
    return arranged(draft, x, x.shape) if isinstance(x, Value) else draft.fixed(x)


def settled(draft: Draft, x: Value) -> Value:
    """The same tensor, in a step that has each of its values once and no others."""
    x = _cropped(draft, x)
    if x.size == x.step.size and np.bincount(x.cells.ravel(), minlength=x.size).all():
        return x
    return whole(arranged(draft, x), x.shape)


def _reshaped(draft: Draft, step: Step, shape: Shape) -> Step:
    while step.type in ("reshape", "flatten"):
        step = step.inputs[0]
    if step.shape == shape:
        return step
    if shape[:2] == (1, 1):
        return draft.add("flatten", step)
    return draft.add("reshape", step, target_shape=list(shape))


def _cropped(draft: Draft, x: Value) -> Value:
    """If the cells fill a box in the step's output, that box is sliced out."""
    if x.size == 0:
        raise Unsupported("an empty tensor")
    for shape in (x.step.shape, (1, 1, x.step.size)) if x.size < x.step.size else ():
        places = np.unravel_index(x.cells, shape)
        starts = [int(place.min()) for place in places]
        box = tuple(int(p.max()) + 1 - start for p, start in zip(places, starts, strict=True))
        if math.prod(box) != x.size:
            continue
        step = x.step if shape == x.step.shape else _reshaped(draft, x.step, shape)
        for axis, (start, length) in enumerate(zip(starts, box, strict=True)):
            if length < shape[axis]:
                ends = {"start_index": start + 1, "end_index": start + length + 1}
                step = draft.add("slice", step, axis=axis + 1, **ends)
        inside = tuple(place - start for place, start in zip(places, starts, strict=True))
        return Value(step, np.asarray(np.ravel_multi_index(inside, box), np.int32))
    return x


def _permuted(draft: Draft, step: Step, wanted: Array) -> Step | None:
    """A step with the wanted cells in their order, if one exchange of axes gives that."""
    flat, own = wanted.ravel(), numbered(step.shape)
    if np.array_equal(own.ravel(), flat):
        return step
    for shape in (step.shape, _axes_behind(flat)) if len(flat) == step.size else ():
        if len(shape) != 3 or math.prod(shape) != step.size:
            continue
        views = {order: own.reshape(shape).transpose(order) for order in permutations(range(3))}
        for order in sorted(views, key=lambda order: views[order].shape != wanted.shape):
            if np.array_equal(views[order].ravel(), flat):
                source = step if shape == step.shape else _reshaped(draft, step, shape)
                return draft.add("permute", source, direction=[axis + 1 for axis in order])
    return None


def _axes_behind(flat: Array) -> Shape:
    """If these are the cells of a transposed array, the shape that it had before."""
    lengths: dict[int, int] = {}
    for _ in range(3):
        if len(flat) > 1:
            stride = int(flat[1] - flat[0])
            lengths[stride] = int(np.append(np.diff(flat) != stride, True).argmax()) + 1
            flat = flat[:: lengths[stride]]
    return as_chw(tuple(lengths[stride] for stride in sorted(lengths, reverse=True)))


def _enlarged(draft: Draft, step: Step, wanted: Array) -> Step | None:
    rows, columns = (wanted.shape[axis] // step.shape[axis] for axis in (1, 2))
    if not np.array_equal(numbered(step.shape).repeat(rows, 1).repeat(columns, 2), wanted):
        return None
    return draft.add("upsample2d", step, upsample="nearest", kernel_size=[rows, columns])


def _gathered(draft: Draft, step: Step, wanted: Array) -> Step:
    """Any other order takes a list of indices."""
    if step.size > _MOST_GATHERED:
        raise Unsupported(f"an irregular order of more than {_MOST_GATHERED:,} values")
    row = _reshaped(draft, step, (1, 1, step.size))
    return draft.add("gather", row, draft.fixed(wanted.reshape(1, 1, -1)), axis=3)
