"""Lowers a whole ONNX graph. Running it on one sample and on two tells each tensor's shape."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import onnx_ir as ir

from trainer.api import Blueprint, ConfigError
from trainer_export.checks.samples import Array
from trainer_export.common.metadata import TENSORS
from trainer_export.common.names import Namespace
from trainer_export.onnx.builder import LAYER
from trainer_export.onnx.runtime import Runtime, exposing
from trainer_export.tflite.dialects import TFLITE, Dialect
from trainer_export.tflite.file.program import Program, Shape, Tensor, for_one_sample
from trainer_export.tflite.lowering import (
    arithmetic,
    images,
    products,
    recurrent,
    reductions,
    selection,
)
from trainer_export.tflite.lowering.fusing import fused
from trainer_export.tflite.lowering.rules import Call
from trainer_export.tflite.lowering.values import Order, Unsupported, Value, Writer, in_turn

_FAMILIES = arithmetic, images, products, recurrent, reductions, selection
_RULES = {name: rule for family in _FAMILIES for name, rule in family.RULES.items()}


def lower(
    graph: ir.Model, exported: Blueprint, sample: Mapping[str, Array], dialect: Dialect
) -> Program:
    """`sample` has one sample for each input."""
    return _Lowering(graph, exported, sample, dialect).program()


def refusal(exported: Blueprint, layer: str, dialect: Dialect, reason: str) -> ConfigError:
    nodes = {node.name: node for node in exported.graph.walk()}
    ports = {port.name: port.ref.node for port in (*exported.inputs, *exported.outputs)}
    node = nodes.get(layer) or nodes[ports[layer]]
    message = f'the layer "{node.type}" cannot be exported to {dialect.title}: {reason}'
    advice = "" if dialect == TFLITE else " LiteRT has more kernels, so try a .tflite file."
    return ConfigError(message + advice, origin=node.origin)


class _Lowering:
    def __init__(
        self, model: ir.Model, exported: Blueprint, sample: Mapping[str, Array], dialect: Dialect
    ) -> None:
        self._model, self._graph, self._exported = model, model.graph, exported
        names = [str(value.name) for node in self._graph for value in node.outputs]
        runtime = Runtime(exposing(ir.to_proto(model), names))
        two = runtime.run({name: x.repeat(2, axis=0) for name, x in sample.items()}, names)
        doubled = [np.shape(array) for array in two]
        self._arrays = dict(zip(names, runtime.run(dict(sample), names), strict=True))
        self._shapes = dict(zip(names, map(_signed, self._arrays.values(), doubled), strict=True))
        self._inputs = [Tensor((-1, *x.shape[1:]), x.dtype, name) for name, x in sample.items()]
        self._values = {tensor.name: Value.of(tensor) for tensor in self._inputs}
        for name, weight in self._graph.initializers.items():
            assert weight.const_value is not None
            is_weight = not name.startswith("constant")
            tensor = Tensor.constant(weight.const_value.numpy(), name if is_weight else "")
            self._values[name] = Value.of(tensor)
        self._writer = Writer(dialect, self._inputs)

    def program(self) -> Program:
        w, outputs = self._writer, list[Tensor]()
        for node in self._graph:
            w.layer = node.meta[LAYER]
            try:
                results = self._results(node)
            except Unsupported as error:
                raise refusal(self._exported, w.layer, w.dialect, f"it needs {error}.") from None
            self._values.update(zip((str(v.name) for v in node.outputs), results, strict=False))
        for name in (str(value.name) for value in self._graph.outputs):
            tensor = w.arranged(self._values[name])
            if tensor.name or tensor.data is not None:  # Each output is a tensor of its own.
                tensor = w.op(
                    "RESHAPE", tensor, [max(n, -1) for n in tensor.shape], shape=tensor.shape
                )
            tensor.name = name
            outputs.append(tensor)
        program = fused(Program(self._inputs, outputs, w.operators).giving(outputs))
        places = json.dumps(dict(self._name_tensors(program)), separators=(",", ":"))
        return replace(program, metadata={TENSORS: places}, takes_batch=w.takes_batch)

    def _results(self, node: ir.Node) -> Sequence[Value]:
        names = [str(value.name) for value in node.outputs]
        shapes = [self._shapes[name] for name in names]
        operands = [self._values[str(value.name)] if value else None for value in node.inputs]
        has_body = any(a.type == ir.AttributeType.GRAPH for a in node.attributes.values())
        is_fixed = not has_body and all(x.is_constant for x in operands if x)
        is_view = _RULES.get(node.op_type) is _RULES["Reshape"] or node.op_type == "Transpose"
        if node.op_type == "Shape" or (is_fixed and not is_view):
            tensors = (
                _folded(self._arrays[name], operands[0] if operands else None) for name in names
            )
            return [Value(s, in_turn(s), t) for s, t in zip(shapes, tensors, strict=True)]
        if whole := self._gelu_ending_in(node):
            return [self._writer.each("GELU", self._values[str(whole.name)])]
        if node.op_type not in _RULES:
            raise Unsupported(f"ONNX's {node.op_type}, which no built-in operator does here")
        attributes = {name: attribute.value for name, attribute in node.attributes.items()}
        call = Call(node.op_type, operands, attributes, shapes, self._arrays[names[0]].dtype)
        results = _RULES[node.op_type](self._writer, call)
        return [results] if isinstance(results, Value) else results

    def _gelu_ending_in(self, node: ir.Node) -> ir.Value | None:
        """Opset 18 spells it `x * (0.5 * (erf(x / sqrt(2)) + 1))`."""
        steps = [("Mul", 0.5), ("Add", 1), ("Erf", None), ("Div", math.sqrt(2))]
        if node.op_type != "Mul":
            return None
        x, part = node.inputs
        for kind, number in steps:
            source = part.producer() if part else None
            if source is None or source.op_type != kind:
                return None
            part, *rest = sorted(filter(None, source.inputs), key=lambda v: v.is_initializer())
            fixed = [self._values[str(v.name)] for v in rest if v.is_initializer()]
            if number and not (fixed and np.allclose(fixed[0].array, number)):
                return None
        return x if part is x else None

    def _name_tensors(self, program: Program) -> Iterator[tuple[str, list[object]]]:
        """Yields where the layers and weights are that have another name or another order."""
        used, aliases = set(program.tensors()), json.loads(self._model.metadata_props[TENSORS])
        edges = {tensor.name for tensor in (*program.inputs, *program.outputs)}
        namespace, places = Namespace(edges), dict[str, tuple[Tensor, Shape, Order]]()
        for tensor in (t for t in program.tensors() if t.data is not None and t.name):
            tensor.name = namespace.claim(tensor.name)
            if tensor in self._writer.arrangements:
                shape, axes = self._writer.arrangements[tensor]
                places[tensor.name] = tensor, tuple(shape[axis] for axis in axes), axes
        for node in self._exported.graph.walk():
            for index in range(len(node.output_specs)):
                name = f"{node.name}({index})" if index else node.name
                value = self._values.get(aliases.get(name, "" if name in edges else name))
                while (
                    value
                    and isinstance(value.holder, Value)
                    and value.order == in_turn(value.shape)
                ):
                    value = value.holder
                if value and value.holder in used and not value.is_constant:
                    value.tensor.name = value.tensor.name or namespace.claim(name)
                    places[name] = value.tensor, for_one_sample(value.stored_shape), value.order
        for operator in program.operators:
            for tensor in (t for t in operator.outputs if not t.name):
                tensor.name = namespace.claim(f"{operator.layer}/{operator.kind.lower()}")
        for tensor in (t for t in program.tensors() if not t.name):
            tensor.name = namespace.claim("constant")
        for name, (tensor, shape, order) in places.items():
            if order != in_turn(shape):
                yield name, [tensor.name, shape, order]
            elif name != tensor.name or name in edges:
                yield name, [tensor.name]


def _folded(values: Array, source: Value | None) -> Tensor:
    """A weight that only loses or gains an axis keeps its name, by which `verify` finds it."""
    weight = source.tensor if source else None
    if weight and weight.data is not None and np.array_equal(weight.data.ravel(), np.ravel(values)):
        return Tensor.constant(values, weight.name if weight.dtype == values.dtype else "")
    return Tensor.constant(values)


def _signed(one: Array, doubled: Shape) -> Shape:
    return tuple(a if a == b else -a for a, b in zip(np.shape(one), doubled, strict=True))
