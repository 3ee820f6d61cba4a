"""Static quantization to 8 bits, with onnxruntime's tools."""

import io
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx_ir as ir
from onnx import helper, numpy_helper
from onnxruntime.quantization import QuantFormat, quantize_static

from trainer_export.checks.samples import Array
from trainer_export.common.tracing import quietly

# Other operators stay in floats. Ids and raw features pass through them, and need their precision.
_OPERATORS = [
    *("Conv", "ConvTranspose", "Gemm", "MatMul", "Gather", "Add", "Relu"),
    *("MaxPool", "AveragePool", "GlobalAveragePool", "Reshape", "Transpose"),
]


class _Reader:
    def __init__(self, batches: Iterable[dict[str, Array]]) -> None:
        self._batches = iter(batches)

    def get_next(self) -> dict[str, Array] | None:
        return next(self._batches, None)


def quantize(file: onnx.ModelProto, calibration: Iterable[dict[str, Array]]) -> onnx.ModelProto:
    with tempfile.TemporaryDirectory() as folder, quietly(), redirect_stdout(io.StringIO()):
        source, target = Path(folder, "float.onnx"), Path(folder, "int8.onnx")
        plain, learnt = _without_simulation(file)
        onnx.save(plain, source)
        quantize_static(
            source,
            target,
            _Reader(calibration),
            quant_format=QuantFormat.QDQ,
            op_types_to_quantize=_OPERATORS,
            nodes_to_exclude=[*_wide_sums(plain.graph), *_stacked_products(plain.graph)],
            per_channel=True,
            # With all 8 bits in the weights, sums overflow on x86 CPUs that lack VNNI.
            reduce_range=True,
            extra_options={"TensorQuantOverrides": learnt} if learnt else None,
        )
        quantized = onnx.load(target)
    _shrink_recurrent_weights(quantized.graph)
    del quantized.graph.value_info[:]  # They can be inferred, and weigh much in a small file.
    onnx.checker.check_model(quantized)
    return quantized


def _without_simulation(file: onnx.ModelProto) -> tuple[onnx.ModelProto, dict[str, Any]]:
    """Takes out the roundings that training simulated, and gives the grids that it learnt."""
    model, learnt = ir.from_proto(file), {}
    graph = model.graph
    for restorer in [node for node in graph if node.op_type == "DequantizeLinear"]:
        integers, scale, zero = filter(None, restorer.inputs)
        quantizer, result = integers.producer(), restorer.outputs[0]
        source = quantizer and quantizer.inputs[0]
        assert quantizer and source and scale.const_value and zero.const_value
        if result.is_graph_output():
            source.name = result.name
        ir.convenience.replace_all_uses_with(result, source, replace_graph_outputs=True)
        graph.remove([quantizer, restorer], safe=True)
        grid = {"scale": scale.const_value.numpy(), "zero_point": zero.const_value.numpy()}
        learnt[str(source.name)] = [grid]
    return (ir.to_proto(model) if learnt else file), learnt


def _wide_sums(graph: onnx.GraphProto) -> Iterator[str]:
    """One scale can't hold small values and a large offset: attention's mask, or a label's mean."""
    scores = {node.input[0] for node in graph.node if node.op_type == "Softmax"}
    products = {node.output[0] for node in graph.node if node.op_type == "MatMul"}
    constants = {tensor.name for tensor in graph.initializer}
    for node in (node for node in graph.node if node.op_type == "Add"):
        shifts = constants.intersection(node.input) and products.isdisjoint(node.input)
        if shifts or node.output[0] in scores:
            yield node.name


def _stacked_products(graph: onnx.GraphProto) -> Iterator[str]:
    """Before 1.32, onnxruntime fails on a stack of matrices with a scale for each column."""
    stacks = {tensor.name for tensor in graph.initializer if len(tensor.dims) > 2}
    return (
        node.name for node in graph.node if node.op_type == "MatMul" and node.input[1] in stacks
    )


def _shrink_recurrent_weights(graph: onnx.GraphProto) -> None:
    """Recurrent layers and loops compute in floats, but their matrices can be stored in 8 bits."""
    matrices = set(_recurrent_matrices(graph, in_loop=False))
    for weight in [tensor for tensor in graph.initializer if tensor.name in matrices]:
        values = numpy_helper.to_array(weight)
        scale = np.float32(np.abs(values).max() / 127 or 1)
        parts = {"int8": np.round(values / scale).astype(np.int8), "scale": scale}
        stored = [
            numpy_helper.from_array(np.asarray(v), f"{weight.name}+{k}") for k, v in parts.items()
        ]
        restore = helper.make_node("DequantizeLinear", [t.name for t in stored], [weight.name])
        graph.node.insert(0, restore)
        graph.initializer.remove(weight)
        graph.initializer.extend(stored)


def _recurrent_matrices(graph: onnx.GraphProto, *, in_loop: bool) -> Iterator[str]:
    for node in graph.node:
        if node.op_type in ("LSTM", "GRU", "RNN"):
            yield from node.input[1:3]
        elif node.op_type == "Loop":
            yield from _recurrent_matrices(helper.get_node_attr_value(node, "body"), in_loop=True)
        elif in_loop and node.op_type in ("Conv", "ConvTranspose", "Gemm", "MatMul"):
            yield node.input[1]
