"""Applies one node realizer to one node."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

from trainer.errors import ConfigError
from trainer.graph.graph import Graph, Node
from trainer.limits import MAX_EXPANSION_DEPTH
from trainer.origin import Origin
from trainer.plugin.realizers import Context, Realizer
from trainer.plugin.registry import PROPERTY, SECTION_TYPE
from trainer.realize.passes.workspace import Change, Workspace


class UnknownInputs(ConfigError):
    """A realizer asked for shapes that an earlier mistake hides. There is nothing new to say."""

    def __init__(self) -> None:
        super().__init__()
        self.problems = ()


def next_realizer(
    node: Node, realizers: Sequence[type[Realizer]], workspace: Workspace
) -> tuple[type[Realizer], list[str]] | None:
    """The first of `realizers` that has work on the node, and the keys that it takes."""
    holder = workspace.registry.owner(SECTION_TYPE, node.type)
    own: list[str] = []
    claims: dict[object, list[str]] = {holder: own}
    for key in node.properties:
        if workspace.registry.keeps_key(holder, key, PROPERTY):
            own.append(key)
        else:
            owner = workspace.registry.owner(PROPERTY, key.partition(".")[0])
            claims.setdefault(owner, []).append(key)
    return next(((r, claims[r]) for r in realizers if r in claims), None)


def apply_realizer(
    realizer: type[Realizer],
    keys: Sequence[str],
    node: Node,
    context: Context,
    workspace: Workspace,
    depth: int,
) -> Graph | None:
    """The node's replacement, or `None` after a mistake."""
    if depth > MAX_EXPANSION_DEPTH:
        message = (
            f"realizers nest deeper than the limit of {MAX_EXPANSION_DEPTH}. "
            f'Does "{realizer.name}" return the key or type that it was called for?'
        )
        raise workspace.diagnostics.abort(message, node.origin)
    component = workspace.parse(realizer, {key: node.properties[key] for key in keys}, node.origin)
    if component is None:
        return None
    with workspace.running(realizer, node.origin):
        result = component.realize(node.without(*keys), context)
        if not isinstance(result, Graph):
            result = Graph(_checked_nodes(result))
        is_read = node.ref not in node.inputs and any(node.ref in new.inputs for new in result)
        if is_read and node.name not in result and realizer.stage == "expand":
            raise TypeError("realize returned a node that reads the given one, but not that one")
        nodes = [mark_generated(new, node, realizer.name) for new in result]
        workspace.changes.append(Change(realizer.name, [node], nodes))
        return result.with_nodes(nodes)
    return None


def mark_generated(new: Node, old: Node, realizer: str) -> Node:
    """Make errors on a new node point at the section that it came from."""
    origin = old.origin if new.origin == _NOWHERE else new.origin
    if origin.location == old.origin.location and (new.name, new.type) != (old.name, old.type):
        origin = replace(origin, realizers=(*origin.realizers, realizer))
    return new if origin is new.origin else new.replace(origin=origin)


def _checked_nodes(result: object) -> tuple[Node, ...]:
    if not isinstance(result, Sequence) or not all(isinstance(item, Node) for item in result):
        raise TypeError(f"realize must return a list of nodes, not {type(result).__name__}")
    return tuple(cast("Sequence[Node]", result))


_NOWHERE = Origin()
