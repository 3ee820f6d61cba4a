"""Any module as ONNX nodes, by way of torch's exporter.

Tracing is slow, so each distinct layer is traced once, however often the model repeats it, and all
in one call. The result is cut into fragments, which are then copied into the graph.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

import onnx_ir as ir
import torch
from onnx_ir.passes.common import ShapeInferencePass
from onnxscript import optimizer
from torch.func import functional_call

from trainer_export.common.tracing import Part, as_tuple, capture, quietly, same_results
from trainer_export.onnx.builder import OPSET, Builder, shape_of, tensor


@dataclass(frozen=True)
class Fragment:
    inputs: Sequence[ir.Value]
    #: With their paths in the module.
    weights: Mapping[ir.Value, str]
    nodes: Sequence[ir.Node]
    outputs: Sequence[ir.Value]

    def paste(
        self, builder: Builder, inputs: Sequence[ir.Value], weights: Mapping[str, ir.Value]
    ) -> list[ir.Value]:
        values = dict(zip(self.inputs, inputs, strict=True))
        values |= {value: weights[path] for value, path in self.weights.items()}
        return _copy(builder, self.nodes, self.outputs, values)


def trace(parts: Sequence[Part], title: str) -> dict[Part, Fragment]:
    """Raises a `ConfigError` that names the first part that can't be traced."""
    kinds: dict[object, list[Part]] = {}
    stand_in: dict[Part, Part] = {}
    for part in parts:
        similar = kinds.setdefault((type(part.module), repr(part.node.layer), part.inputs), [])
        stand_in[part] = next((other for other in similar[:1] if _can_stand_in(other, part)), part)
        similar.append(part)
    distinct = list(dict.fromkeys(stand_in.values()))
    fragments = dict(zip(distinct, _trace_or_blame(distinct, title), strict=True))
    return {part: fragments[other] for part, other in stand_in.items()}


@torch.no_grad()
def _can_stand_in(other: Part, part: Part) -> bool:
    """Equal settings are not enough, since a module may draw more at random than its tensors."""
    tensors = part.tensors()
    if tensors.keys() != other.tensors().keys():
        return False
    result = functional_call(other.module, tensors, tuple(part.examples()))
    return same_results(result, part.module(*part.examples()))


def _trace_or_blame(parts: Sequence[Part], title: str) -> list[Fragment]:
    try:
        with quietly():
            return list(_trace_together(parts))
    except Exception as error:
        if len(parts) == 1:
            raise parts[0].refusal(title, error) from error
    half = len(parts) // 2
    return _trace_or_blame(parts[:half], title) + _trace_or_blame(parts[half:], title)


def _trace_together(parts: Sequence[Part]) -> Iterator[Fragment]:
    captured = capture(parts)
    with torch.no_grad():  # Or else torch 2.11 fails on a weight times a number.
        program = torch.onnx.export(captured, opset_version=OPSET, optimize=False, verbose=False)
    assert program is not None
    graph = program.model.graph
    # As inputs, the weights can't be folded into constants, so each copy can have its own.
    known = {f"parts.{i}.{path}": t for i, p in enumerate(parts) for path, t in p.tensors().items()}
    weights = {v: known[name] for name, v in graph.initializers.items() if name in known}
    for value in weights:
        del graph.initializers[str(value.name)]
        value.const_value = None
        graph.inputs.append(value)
    ShapeInferencePass()(optimizer.optimize(program.model))

    position = {node: index for index, node in enumerate(graph)}
    inputs, outputs = iter(graph.inputs), iter(graph.outputs)
    for part in parts:
        with torch.no_grad():
            results = list(islice(outputs, len(as_tuple(part.module(*part.examples())))))
        nodes = sorted(_ancestors(results) & position.keys(), key=position.__getitem__)
        if foreign := next((node for node in nodes if node.domain), None):
            raise NotImplementedError(f"{foreign.op_type} is not one of ONNX's operators")
        paths = {id(weight): path for path, weight in part.tensors().items()}
        own = {value: paths[id(weight)] for value, weight in weights.items() if id(weight) in paths}
        yield Fragment(list(islice(inputs, len(part.inputs))), own, nodes, results)


def _ancestors(outputs: Sequence[ir.Value]) -> set[ir.Node]:
    found: set[ir.Node] = set()
    pending: list[ir.Value | None] = list(outputs)
    while pending:
        value = pending.pop()
        if value is not None and (node := value.producer()) is not None and node not in found:
            found.add(node)
            pending += node.inputs
            for attribute in node.attributes.values():
                if attribute.type == ir.AttributeType.GRAPH:
                    pending.extend(attribute.as_graph().outputs)
    return found


def _copy(
    builder: Builder,
    nodes: Sequence[ir.Node],
    outputs: Sequence[ir.Value],
    values: dict[ir.Value, ir.Value],
) -> list[ir.Value]:
    def copy_of(value: ir.Value) -> ir.Value:
        constant = value.const_value
        return values[value] if constant is None else builder.constant(constant.numpy())

    def blanks(originals: Sequence[ir.Value]) -> list[ir.Value]:
        return [tensor(shape_of(value), value.dtype) for value in originals]

    def copy_attribute(attribute: ir.Attr) -> object:
        if attribute.type != ir.AttributeType.GRAPH:
            return attribute.value if attribute.type == ir.AttributeType.INT else attribute
        inner = attribute.as_graph()
        with builder.subgraph(blanks(inner.inputs)) as graph:
            values.update(zip(inner.inputs, graph.inputs, strict=True))
            for result in _copy(builder, list(inner), inner.outputs, values):
                builder.add_output(result)
        return graph

    for node in nodes:
        inputs = [None if value is None else copy_of(value) for value in node.inputs]
        attributes = {name: copy_attribute(a) for name, a in node.attributes.items()}
        results = builder.add(node.op_type, inputs, attributes, blanks(node.outputs))
        values.update(zip(node.outputs, results, strict=True))
    return [copy_of(value) for value in outputs]
