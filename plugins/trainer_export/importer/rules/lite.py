"""TFLite's operators, as ONNX's."""

from functools import partial
from typing import Any

import numpy as np
from onnx import helper

from trainer_export.importer.draft.steps import Unsupported
from trainer_export.importer.draft.values import contents, like
from trainer_export.importer.rules import products, quantized
from trainer_export.importer.rules.movement import for_one_sample
from trainer_export.importer.rules.recurrent import MOST_ROUNDS
from trainer_export.importer.rules.target import Rule, Target, part, reshaped, transposed
from trainer_export.importer.sources.source import LIMITS

_ALIKE = {
    **{name.upper(): name for name in ("Abs", "Add", "Ceil", "Cos", "Div", "Elu", "Exp", "Floor")},
    **{name.upper(): name for name in ("Log", "Mul", "Neg", "Pow", "Relu", "Sin", "Sqrt", "Sub")},
    **{
        name.upper(): name
        for name in ("Equal", "Greater", "Less", "Range", "Round", "Shape", "Tanh", "Tile")
    },
    **{f"LOGICAL_{name.upper()}": name for name in ("And", "Not", "Or")},
    **dict.fromkeys(("SELECT", "SELECT_V2"), "Where"),
    "ADD_N": "Sum",
    "BROADCAST_TO": "Expand",
    "FLOOR_MOD": "Mod",
    "GATHER_ND": "GatherND",
    "GREATER_EQUAL": "GreaterOrEqual",
    "HARD_SWISH": "HardSwish",
    "LESS_EQUAL": "LessOrEqual",
    "LOG_SOFTMAX": "LogSoftmax",
    "LOGISTIC": "Sigmoid",
    "MAXIMUM": "Max",
    "MINIMUM": "Min",
    "PRELU": "PRelu",
}
_REDUCTIONS = {
    **{f"REDUCE_{name.upper()}": f"Reduce{name}" for name in ("Max", "Min", "Prod")},
    "MEAN": "ReduceMean",
    "SUM": "ReduceSum",
}
_CLIPS = {"RELU6": (0.0, 6.0), "RELU_N1_TO_1": (-1.0, 1.0), "RELU_0_TO_1": (0.0, 1.0)}
#: The inputs of the LSTM. Its weights are by gate, and ONNX orders those `i, o, f, c`.
_OF_INPUT, _OF_STATE, _BIASES = ([first + gate for gate in (0, 3, 1, 2)] for first in (1, 5, 12))
_LSTM_EXTRAS = (9, 10, 11, 16, 17, 20, 21, 22, 23)


def _on_image(call: Target, kind: str, x: Any, *inputs: Any, **attributes: Any) -> Any:
    return transposed(call.onnx(kind, transposed(x, 0, 3, 1, 2), *inputs, **attributes), 0, 2, 3, 1)


def _window(call: Target) -> dict[str, Any]:
    options = call.attributes
    return {
        "strides": [options["strideH"], options["strideW"]],
        "dilations": [options.get("dilationHFactor", 1), options.get("dilationWFactor", 1)],
        "auto_pad": "SAME_UPPER" if options["padding"] == "SAME" else "VALID",
    }


def _convolution(call: Target) -> Any:
    order = (0, 3, 1, 2) if call.kind == "CONV_2D" else (3, 0, 1, 2)
    filters = call.constant(1).transpose(order)
    groups = call.x.shape[3] // filters.shape[1]
    return _on_image(call, "Conv", call.x, filters, call.optional(2), group=groups, **_window(call))


def _transposed_convolution(call: Target) -> Any:
    filters, x, window = call.constant(1).transpose(3, 0, 1, 2), call.inputs[2], _window(call)
    full = (np.array(x.shape[1:3]) - 1) * window["strides"] + filters.shape[2:]
    spare = full - call.constant(0)[1:3]
    before = spare.clip(min=0) // 2
    pads = [*before.tolist(), *(spare - before).clip(min=0).tolist()]
    window |= {"auto_pad": "NOTSET", "pads": pads, "output_padding": (-spare).clip(min=0).tolist()}
    return _on_image(call, "ConvTranspose", x, filters, call.optional(3), **window)


