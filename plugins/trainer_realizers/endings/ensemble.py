"""`ensemble = K`: K members of a section, each followed to a loss of its own.

The key only marks the section, which is then realized as one model. Once that has its losses, the
marked nodes and all that follows them are copied for each member.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from trainer.api import (
    AddsLoss,
    ConfigError,
    Context,
    Field,
    Graph,
    GraphRealizer,
    InputLayer,
    Loss,
    Node,
    Ref,
    Reparametrization,
    listing,
)
from trainer_realizers.endings.averages import averaged
from trainer_realizers.tuning.training import Outermost

if TYPE_CHECKING:
    from torch import Tensor


class Ensemble(Outermost):
    """Trains several members of a section, each on its own loss, and averages the predictions."""

    name = "ensemble"
    gives_way = True

    ensemble: int = Field(
        1, ge=1, description="The number of members, which share the other sections."
    )

    def realize(self, node: Node, context: Context) -> list[Node]:
        if self.ensemble == 1:
            return [node]
        mark = PerMember(members=self.ensemble, stored_apart=node.weight_source is not None)
        return [node.replace(reparametrizations=(*node.reparametrizations, mark))]


class PerMember(Reparametrization):
    """Says that weights exist once for each member. Whatever a section becomes inherits it."""

    name = "per_member"

    members: int
    #: The key stands inside a block with `weights`, so those have a set for each member.
    stored_apart: bool

    def additions(self, weight: str, shape: tuple[int, ...]) -> None:
        return None

    def apply(self, weight: Tensor, additions: Mapping[str, Tensor], training: bool) -> Tensor:
        return weight


class WireMembers(GraphRealizer):
    """Makes the members that `ensemble` asks for, and joins them at the model's ends."""

    # By its name it is the last of ours, so the others see one model and its own losses.
    name = "wire_members"
    gives_way = internal = True
    after = ("loss", "prepare_inputs")

    def realize(self, graph: Graph, context: Context) -> Graph:
        marked = [node for node in graph.walk() if _marks(node)]
        if not marked or not all(node.resolution for node in graph.walk()):
            return graph
        members = _member_count(marked)
        _check_sharing(graph, marked)
        copied = _differing_by_member(graph)
        context.reserve(members * len(copied))
        ends = {ref.node for ref in graph.outputs} | {node.name for node in graph.ends()}
        nodes = []
        for node in graph:
            if node.name not in copied:
                nodes.append(_unmarked(node))
                continue
            copies = [_copy(node, index, members, copied) for index in range(members)]
            if not isinstance(node.layer, Loss):
                nodes += copies
            if node.name in ends:
                nodes.append(_unmarked(averaged(node, copies)))
        return graph.with_nodes(nodes)


def _marks(node: Node) -> list[PerMember]:
    return [each for each in node.reparametrizations if isinstance(each, PerMember)]


def _unmarked(node: Node) -> Node:
    others = tuple(each for each in node.reparametrizations if not isinstance(each, PerMember))
    return node.replace(reparametrizations=others) if _marks(node) else node


def _member_count(marked: Collection[Node]) -> int:
    counts = {mark.members: node for node in marked for mark in _marks(node)}
    (count, node), *others = counts.items()
    if others:
        message = f"a model has one set of members, but ensemble is {listing(map(str, counts))}."
        raise ConfigError(message, "ensemble", others[0][1].origin)
    if not any(node.weight_shapes for node in marked):
        raise ConfigError("has no weights for members to differ in.", "ensemble", node.origin)
    return count


def _check_sharing(graph: Graph, marked: Collection[Node]) -> None:
    owners = {node.weight_key: node for node in marked if node.weight_shapes}
    for node in graph.walk():
        if node.weight_shapes and node.weight_key in owners and not _marks(node):
            other = owners[node.weight_key].origin.section
            message = f"shares weights with {other}, so it needs the same ensemble."
            raise ConfigError(message, "shared_from", node.origin)


def _differing_by_member(graph: Graph) -> set[str]:
    """The marked nodes and what follows them, with their bodies. What is fixed is done once."""
    names: set[str] = set()
    for node in graph.in_order():
        parts = list(Graph((node,)).walk())
        is_data = isinstance(node.layer, InputLayer) and not node.inputs
        is_fixed = not (node.body or node.weight_shapes) and node.layer.deterministic
        is_marked = any(map(_marks, parts)) and not (is_data or is_fixed)
        if is_marked or any(ref.node in names for ref in node.inputs):
            names.update(part.name for part in parts)
    return names


def _copy(node: Node, index: int, members: int, copied: Collection[str]) -> Node:
    suffix = f"/member{index}"

    def follow(refs: tuple[Ref, ...]) -> tuple[Ref, ...]:
        return tuple(Ref(r.node + suffix, r.output) if r.node in copied else r for r in refs)

    source = node.weight_source
    if source and any(mark.stored_apart for mark in _marks(node)):
        source = source._replace(key=source.key + suffix)
    copy = _unmarked(node).replace(
        name=node.name + suffix,
        inputs=follow(node.inputs),
        shared_key=node.weight_key + suffix if _marks(node) else node.weight_key,
        weight_source=source,
        loss_weight=node.loss_weight / members if node.trait(AddsLoss) else node.loss_weight,
    )
    if node.body is None:
        return copy
    inner = tuple(_copy(part, index, members, copied) for part in node.body)
    return copy.replace(body=replace(node.body, nodes=inner, outputs=follow(node.body.outputs)))
