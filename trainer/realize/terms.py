"""The terms of a model's loss."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from trainer.diagnostics import Diagnostics
from trainer.errors import ConfigError, listing
from trainer.graph.graph import Graph, Node
from trainer.graph.layers import Loss
from trainer.graph.node import Ref
from trainer.graph.specs import TensorSpec
from trainer.graph.traits import AddsLoss
from trainer.plugin.data import Port
from trainer.realize import ports


@dataclass(frozen=True)
class Term:
    name: str
    #: A loss, or a layer that adds one.
    node: Node
    #: The values of the graph that it is computed from.
    reads: tuple[Ref, ...]
    #: What its weights broadcast to.
    spec: TensorSpec
    #: What the data has to give for it.
    label: Port | None = None

    @property
    def has_labels_shape(self) -> bool:
        return self.label is not None and self.label.spec == self.spec

    @property
    def predicts_label(self) -> bool:
        """Whether a metric can compare its prediction with its label."""
        return self.has_labels_shape and ports.predicts(self.node)

    @property
    def ignores_labels(self) -> bool:
        """A loss without `losses`, or with a label of another kind, sees to that itself."""
        label = self.label
        if label is None or label.padding is None or label.dtype != "float32":
            return False
        return self.can_weigh and label.spec.shape[:-1] == self.spec.shape[:-1]

    @property
    def skips_values(self) -> bool:
        return self.ignores_labels or bool(self.node.padded_as)

    @property
    def can_weigh(self) -> bool:
        layer = self.node.layer
        return not isinstance(layer, Loss) or type(layer).losses is not Loss.losses


def find_terms(graph: Graph, ends: Sequence[Port], *, channels_last: bool) -> tuple[Term, ...]:
    terms = []
    for port in ends:
        node = graph[port.ref.node]
        if isinstance(node.layer, Loss):
            label = None
            if port.task and (spec := node.layer.label_spec(node.input_specs)):
                label = ports.output_port(port.name, port.ref, spec, port.task, channels_last)
                dtype = "float32" if spec == port.spec else spec.dtype
                label = replace(label, dtype=dtype, padding=node.layer.ignored_label)
            terms.append(Term(port.name, node, node.inputs, port.spec, label))
    for node in graph:
        if added := node.trait(AddsLoss):
            ref = Ref(node.name, added.output)
            terms.append(Term(f"{node.name}/{added.name}", node, (ref,), graph.spec(ref)))
    return tuple(terms)


def refusal_to_weigh(term: Term) -> ConfigError:
    return ConfigError(
        f'the loss "{term.node.type}" has no method losses, so it cannot weigh samples or '
        "classes, or leave out padding.",
        origin=term.node.origin,
    )


def check_placement(graph: Graph, diagnostics: Diagnostics) -> None:
    for node in (node for node in graph.walk() if node.resolution):
        is_loss = isinstance(node.layer, Loss)
        if (is_loss or node.trait(AddsLoss) is not None) and node.name not in graph:
            diagnostics.error("a loss cannot be distributed or stand in a loop.", node.origin)
        added = node.trait(AddsLoss)
        if added and added.output >= len(node.output_specs):
            diagnostics.error(f"AddsLoss names output {added.output}, which it lacks.", node.origin)
        for reader in graph.readers(node.name) if is_loss else ():
            diagnostics.error(f'a loss must be an end, but "{reader.name}" reads it.', node.origin)


def check_terms(graph: Graph, terms: Sequence[Term], diagnostics: Diagnostics) -> None:
    """For a graph in which nothing else is wrong."""
    for term in terms:
        if term.skips_values and not term.can_weigh:
            diagnostics.error(refusal_to_weigh(term).problems[0].message, term.node.origin)
    reached = graph.needed_for(Ref(term.node.name) for term in terms)
    trained = {node.weight_key for node in reached.walk()}
    for ref in graph.outputs if terms else ():
        nodes = graph.needed_for([ref]).walk() if ref.node not in reached else ()
        idle = [n for n in nodes if n.trainable and n.weight_shapes and n.weight_key not in trained]
        if idle:
            diagnostics.warn(
                "nothing reads this layer, so it is an output, but it has no loss. No loss trains "
                f"the weights of {listing(node.name for node in idle)}.",
                graph[ref.node].origin,
            )
