"""Puts a model together as one ONNX graph, whose tensors have the names of its layers."""

import json
from collections.abc import Mapping

import onnx_ir as ir

from trainer.api import Model, TensorSpec
from trainer_export.common.metadata import TENSORS
from trainer_export.common.names import Namespace
from trainer_export.common.tracing import Part, edge_parts
from trainer_export.onnx.fragments import trace
from trainer_export.onnx.layers import LayerWriter, batch_of

_IR_VERSION = 8  # The oldest that has our opset, for the sake of converters.


def assemble(model: Model, *, title: str = "ONNX", unroll_loops: bool = False) -> ir.Model:
    """`model` is a copy for export. A refusal names the format as `title`."""
    blueprint, (inlets, outlets), traced = model.blueprint, edge_parts(model), _to_trace(model)
    fragments = trace([*inlets, *traced.values(), *outlets], title)
    layers = LayerWriter(model, {name: fragments[part] for name, part in traced.items()})
    layers.builder.unrolls_loops = unroll_loops
    builder = layers.builder

    ports: dict[ir.Value, str] = {}
    prepared = {}
    for port, inlet in zip(blueprint.inputs, inlets, strict=True):
        given = batch_of(inlet.inputs[0])
        builder.main.inputs.append(given)
        builder.layer, ports[given] = port.name, port.name
        prepared[port.ref.node] = layers.paste(inlet, fragments[inlet], [given])
    results = layers.add_graph(blueprint.graph, builder.main.inputs, prepared)
    for port, outlet, result in zip(blueprint.outputs, outlets, results, strict=True):
        builder.layer = port.name
        (result,) = layers.paste(outlet, fragments[outlet], [result])
        result = builder.reshape(result, (None, *port.shape))
        ports[builder.add_output(result)] = blueprint.array_name(port)
    for value in ports:
        value.shape = ir.Shape(["batch", *(value.shape or [])[1:]])

    builder.remove_unused_nodes()
    exported = ir.Model(builder.main, ir_version=_IR_VERSION, producer_name="trainer")
    exported.metadata_props[TENSORS] = json.dumps(_give_names(layers, ports))
    return exported


def _to_trace(model: Model) -> dict[str, Part]:
    """Layers are traced all at once, so a rehearsal finds those that no translation writes."""
    rehearsal = LayerWriter(model, {})
    inputs = {
        port.ref.node: [batch_of(TensorSpec(port.spec.shape, port.dtype))]
        for port in model.blueprint.inputs
    }
    rehearsal.add_graph(model.blueprint.graph, next(iter(inputs.values())), inputs)
    return rehearsal.to_trace


def _give_names(layers: LayerWriter, ports: Mapping[ir.Value, str]) -> dict[str, str]:
    """Returns the layers whose tensor has another name than their own."""
    builder, names = layers.builder, dict(ports)
    nodes = list(builder.main.all_nodes())
    computed = {value for node in nodes for value in node.outputs if value.uses()}
    namespace = Namespace([*ports.values(), *map(str, layers.results)])
    aliases = {}
    for ref, result in layers.results.items():
        candidates = builder.same_values(result)
        free = next((v for v in candidates if v in computed and v not in names), None)
        if free is not None:
            clashes = str(ref) in ports.values()
            names[free] = namespace.claim(f"{ref}/tensor") if clashes else str(ref)
        holder = free or next((value for value in candidates if value in names), None)
        if holder is not None and (names[holder] != str(ref) or holder in ports):
            aliases[str(ref)] = names[holder]

    for value, name in builder.constants.items():
        if value.uses():
            value.name = namespace.claim(name)
            builder.main.register_initializer(value)
    node_names = Namespace()
    for node in nodes:
        node.name = node_names.claim(str(node.name))
        for value in node.outputs:
            value.name = names.get(value) or namespace.claim(node.name)
    for graph in builder.main.subgraphs():
        for value in graph.inputs:
            value.name = namespace.claim(f"{graph.name}/input")
    for value in builder.main.inputs:
        value.name = names[value]
    return aliases
