"""Convolution, pooling and resizing. A row counts as an image with a height of 1."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from trainer_export.importer.draft.steps import Unsupported
from trainer_export.importer.draft.values import Value, arranged, numbered, whole
from trainer_export.importer.rules.evaluation import evaluated
from trainer_export.importer.rules.target import Rule, Target, part, reshaped

_DEFAULTS = {"stride": [1, 1], "dilation": [1, 1], "padding": [0] * 4, "groups": 1}


def _on_images(rule: Callable[[Target, Value], Value]) -> Rule:
    """The rule is given `1, C, H, W`. Time steps that the file has in its batch go one by one."""

    def apply(call: Target) -> Any:
        x = call.x
        if not isinstance(x, Value) or x.ndim not in (3, 4):
            raise Unsupported("an input other than rows or images that depend on the data")
        images = reshaped(x, (*x.shape[:2], -1, x.shape[-1]))
        results = [rule(call, part(images, slice(i, i + 1))) for i in range(x.shape[0])]
        joined = call.onnx("Concat", *results, axis=0)
        return [joined if x.ndim == 4 else part(joined, (..., 0, slice(None)))]

    return apply


def _pair(call: Target, name: str, default: int) -> list[int]:
    return [default, default, *call.attributes.get(name, ())][-2:]


def _extent(call: Target, size: Sequence[int]) -> Any:
    return (np.array(size) - 1) * _pair(call, "dilations", 1) + 1


def _margins(call: Target, missing: Any) -> Any:
    """Before and after the height and the width. `missing` is what `auto_pad` has to add."""
    mode, missing = call.attributes.get("auto_pad", "NOTSET"), np.maximum(missing, 0)
    if mode.startswith("SAME"):
        halves = [missing // 2, missing - missing // 2]
        return np.transpose(halves if mode == "SAME_UPPER" else halves[::-1])
    given = np.reshape(call.attributes.get("pads", [0] * 4), (2, -1)).T
    return np.vstack([np.zeros((1, 2), int), given])[-2:]


def _sliding_margins(call: Target, x: Value, size: Sequence[int]) -> Any:
    lengths, stride = np.array(x.shape[2:]), _pair(call, "strides", 1)
    return _margins(call, (lengths - 1) // stride * stride + _extent(call, size) - lengths)


def _add(call: Target, type: str, x: Value, **keys: Any) -> Value:
    keys = {k: v for k, v in keys.items() if k not in _DEFAULTS or v != _DEFAULTS[k]}
    step = call.draft.add(type, arranged(call.draft, x, x.shape[1:]), **keys)
    return whole(step, (1, *step.shape))


def _filter_keys(call: Target, filters: int) -> dict[str, Any]:
    weight = call.constant(1)
    weights = {"weight": weight.reshape(*weight.shape[:2], -1, weight.shape[-1])}
    keys = {"filters": filters, "kernel_size": list(weights["weight"].shape[2:])}
    keys |= {"stride": _pair(call, "strides", 1), "dilation": _pair(call, "dilations", 1)}
    keys |= {"groups": call.attributes.get("group", 1), "weights": weights}
    if call.optional(2) is None:
        return keys | {"disable_bias": True}
    weights["bias"] = call.constant(2)
    return keys


def _convolution(call: Target, x: Value) -> Value:
    keys = _filter_keys(call, call.inputs[1].shape[0])
    margins = _sliding_margins(call, x, keys["kernel_size"])
    return _add(call, "conv2d", x, **keys, padding=margins.ravel().tolist())


def _transposed_convolution(call: Target, x: Value) -> Value:
    keys = _filter_keys(call, call.inputs[1].shape[1] * call.attributes.get("group", 1))
    if "output_shape" in call.attributes:
        raise Unsupported("an output_shape")
    added = np.array(_pair(call, "output_padding", 0))
    margins = _margins(call, _extent(call, keys["kernel_size"]) - keys["stride"] + added)
    margins[:, 1] -= added
    if margins.min() >= 0:
        return _add(call, "conv2dtranspose", x, **keys, padding=margins.ravel().tolist())
    # Cells past the full result have the bias alone.
    bias = keys["weights"].pop("bias", np.zeros(1))
    full = _add(call, "conv2dtranspose", x, **keys | {"disable_bias": True})
    padded = call.onnx("Pad", full, -margins.T.ravel(), None, [2, 3])
    result: Value = call.onnx("Add", padded, bias.reshape(-1, 1, 1))
    return result


def _pool(call: Target, x: Value) -> Value:
    size, stride = _pair(call, "kernel_shape", 1), _pair(call, "strides", 1)
    if max(_pair(call, "dilations", 1)) > 1:
        raise Unsupported("a dilation")
    margins = _sliding_margins(call, x, size)
    starts = x.shape[2:] + margins[:, 0]
    room = starts + margins[:, 1] - size
    extra = -room % stride * call.attributes.get("ceil_mode", 0)
    extra *= room + extra < starts  # No window starts in the padding.
    if call.attributes.get("count_include_pad"):
        x, margins = call.onnx("Pad", x, margins.T.ravel(), None, [2, 3]), 0 * margins
    margins[:, 1] += extra
    keys = {"pool_size": size, "stride": stride, "padding": margins.ravel().tolist()}
    kind = "max" if call.kind == "MaxPool" else "average"
    return _add(call, "pooling2d", x, pooling=kind, **keys)


def _resize(call: Target) -> Any:
    """The operator itself shows, on numbered cells, which resizing it is."""
    x, mode = call.x, call.attributes.get("mode", "nearest")
    settings = [None if y is None else call.constant(i) for i, y in enumerate(call.inputs) if i]
    cells = numbered(x.shape).astype(np.float32)
    (found,) = evaluated(call, [cells, *settings])
    if (
        x.ndim == 4
        and not np.any(np.remainder(found.shape, x.shape))
        and found.shape[:2] == x.shape[:2]
    ):
        factors = np.floor_divide(found.shape, x.shape)
        cut = "half_pixel" if mode == "linear" else "asymmetric"
        plain = {"mode": mode, "coordinate_transformation_mode": cut, "nearest_mode": "floor"}
        ours = call.onnx("Resize", cells, None, factors.astype(np.float32), **plain)
        if mode != "cubic" and np.allclose(found, ours, rtol=0, atol=1e-6 * x.size):
            kind = "nearest" if mode == "nearest" else "bilinear"
            keys = {"upsample": kind, "kernel_size": factors[2:].tolist()}
            return _on_images(lambda _, image: _add(call, "upsample2d", image, **keys))(call)
    return _resized_by_matrices(replace(call, inputs=[x, *settings]), found.shape)


def _resized_by_matrices(call: Target, shape: Sequence[int]) -> Any:
    """Any resizing is linear along each axis, so it is what it makes of the identity."""
    x = call.x
    for axis in np.flatnonzero(np.not_equal(shape, x.shape)).tolist():
        length = x.shape[axis]
        identity = np.eye(length, dtype=np.float32)
        settings = {
            key: value for key, value in call.attributes.items() if key not in ("axes", "scales")
        }
        matrix = call.onnx("Resize", identity, None, None, [length, shape[axis]], **settings)
        lines = Value(x.step, np.moveaxis(x.cells, axis, -1))
        product = call.onnx("MatMul", lines, matrix)
        product.step.keys["trainable"] = False
        x = Value(product.step, np.moveaxis(product.cells, -1, axis))
    return x


RULES: dict[str, Rule] = {
    **dict.fromkeys(("AveragePool", "MaxPool"), _on_images(_pool)),
    **dict.fromkeys(("Resize", "Upsample"), _resize),
    "Conv": _on_images(_convolution),
    "ConvTranspose": _on_images(_transposed_convolution),
}
