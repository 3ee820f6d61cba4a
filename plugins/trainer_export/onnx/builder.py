"""Builds an ONNX graph, and keeps it plain on the way.

Layers see `C:H:W` even for a row of values. Here a reshape is only a view of a tensor, which costs
a node if something reads it, and operators skip leading axes of length 1. So dense layers become
`Gemm` on matrices, with no reshapes between them.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import onnx_ir as ir
from numpy.typing import ArrayLike

#: `None` is a length that depends on the batch.
Shape = tuple[int | None, ...]

OPSET = 18
#: The key of a node's `meta` that has the name of its layer.
LAYER = "layer"
_VIEWS = {"Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze"}
_ALONG_ONE_AXIS = {"Softmax", "LogSoftmax", "LayerNormalization", "Concat", "Split"}
_ELEMENTWISE = {
    *("Add", "Sub", "Mul", "Div", "Pow", "Neg", "Abs", "Sqrt", "Exp", "Log", "Erf", "Clip"),
    *("Sin", "Cos", "Tan", "Tanh", "Sigmoid", "Relu", "LeakyRelu", "Elu", "Selu", "Softplus"),
    *("Mish", "Cast", "Greater", "Less", "Where", "And", "Not"),
    *("QuantizeLinear", "DequantizeLinear"),
}


class Builder:
    def __init__(self) -> None:
        self.main = self.graph = ir.Graph([], [], nodes=[], opset_imports={"": OPSET}, name="model")
        #: The layer that new nodes belong to.
        self.layer = ""
        #: Whether a loop is written as its body, once for each step.
        self.unrolls_loops = False
        #: Each constant, with the name that it would like.
        self.constants: dict[ir.Value, str] = {}
        self._small: dict[object, ir.Value] = {}
        self._transposed: dict[ir.Value, ir.Value] = {}
        self._source: dict[ir.Value, ir.Value] = {}
        self._views: dict[ir.Value, dict[tuple[ir.Graph, Shape], ir.Value]] = {}

    def weight(self, values: ArrayLike, name: str) -> ir.Value:
        tensor = ir.Tensor(np.asarray(values, order="C"))
        value = ir.Value(shape=tensor.shape, type=ir.TensorType(tensor.dtype), const_value=tensor)
        self.constants[value] = name
        return value

    def constant(self, values: ArrayLike) -> ir.Value:
        array = np.asarray(values)
        key = array.dtype, array.shape, array.tobytes()
        if key not in self._small:
            self._small[key] = self.weight(array, "constant")
        return self._small[key]

    def op(
        self,
        op_type: str,
        *inputs: ir.Value | None,
        shape: Shape | None,
        dtype: ir.DataType | None = ir.DataType.FLOAT,
        **attributes: Any,
    ) -> ir.Value:
        return self.add(op_type, inputs, attributes, [tensor(shape, dtype)])[0]

    def add(
        self,
        op_type: str,
        inputs: Sequence[ir.Value | None],
        attributes: Mapping[str, Any],
        outputs: Sequence[ir.Value],
    ) -> Sequence[ir.Value]:
        """The results, which need not be `outputs` themselves, but have their types."""
        given, shape = [value for value in inputs if value is not None], shape_of(outputs[0])
        if op_type in _VIEWS and shape is not None and shape.count(None) <= 1:
            return [self.reshape(given[0], shape)]
        if op_type == "Transpose" and self._is_fixed_matrix(given[0]):
            return [self._transpose(given[0])]
        if skipped := self._skippable_axes(op_type, given, attributes, outputs):
            return self._add_lean(op_type, inputs, attributes, outputs, skipped)
        if op_type == "Add" and (operands := self._gemm_operands(*given)):
            op_type, inputs, attributes = "Gemm", operands, {"transB": 1}
        if op_type == "ReduceMean" and _is_one_cell_per_channel(shape_of(given[0]), shape):
            op_type, inputs, attributes = "GlobalAveragePool", given[:1], {}
        return self._append(op_type, inputs, attributes, outputs)

    def reshape(self, value: ir.Value, shape: Shape) -> ir.Value:
        source = self._source.get(value, value)
        if shape_of(source) == shape:
            return source
        views = self._views.setdefault(source, {})
        if (self.graph, shape) not in views:
            target = [-1 if length is None else length for length in shape]
            if source.const_value is not None:
                view = self.weight(_array(source).reshape(target), self.constants[source])
            else:
                view = tensor(shape, source.dtype)
                sizes = self.constant(np.array(target, np.int64))  # Those of a scalar are none.
                self._append("Reshape", [source, sizes], {}, [view])
            views[self.graph, shape], self._source[view] = view, source
        return views[self.graph, shape]

    def filled(self, number: ir.Value, batch: ir.Value, sample: tuple[int, ...]) -> ir.Value:
        """`number` in every cell, for as many samples as `batch` has."""
        int64 = ir.DataType.INT64
        lengths = self.op("Shape", batch, shape=(1,), dtype=int64, end=1), self.constant(sample)
        shape = self.op("Concat", *lengths, shape=(1 + len(sample),), dtype=int64, axis=0)
        return self.op("Expand", number, shape, shape=(None, *sample), dtype=number.dtype)

    def same_values(self, value: ir.Value) -> list[ir.Value]:
        """The tensor itself, and then those that differ from it in shape alone."""
        source = self._source.get(value, value)
        return [value, source, *self._views.get(source, {}).values()]

    @contextmanager
    def subgraph(self, inputs: Sequence[ir.Value]) -> Iterator[ir.Graph]:
        outer, self.graph = self.graph, ir.Graph(inputs, [], nodes=[], name=self.layer)
        yield self.graph
        self.graph = outer

    def add_output(self, value: ir.Value) -> ir.Value:
        """An output must be computed in its own graph, and stand there once."""
        producer = value.producer()
        if producer is None or producer.graph is not self.graph or value.is_graph_output():
            value = self._append("Identity", [value], {}, [tensor(shape_of(value), value.dtype)])[0]
        self.graph.outputs.append(value)
        return value

    def remove_unused_nodes(self) -> None:
        """Unused outputs stay: MNN's converter crashes on an LSTM that lacks one."""
        for node in reversed(list(self.main.all_nodes())):
            if node.graph and not any(v.uses() or v.is_graph_output() for v in node.outputs):
                node.graph.remove(node, safe=True)

    def _append(
        self,
        op_type: str,
        inputs: Sequence[ir.Value | None],
        attributes: Mapping[str, Any],
        outputs: Sequence[ir.Value],
    ) -> Sequence[ir.Value]:
        name = f"{self.layer}/{op_type}"
        node = ir.node(op_type, inputs, attributes, outputs=outputs, name=name)
        node.meta[LAYER] = self.layer
        self.graph.append(node)
        return outputs

    def _is_fixed_matrix(self, value: ir.Value) -> bool:
        return value in self.constants and _array(value).ndim == 2

    def _transpose(self, matrix: ir.Value) -> ir.Value:
        if matrix not in self._transposed:
            turned = self.weight(_array(matrix).T, self.constants[matrix])
            self._transposed |= {matrix: turned, turned: matrix}
        return self._transposed[matrix]

    def _gemm_operands(self, product: ir.Value, bias: ir.Value) -> list[ir.Value] | None:
        node, shape = product.producer(), shape_of(product)
        if node is None or node.op_type != "MatMul" or shape is None or len(shape) != 2:
            return None
        rows, matrix = node.inputs
        assert rows is not None and matrix is not None
        if self._is_fixed_matrix(matrix) and bias in self.constants and bias.shape == shape[1:]:
            return [rows, self._transpose(matrix), bias]
        return None

    def _skippable_axes(
        self,
        op_type: str,
        inputs: Sequence[ir.Value],
        attributes: Mapping[str, Any],
        outputs: Sequence[ir.Value],
    ) -> int:
        """How many axes of length 1, after the batch, the operator could do without."""
        if op_type in _ALONG_ONE_AXIS:
            suits = attributes.get("axis") in (-1, 3)
        elif op_type == "MatMul":
            suits = self._is_fixed_matrix(inputs[1])
        else:
            suits = op_type in _ELEMENTWISE
        variables = [value for value in inputs if value not in self.constants]
        # Dense layers start a stretch without these axes, and what follows them goes along.
        pays = op_type == "MatMul" or any(value in self._source for value in variables)
        return min(map(_unit_axes, [*variables, *outputs])) if suits and pays else 0

    def _add_lean(
        self,
        op_type: str,
        inputs: Sequence[ir.Value | None],
        attributes: Mapping[str, Any],
        outputs: Sequence[ir.Value],
        skipped: int,
    ) -> Sequence[ir.Value]:
        def lean(value: ir.Value) -> Shape:
            shape = shape_of(value) or ()
            if len(shape) < 4:  # A constant that is broadcast.
                return shape[skipped - 4 :]
            return shape[0], *shape[1 + skipped :]

        results = self.add(
            op_type,
            [None if value is None else self.reshape(value, lean(value)) for value in inputs],
            {**attributes, "axis": -1} if op_type in _ALONG_ONE_AXIS else attributes,
            [tensor(lean(output), output.dtype) for output in outputs],
        )
        return [self.reshape(r, shape_of(o) or ()) for r, o in zip(results, outputs, strict=True)]


def tensor(shape: Shape | None, dtype: ir.DataType | None = ir.DataType.FLOAT) -> ir.Value:
    return ir.Value(
        shape=None if shape is None else ir.Shape(shape),
        type=None if dtype is None else ir.TensorType(dtype),
    )


def shape_of(value: ir.Value) -> Shape | None:
    if value.shape is None:
        return None
    return tuple(length if isinstance(length, int) else None for length in value.shape)


def _unit_axes(value: ir.Value) -> int:
    match shape_of(value):
        case (None, 1, int(height), int()):
            return 2 if height == 1 else 1
    return 0


def _is_one_cell_per_channel(image: Shape | None, result: Shape | None) -> bool:
    return image is not None and len(image) == 4 and result == (None, image[1], 1, 1)


def _array(constant: ir.Value) -> np.ndarray[Any, Any]:
    assert constant.const_value is not None
    return constant.const_value.numpy()