def _pool(call: Target) -> Any:
    size = [call.attributes["filterHeight"], call.attributes["filterWidth"]]
    kind = "MaxPool" if call.kind == "MAX_POOL_2D" else "AveragePool"
    return _on_image(call, kind, call.x, kernel_shape=size, **_window(call))


def _resize(call: Target) -> Any:
    corners, centres = call.attributes["alignCorners"], call.attributes["halfPixelCenters"]
    cells = "align_corners" if corners else "half_pixel" if centres else "asymmetric"
    settings = {"mode": "linear", "coordinate_transformation_mode": cells}
    if call.kind != "RESIZE_BILINEAR":
        rounding = "round_prefer_ceil" if corners or centres else "floor"
        settings |= {"mode": "nearest", "nearest_mode": rounding}
    sizes = [call.x.shape[0], call.x.shape[3], *call.constant(1).ravel()]
    return _on_image(call, "Resize", call.x, None, None, sizes, **settings)


def _dense(call: Target) -> Any:
    matrix, x = call.inputs[1], call.x
    rows = x if x.shape[-1] == matrix.shape[1] else reshaped(x, (-1, matrix.shape[1]))
    result = call.onnx("MatMul", rows, transposed(matrix, 1, 0))
    result = result if call.optional(2) is None else products.biased(call, result, call.inputs[2])
    return (
        result
        if call.attributes.get("keepNumDims")
        else reshaped(result, (-1, len(contents(matrix))))
    )


def _matmul(call: Target) -> Any:
    flags = call.attributes.get("adjX"), call.attributes.get("adjY")
    pairs = zip(call.inputs, flags, strict=True)
    return call.onnx("MatMul", *(like(x, contents(x).mT) if flag else x for x, flag in pairs))


def _reshape(call: Target) -> Any:
    given = call.constant(1, call.attributes.get("newShape", call.attributes["shapes"][0]))
    return reshaped(call.x, for_one_sample(call, given.ravel().astype(int).tolist()))


def _slice(call: Target) -> Any:
    ends = zip(call.constant(1).tolist(), call.constant(2).tolist(), strict=True)
    return part(
        call.x, tuple(slice(start, None if size < 0 else start + size) for start, size in ends)
    )


def _strided_slice(call: Target) -> Any:
    index: list[Any] = []
    for place, (start, end, step) in enumerate(zip(*map(call.constant, (1, 2, 3)), strict=True)):
        flags = {
            key
            for key, bits in call.attributes.items()
            if key.endswith("Mask") and bits >> place & 1
        }
        end = start + end if call.attributes.get("offset") else end
        choices = {"ellipsisMask": ..., "newAxisMask": None, "shrinkAxisMask": int(start)}
        ends = None if "beginMask" in flags else start, None if "endMask" in flags else end
        index.append(next((v for key, v in choices.items() if key in flags), slice(*ends, step)))
    return part(call.x, tuple(index))


def _pad(call: Target) -> Any:
    mode = "constant"
    if call.kind == "MIRROR_PAD":
        mode = "symmetric" if call.attributes["mode"] else "reflect"
    return call.onnx("Pad", call.x, call.constant(1).T.ravel(), call.optional(2), mode=mode)


def _space_to_batch(call: Target) -> Any:
    """With `_batch_to_space`, this is how TensorFlow spells a dilation."""
    blocks, rank = call.constant(1), call.constant(1).size
    x = call.onnx("Pad", call.x, call.constant(2).T.ravel(), None, np.arange(1, rank + 1))
    counts = np.floor_divide(x.shape[1 : rank + 1], blocks)
    x = reshaped(x, (x.shape[0], *np.column_stack([counts, blocks]).ravel(), -1))
    x = transposed(x, *range(2, 2 * rank + 1, 2), 0, *range(1, 2 * rank + 2, 2))
    return reshaped(x, (-1, *counts, x.shape[-1]))


