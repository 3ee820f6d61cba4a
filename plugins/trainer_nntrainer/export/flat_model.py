"""A whole model as a flat graph of NNTrainer's sections, from the user's arrays to predictions."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from trainer.api import Blueprint, Diagnostics, Graph, Node, Port, Ref, TensorSpec
from trainer_nntrainer.export import defects
from trainer_nntrainer.export.draft import Draft
from trainer_nntrainer.export.omissions import changed_keys
from trainer_nntrainer.export.translation import Translator, has_own_input

if TYPE_CHECKING:
    from trainer.api import Model

#: The losses that `[Model] loss` generates, by its value and the activation that they take over.
_MODEL_LOSSES = {
    "mse": ("mse", None),
    "cross_softmax": ("cross", "softmax"),
    "cross_sigmoid": ("cross", "sigmoid"),
}


@dataclass(frozen=True)
class FlatModel:
    graph: Graph
    #: By node, its tensors.
    weights: Mapping[str, Mapping[str, Tensor]]
    #: By the name of a port, its node.
    inputs: Mapping[str, str]
    outputs: Mapping[str, str]
    #: The value of `[Model] loss`.
    loss: str | None


def flatten_model(model: "Model", diagnostics: Diagnostics) -> FlatModel:
    blueprint, graph = model.blueprint, model.blueprint.graph
    draft = Draft(graph)
    translator = Translator(model, draft, diagnostics)
    edges = _Edges(model, draft, translator, diagnostics)
    moved: dict[Ref, Ref] = {}
    for port in blueprint.inputs:
        draft.move_to(port.ref.node)
        moved[port.ref] = edges.enter(port)
    losses = {port.ref for port in blueprint.outputs if port.task}
    for node in graph.in_order():
        if node.ref not in moved and node.ref not in losses:
            draft.move_to(node.name)
            outputs = translator.translate(node, [moved[ref] for ref in node.inputs])
            moved |= {Ref(node.name, index): ref for index, ref in enumerate(outputs)}
    ends = []
    for port in blueprint.outputs:
        draft.move_to(port.ref.node)
        ends.append(edges.leave(port, moved))

    written = draft.graph(ends)
    defects.check_wiring(written, draft.weights, diagnostics)
    diagnostics.raise_errors()
    folded, hosts = _fold(written, draft.branching)
    return FlatModel(
        folded,
        {name: tensors for name, tensors in draft.weights.items() if name in folded},
        {port.name: hosts[port.ref.node] for port in blueprint.inputs if port.ref.node in hosts},
        {port.name: hosts[end.node] for port, end in zip(blueprint.outputs, ends, strict=True)},
        edges.loss,
    )


class _Edges:
    """Here a data set scales and `tensor_format` reorders. In NNTrainer, layers have to."""

    def __init__(
        self, model: "Model", draft: Draft, translator: Translator, diagnostics: Diagnostics
    ) -> None:
        self._graph, self._learnt = model.blueprint.graph, model.data.preprocessing()
        self._draft, self._translator, self._diagnostics = draft, translator, diagnostics
        data_sets = model.blueprint.settings.data_sets.values()
        self._scale = next((data_set.scale for data_set in data_sets), 1)
        self._generated = _generated_losses(model.blueprint)
        self.loss = next((_MODEL_LOSSES[self._graph[n].type][0] for n in self._generated), None)

    def enter(self, port: Port) -> Ref:
        node, draft = self._graph[port.ref.node], self._draft
        (ref,) = self._translator.translate(node, [])
        readers = self._graph.readers(node.name)
        if len(port.spec.shape) != 3 or any(
            r.type == "weight" and has_own_input(r) for r in readers
        ):
            return ref
        draft.batch_source = draft.batch_source or node
        if port.channels_last:
            draft.amend_last(input_shape=TensorSpec(port.shape))
            ref = draft.add(node, "channels_first", "permute", [ref], direction=(3, 1, 2))
        if port.name not in self._learnt.inputs:
            return ref if self._scale == 1 else self._apply(node, ref, multiply=self._scale)
        if any(getattr(node.layer, key, False) for key in ("normalization", "standardization")):
            what = "standardize before an input's own normalization or standardization"
            defects.refuse(what, node, self._diagnostics)
        mean, deviation = self._learnt.inputs[port.name]
        return self._apply(node, ref, subtract=mean, divide=deviation)

    def leave(self, port: Port, moved: Mapping[Ref, Ref]) -> Ref:
        node, draft = self._graph[port.ref.node], self._draft
        ref = moved[node.inputs[0] if port.task else port.ref]
        if port.name in self._learnt.outputs:
            mean, deviation = self._learnt.outputs[port.name]
            ref = self._apply(node, ref, multiply=deviation, add=mean)
        if port.channels_last:
            ref = draft.add(node, "channels_last", "permute", [ref], direction=(2, 3, 1))
        if port.task and node.name not in self._generated:
            return self._translator.translate(node, [ref])[0]
        if port.task and (function := _MODEL_LOSSES[node.type][1]):
            return draft.add(node, function, "activation", [ref], activation=function)
        return draft.add(node, "end", "identity", [ref])

    def _apply(self, node: Node, ref: Ref, **operands: object) -> Ref:
        for operation, values in operands.items():
            operand = self._draft.constant(node, f"{operation}/by", torch.tensor(values).float())
            ref = self._draft.add(node, operation, operation, [ref, operand])
        return ref


def _generated_losses(blueprint: Blueprint) -> list[str]:
    """The loss nodes that `[Model] loss` will bring back, so that they need no section."""
    ends = [blueprint.graph[port.ref.node] for port in blueprint.outputs]
    if not all(port.task for port in blueprint.outputs):
        return []  # NNTrainer would give the other ends a loss too.
    return [
        node.name
        for node in ends
        if node.type in _MODEL_LOSSES and node.origin.realizers[-1:] == ("loss",)
        if not changed_keys(node.layer)
    ]


def _fold(graph: Graph, branching: set[str]) -> tuple[Graph, dict[str, str]]:
    """Turn generated nodes back into keys. Also gives the section that each node has gone into."""
    uses = Counter(ref.node for node in graph for ref in node.inputs)
    hosts = {node.name: node.name for node in graph}
    nodes = {node.name: node for node in graph}
    for node in graph.in_order():
        source = node.inputs[0].node if len(node.inputs) == 1 else None
        if source is None or uses[source] > 1 or source in branching:
            continue
        host = nodes[hosts[source]]
        if has_own_input(node) and host.properties.keys() == {"input_shape"}:
            if "distribute" not in node.properties:
                nodes[node.name] = node.with_properties(**host.properties).replace(inputs=())
                hosts[nodes.pop(source).name] = node.name
        elif node.origin.realizers and (keys := _as_keys(node, host)) is not None:
            nodes[host.name] = host.with_properties(**keys)
            hosts[nodes.pop(node.name).name] = host.name

    def rewired(refs: Sequence[Ref]) -> tuple[Ref, ...]:
        return tuple(Ref(hosts[ref.node], ref.output) for ref in refs)

    return Graph(tuple(n.replace(inputs=rewired(n.inputs)) for n in nodes.values())), hosts


def _as_keys(node: Node, host: Node) -> Mapping[str, object] | None:
    taken = host.properties.keys()
    if "input_shape" in taken and node.origin.section != host.origin.section:
        return None  # One section can't keep the names of both an input and an output.
    if node.type == "activation" and not taken & {"activation", "flatten"}:
        return node.properties
    if node.type == "flatten" and not node.properties and not taken & {"flatten", "distribute"}:
        return {"flatten": True}
    return {} if node.type == "identity" else None
