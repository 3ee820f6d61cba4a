"""Convolution, pooling and resizing. A row counts as an image with a height of 1."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from trainer_export.tflite.file.program import Shape
from trainer_export.tflite.lowering.rules import Call, Rule
from trainer_export.tflite.lowering.selection import joined, padded, parts, taken
from trainer_export.tflite.lowering.values import Unsupported, Value, Writer, constant, with_length

_NHWC = (0, 2, 3, 1)
_LOWEST = float(np.finfo(np.float32).min)


@dataclass(frozen=True)
class _Window:
    """Each field has the height and the width."""

    size: Sequence[int]
    stride: Sequence[int]
    dilation: Sequence[int]
    #: The padding at the start. That at the end follows from the shape of the result.
    before: Sequence[int]

    @classmethod
    def of(cls, call: Call, size: Sequence[int]) -> Self:
        if len(size) > 2 or call.attributes.get("auto_pad", "NOTSET") != "NOTSET":
            raise Unsupported("a window of three axes, or ONNX's auto_pad")

        def pair(name: str, default: int) -> Sequence[int]:
            return (default, default, *call.attributes.get(name, ())[: len(size)])[-2:]

        return cls((1, *size)[-2:], pair("strides", 1), pair("dilations", 1), pair("pads", 0))

    @property
    def extent(self) -> list[int]:
        return [(size - 1) * gap + 1 for size, gap in zip(self.size, self.dilation, strict=True)]

    @property
    def strides(self) -> dict[str, int]:
        return {"strideH": self.stride[0], "strideW": self.stride[1]}

    def margins(self, image: Shape, result: Shape) -> list[tuple[int, int]]:
        reach = [(result[2 + i] - 1) * self.stride[i] + self.extent[i] for i in (0, 1)]
        return [(self.before[i], max(reach[i] - image[2 + i] - self.before[i], 0)) for i in (0, 1)]

    def padding(self, image: Shape, result: Shape) -> str | None:
        """TFLite's name for it, if there is one."""
        margins = self.margins(image, result)
        if not np.any(margins):
            return "VALID"
        fits = all(result[2 + i] == -(-image[2 + i] // self.stride[i]) for i in (0, 1))
        return "SAME" if fits and all(0 <= end - start <= 1 for start, end in margins) else None

    def prepared(self, w: Writer, x: Value, result: Shape, filler: float = 0) -> tuple[Any, str]:
        """The tensor to slide over, and the padding that is left to the operator."""
        if padding := self.padding(x.shape, result):
            return w.arranged(x, _NHWC), padding
        x = Value(x.shape, _NHWC, w.arranged(x, _NHWC))
        x = padded(w, x, [(0, 0), (0, 0), *self.margins(x.shape, result)], filler)
        return w.arranged(x, _NHWC), "VALID"


def _as_image(shape: Shape) -> Shape:
    return shape if len(shape) == 4 else (*shape[:2], 1, *shape[2:])


def _operands(call: Call) -> tuple[Value, Value, Value, _Window]:
    window = _Window.of(call, call.inputs[1].shape[2:])
    x, filters = (value.reshaped(_as_image(value.shape)) for value in call.inputs[:2])
    return x, filters, call.optional(2) or constant(np.zeros(call.shape[1], np.float32)), window


def _convolved(
    w: Writer, x: Value, filters: Value, bias: Value, window: _Window, shape: Shape
) -> Value:
    groups = x.shape[1] // filters.shape[1]
    if 1 < groups < x.shape[1]:  # Few kernels have groups.
        pieces = (
            parts(w, value, axis, [value.shape[axis] // groups] * groups)
            for value, axis in ((x, 1), (filters, 0), (bias, 0))
        )
        part = with_length(shape, 1, shape[1] // groups)
        results = [_convolved(w, a, b, c, window, part) for a, b, c in zip(*pieces, strict=True)]
        return joined(w, results, 1)
    image, padding = window.prepared(w, x, shape)
    options: dict[str, Any] = {"padding": padding, **window.strides}
    options["dilationHFactor"], options["dilationWFactor"] = window.dilation
    kind, order = ("CONV_2D", _NHWC) if groups == 1 else ("DEPTHWISE_CONV_2D", (1, 2, 3, 0))
    if groups > 1:
        options["depthMultiplier"] = shape[1] // groups
    weights = w.arranged(filters, order), w.arranged(bias)
    return w.along(kind, _NHWC, shape, image, *weights, **options)


def _convolution(w: Writer, call: Call) -> Value:
    return _convolved(w, *_operands(call), _as_image(call.shape)).reshaped(call.shape)


def _transposed_convolution(w: Writer, call: Call) -> Value:
    (x, filters, bias, window), shape = _operands(call), _as_image(call.shape)
    groups = call.attributes.get("group", 1)
    full = [(x.shape[2 + i] - 1) * window.stride[i] + window.extent[i] for i in (0, 1)]
    ends = [shape[2 + i] + window.before[i] - full[i] for i in (0, 1)]
    is_plain = groups == max(window.dilation) == 1 and max(ends) <= 0
    if is_plain and "TRANSPOSE_CONV" not in w.dialect.lacks:
        tensors = w.arranged(filters, (1, 2, 3, 0)), w.arranged(x, _NHWC), w.arranged(bias)
        options = {"padding": "VALID", "dtype": x.dtype, **window.strides}
        lengths, whole = (abs(shape[0]), *full, shape[1]), (*shape[:2], *full)
        result = w.along("TRANSPOSE_CONV", _NHWC, whole, lengths, *tensors, **options)
        margins = [(0, 0), (0, 0), *((-window.before[i], ends[i]) for i in (0, 1))]
        return padded(w, result, margins).reshaped(call.shape)
    # It is a convolution with the filters turned round, over the cells moved apart.
    for axis, stride in zip((2, 3), window.stride, strict=True):
        x = _spread(w, x, axis, stride)
    starts = [window.extent[i] - 1 - window.before[i] for i in (0, 1)]
    ends = [shape[2 + i] + window.extent[i] - 1 - starts[i] - x.shape[2 + i] for i in (0, 1)]
    x = padded(w, x, [(0, 0), (0, 0), *zip(starts, ends, strict=True)])
    by_group = filters.array.reshape(groups, -1, *filters.shape[1:]).swapaxes(1, 2)
    turned = constant(by_group.reshape(shape[1], -1, *window.size)[..., ::-1, ::-1])
    plain = replace(window, stride=(1, 1), before=(0, 0))
    return _convolved(w, x, turned, bias, plain, shape).reshaped(call.shape)


def _spread(w: Writer, x: Value, axis: int, stride: int) -> Value:
    """With `stride - 1` zeros after each cell."""
    if stride == 1:
        return x
    stored = w.arranged(x, _NHWC).shape
    rows = int(np.prod(stored[:axis])), 1, int(np.prod(stored[axis:]))
    wide = padded(w, Value.of(w.arranged(x, _NHWC, rows)), [(0, 0), (0, stride - 1), (0, 0)])
    return Value(with_length(x.shape, axis, x.shape[axis] * stride), _NHWC, wide.tensor)


def _pool(w: Writer, call: Call) -> Value:
    window, shape = _Window.of(call, call.attributes["kernel_shape"]), _as_image(call.shape)
    if max(window.dilation) > 1:
        raise Unsupported("pooling with a dilation")
    x, is_max = call.x.reshaped(_as_image(call.x.shape)), call.operator == "MaxPool"
    image, padding = window.prepared(w, x, shape, _LOWEST if is_max else 0)
    options = {"filterHeight": window.size[0], "filterWidth": window.size[1], **window.strides}
    kind = "MAX_POOL_2D" if is_max else "AVERAGE_POOL_2D"
    result = w.along(kind, _NHWC, shape, image, padding=padding, **options)
    if not is_max:
        counted = _cells(window, x.shape, shape, 0) if padding == "SAME" else np.prod(window.size)
        around = window.before if call.attributes.get("count_include_pad") else 0
        factors = counted / _cells(window, x.shape, shape, around)
        result = result if (factors == 1).all() else w.each("MUL", result, factors)
    return result.reshaped(call.shape)


def _cells(window: _Window, image: Shape, result: Shape, around: Any) -> Any:
    """How many cells each window has in the image, and in that many `around` it."""
    counts = []
    for i, margin in enumerate(np.broadcast_to(around, 2)):
        starts = np.arange(result[2 + i]) * window.stride[i] - window.before[i]
        ends = np.minimum(starts + window.size[i], image[2 + i] + margin)
        counts.append(ends - np.maximum(starts, -margin))
    return np.outer(*counts)


def _resize(w: Writer, call: Call) -> Value:
    x, shape = call.x.reshaped(_as_image(call.x.shape)), _as_image(call.shape)
    mode = call.attributes.get("mode", "nearest")
    cells = call.attributes.get("coordinate_transformation_mode", "half_pixel")
    if len(call.shape) > 4 or shape[:2] != x.shape[:2] or mode == "cubic":
        raise Unsupported("a resizing other than of the height and the width, nearest or linear")
    if mode == "nearest" and "RESIZE_NEAREST_NEIGHBOR" in w.dialect.lacks:
        for axis in (2, 3):
            x = taken(w, x, axis, [i * x.shape[axis] // shape[axis] for i in range(shape[axis])])
        return x.reshaped(call.shape)
    kind = "RESIZE_NEAREST_NEIGHBOR" if mode == "nearest" else "RESIZE_BILINEAR"
    options = {"alignCorners": cells == "align_corners", "halfPixelCenters": "half_pixel" in cells}
    resized = w.along(kind, _NHWC, shape, w.arranged(x, _NHWC), shape[2:], **options)
    return resized.reshaped(call.shape)


RULES: dict[str, Rule] = {
    "AveragePool": _pool,
    "Conv": _convolution,
    "ConvTranspose": _transposed_convolution,
    "MaxPool": _pool,
    "Resize": _resize,
}