def _batch_to_space(call: Target) -> Any:
    blocks, rank = call.constant(1), call.constant(1).size
    x = reshaped(call.x, (*blocks, -1, *call.x.shape[1:]))
    pairs = np.column_stack([np.arange(rank + 1, 2 * rank + 1), np.arange(rank)]).ravel()
    x = transposed(x, rank, *pairs, 2 * rank + 1)
    x = reshaped(x, (-1, *(blocks * call.x.shape[1:-1]), x.shape[-1]))
    return call.onnx("Pad", x, -call.constant(2).T.ravel(), None, np.arange(1, rank + 1))


def _split(call: Target) -> Any:
    cuts: Any
    if call.kind == "SPLIT":
        x, axis, cuts = call.inputs[1], call.constant(0).item(), call.output_count
    else:
        x, axis, lengths = call.x, call.constant(2).item(), call.constant(1)
        cuts = np.where(lengths < 0, x.shape[axis] - lengths.sum() - 1, lengths).cumsum()[:-1]
    return [like(x, piece) for piece in np.split(contents(x), cuts, axis)]


def _pack(call: Target) -> Any:
    axis = call.attributes["axis"]
    return call.onnx(
        "Concat", *(like(x, np.expand_dims(contents(x), axis)) for x in call.inputs), axis=axis
    )


def _unpack(call: Target) -> Any:
    pieces = np.moveaxis(contents(call.x), call.attributes["axis"], 0)
    return [like(call.x, np.asarray(piece)) for piece in pieces]


def _squeeze(call: Target) -> Any:
    axes = call.attributes.get("squeezeDims")
    return like(call.x, contents(call.x).squeeze(None if axes is None else tuple(axes) or None))


def _gather(call: Target) -> Any:
    if call.attributes.get("batchDims"):
        raise Unsupported("batch_dims")
    return call.onnx("Gather", *call.inputs, axis=call.attributes.get("axis", 0))


def _scatter(call: Target) -> Any:
    indices, news, shape = call.inputs[0], call.inputs[1], call.constant(2)
    if shape.size != 1:
        raise Unsupported("a result of more than one axis")
    operands = np.zeros(shape, np.float32), reshaped(indices, (-1,)), reshaped(news, (-1,))
    return call.onnx("ScatterElements", *operands, reduction="add")


def _reduce(call: Target) -> Any:
    axes, keeps = call.constant(1).ravel(), int(call.attributes["keepDims"])
    return call.onnx(_REDUCTIONS[call.kind], call.x, axes, keepdims=keeps)


