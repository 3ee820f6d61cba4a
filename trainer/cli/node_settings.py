"""The value of every key of a realized node, whether the config sets it or not."""

from collections.abc import Mapping
from enum import Enum
from typing import Any

from trainer.cli.output import wrapped
from trainer.cli.reference import ordered_keys
from trainer.config.sections import as_text
from trainer.graph.graph import Graph, Node
from trainer.graph.node import Ref

_LONGEST_VALUE = 200


def settings_of(node: Node) -> dict[str, Any]:
    """As JSON values. `None` is a key that has no value."""
    layer = type(node.layer)
    values = {
        field.alias or name: getattr(node.layer, name) for name, field in layer.model_fields.items()
    }
    return {key.name: _short(_plain(values[key.name])) for key in ordered_keys(layer)}


def settings_text(graph: Graph) -> str:
    """A paragraph for the nodes that have one type and the same settings."""
    groups: dict[tuple[str, str], list[str]] = {}
    for node in graph.walk():
        if settings := settings_of(node):
            line = "  ".join(f"{key}={_spelling(value)}" for key, value in settings.items())
            groups.setdefault((node.type, line), []).append(node.name)
    return "\n".join(
        wrapped(f"{kind}: {', '.join(names)}", 0) + "\n" + wrapped(line, 6, hanging=0)
        for (kind, line), names in groups.items()
    )


def _plain(value: Any) -> Any:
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


def _spelling(value: Any) -> str:
    if value in (None, "", [], {}):
        return "-"
    return ",".join(map(_spelling, value)) if isinstance(value, list) else as_text(value)
