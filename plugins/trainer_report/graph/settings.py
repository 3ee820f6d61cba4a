"""The value of every key of a realized node, whether the config sets it or not."""

from collections.abc import Mapping
from dataclasses import fields
from enum import Enum
from typing import Any

from trainer.api import Graph, Layer, Node, Ref, Reparametrization, as_text
from trainer_report.graph.text import paragraph

_LONGEST_VALUE = 200
#: The fields of a node that say what it is, and not how it runs or trains.
_STRUCTURE = (
    *("name", "type", "properties", "inputs", "body", "origin"),
    *("resolution", "shared_key", "weight_source"),
)


def settings_of(node: Node) -> dict[str, Any]:
    """As JSON values: the layer's keys, with `None` for no value, and what realizers have set."""
    keys = {key: _short(_plain(value)) for key, value in _keys_of(node.layer).items()}
    untouched = attributes_of(Node(node.name, node.type))
    return keys | {
        name: value
        for name, value in attributes_of(node).items()
        if value != untouched[name] and name not in keys
    }


def attributes_of(node: Node) -> dict[str, Any]:
    """How the node runs and trains, such as its `rate_scale`, as JSON values."""
    names = (field.name for field in fields(node) if field.name not in _STRUCTURE)
    return {name: _plain(getattr(node, name)) for name in names}


def settings_text(graph: Graph) -> str:
    """A paragraph for the nodes that have one type and the same settings."""
    groups: dict[tuple[str, str], list[str]] = {}
    for node in graph.walk():
        if settings := settings_of(node):
            line = "  ".join(f"{key}={spelling(value)}" for key, value in settings.items())
            groups.setdefault((node.type, line), []).append(node.name)
    return "\n".join(
        paragraph(f"{kind}: {', '.join(names)}", 0, 2) + "\n" + paragraph(line, 6, 6)
        for (kind, line), names in groups.items()
    )


def spelling(value: Any) -> str:
    if value in (None, "", [], {}):
        return "-"
    return ",".join(map(spelling, value)) if isinstance(value, list) else as_text(value)


def _keys_of(layer: Layer) -> dict[str, Any]:
    """The required keys first, and then the layer's own before those of its bases."""
    declared = type(layer).model_fields
    bases = [base for base in type(layer).__mro__ if issubclass(base, Layer)]

    def rank(name: str) -> tuple[bool, int]:
        return not declared[name].is_required(), sum(name in base.model_fields for base in bases)

    return {declared[n].alias or n: getattr(layer, n) for n in sorted(declared, key=rank)}


def _plain(value: Any) -> Any:
    if isinstance(value, Reparametrization):
        keys = ",".join(f"{key}={spelling(_plain(item))}" for key, item in value)
        return f"{getattr(value, 'name', type(value).__name__)}({keys})"
    if isinstance(value, Enum):
        return _plain(value.value)
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple) and not isinstance(value, Ref):
        return [_plain(item) for item in value]
    return value if isinstance(value, int | float | None) else str(value)


def _short(value: Any) -> Any:
    length = len(as_text(value))
    return value if length <= _LONGEST_VALUE else f"<{length:,} characters>"
