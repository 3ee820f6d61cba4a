"""Puts into words what each realizer changed."""

from collections.abc import Iterator, Sequence

from trainer.cli.output import table
from trainer.config.sections import as_text
from trainer.errors import listing
from trainer.graph.graph import Node
from trainer.realize.workspace import Change

_LONGEST_VALUE = 40


def explanation(changes: Sequence[Change]) -> str:
    rows = [
        (change.realizer, node.name, str(node.origin.location), what)
        for change in changes
        for node, what in _steps(change)
    ]
    return table([("realizer", "node", "section at", "change"), *rows])


def _steps(change: Change) -> Iterator[tuple[Node, str]]:
    before = {node.name: node for node in change.removed}
    kept = {node.name for added in change.added for node in (added, *(added.body or ()))}
    yield from ((node, "removed") for node in change.removed if node.name not in kept)
    for node in change.added:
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
    for name in ("trainable", "frozen", "clip_norm", "channels_last"):
        if getattr(new, name) != getattr(old, name):
            yield f"{name} = {as_text(getattr(new, name))}"
    for key, value in new.properties.items():
        # Realizers leave notes for each other under keys such as <layout>.
        if old.properties.get(key) != value and not key.startswith("<"):
            yield f"{key} = {' '.join(as_text(value).split())[:_LONGEST_VALUE]}"


def _contents(node: Node) -> str:
    return f", holds {listing((inner.name for inner in node.body), 4)}" if node.body else ""
