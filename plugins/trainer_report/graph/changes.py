"""Puts into words what each realizer changed."""

from collections.abc import Iterator, Sequence

from trainer.api import Blueprint, Node, as_text, listing
from trainer_report.graph.settings import attributes_of, spelling
from trainer_report.graph.text import table

_LONGEST_VALUE = 40


def explanation(blueprint: Blueprint) -> str:
    rows = [
        (change.realizer, node.name, str(node.origin.location), what)
        for change in blueprint.changes
        for node, what in _steps(change.removed, change.added)
    ]
    return table([("realizer", "node", "section at", "change"), *rows])


def _steps(removed: Sequence[Node], added: Sequence[Node]) -> Iterator[tuple[Node, str]]:
    before = {node.name: node for node in removed}
    remaining = {node.name for outer in added for node in (outer, *(outer.body or ()))}
    yield from ((node, "removed") for node in removed if node.name not in remaining)
    for node in added:
        old = before.get(node.name)
        if old is None:
            reads = f", reads {listing(node.inputs, 4)}" if node.inputs else ""
            yield node, f"new {node.type or 'section'}{reads}{_contents(node)}"
        elif differences := list(_differences(old, node)):
            yield node, ", ".join(differences)


def _differences(old: Node, new: Node) -> Iterator[str]:
    """What changed, other than the keys that the realizer consumed."""
    if new.type != old.type:
        yield f"becomes {new.type}{_contents(new)}"
    if new.inputs != old.inputs:
        yield f"reads {listing(new.inputs, 4) or 'nothing'}"
    if new.weight_key != old.weight_key:
        yield f"uses the weights of {new.weight_key}"
    earlier = attributes_of(old)
    for name, value in attributes_of(new).items():
        if value != earlier[name]:
            yield f"{name} = {spelling(value)}"
    for key, value in new.properties.items():
        # Realizers leave notes for each other under keys such as <layout>.
        if old.properties.get(key) != value and not key.startswith("<"):
            yield f"{key} = {' '.join(as_text(value).split())[:_LONGEST_VALUE]}"


def _contents(node: Node) -> str:
    return f", holds {listing((inner.name for inner in node.body), 4)}" if node.body else ""