def _cast(call: Target) -> Any:
    dtype = {"f": np.float32, "b": bool}.get(call.attributes["dtype"].kind, np.int64)
    return call.onnx("Cast", call.x, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


def _unit_length(call: Target) -> Any:
    return call.onnx("Div", call.x, call.onnx("Max", call.onnx("ReduceL2", call.x, [-1]), 1e-6))


def _lstm(call: Target) -> Any:
    if call.optional(1) is None or any(call.optional(i) is not None for i in _LSTM_EXTRAS):
        raise Unsupported("coupled gates, peepholes, a projection or layer normalization")
    of_input, of_state, bias = (
        np.concatenate([call.constant(index) for index in indices])[None]
        for indices in (_OF_INPUT, _OF_STATE, _BIASES)
    )
    function = call.attributes["fusedActivationFunction"].capitalize()
    batch_first = not call.attributes["timeMajor"]
    settings: dict[str, Any] = {
        "layout": int(batch_first),
        "activations": ["Sigmoid", function, function],
    }
    every = call.onnx("LSTM", call.x, of_input, of_state, np.hstack([bias, 0 * bias]), **settings)
    return reshaped(every, (*call.x.shape[:2], -1))


def _while(call: Target) -> Any:
    carried = call.inputs
    for _ in range(MOST_ROUNDS + 1):
        (proceed,) = call.run(call.attributes["condSubgraphIndex"], carried)
        if not isinstance(proceed, np.ndarray):
            raise Unsupported("a number of rounds that depends on the data")
        if not proceed:
            return carried
        carried = call.run(call.attributes["bodySubgraphIndex"], carried)
    raise Unsupported(f"more than the limit of {MOST_ROUNDS:,} rounds")


def _of(kind: str, inner: str, call: Target) -> Any:
    return call.onnx(kind, call.onnx(inner, *call.inputs))


RULES: dict[str, Rule] = {
    **dict.fromkeys(_ALIKE, lambda call: call.onnx(_ALIKE[call.kind], *call.inputs)),
    **dict.fromkeys(_CLIPS, lambda call: call.onnx("Clip", call.x, *_CLIPS[call.kind])),
    **dict.fromkeys(_REDUCTIONS, _reduce),
    **dict.fromkeys(("AVERAGE_POOL_2D", "MAX_POOL_2D"), _pool),
    **dict.fromkeys(("CONV_2D", "DEPTHWISE_CONV_2D"), _convolution),
    **dict.fromkeys(("DEQUANTIZE", "QUANTIZE"), lambda call: call.x),
    **dict.fromkeys(("MIRROR_PAD", "PAD", "PADV2"), _pad),
    **dict.fromkeys(("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"), _resize),
    **dict.fromkeys(("SPLIT", "SPLIT_V"), _split),
    LIMITS: lambda call: quantized.limited(call, call.x, **call.attributes),
    "BATCH_MATMUL": _matmul,
    "BATCH_TO_SPACE_ND": _batch_to_space,
    "CAST": _cast,
    "CONCATENATION": lambda call: call.onnx("Concat", *call.inputs, axis=call.attributes["axis"]),
    "DEPTH_TO_SPACE": lambda call: _on_image(
        call, "DepthToSpace", call.x, blocksize=call.attributes["blockSize"]
    ),
    "EMBEDDING_LOOKUP": lambda call: call.onnx("Gather", call.inputs[1], call.x),
    "EXPAND_DIMS": lambda call: call.onnx("Unsqueeze", call.x, call.constant(1).ravel()),
    "FILL": lambda call: call.onnx("Expand", call.inputs[1], call.x),
    "FULLY_CONNECTED": _dense,
    "GATHER": _gather,
    "GELU": lambda call: call.each(
        "activation",
        call.x,
        activation="tanh_gelu" if call.attributes.get("approximate") else "gelu",
    ),
    "L2_NORMALIZATION": _unit_length,
    "LEAKY_RELU": lambda call: call.onnx("LeakyRelu", call.x, alpha=call.attributes["alpha"]),
    "NOT_EQUAL": partial(_of, "Not", "Equal"),
    "PACK": _pack,
    "RESHAPE": _reshape,
    "REVERSE_V2": lambda call: like(
        call.x, np.flip(contents(call.x), tuple(call.constant(1).ravel()))
    ),
    "RSQRT": lambda call: call.onnx("Pow", call.x, -0.5),
    "SCATTER_ND": _scatter,
    "SLICE": _slice,
    "SOFTMAX": lambda call: call.onnx("Softmax", call.onnx("Mul", call.x, call.attributes["beta"])),
    "SPACE_TO_BATCH_ND": _space_to_batch,
    "SQUARE": lambda call: call.onnx("Pow", call.x, 2.0),
    "SQUARED_DIFFERENCE": lambda call: call.onnx("Pow", call.onnx("Sub", *call.inputs), 2.0),
    "SQUEEZE": _squeeze,
    "STRIDED_SLICE": _strided_slice,
    "TRANSPOSE": lambda call: transposed(call.x, *call.constant(1)),
    "TRANSPOSE_CONV": _transposed_convolution,
    "UNIDIRECTIONAL_SEQUENCE_LSTM": _lstm,
    "UNPACK": _unpack,
    "WHILE": _while,
    "ZEROS_LIKE": lambda call: np.zeros(call.x.shape, np.float32),
}
