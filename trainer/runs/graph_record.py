"""The realized graph as a run stores it, to notice when its config would now give another."""

import json
from collections.abc import Mapping
from typing import Any

from trainer.graph.graph import Graph, Node

#: Each node's facts by its name, in JSON's types.
Record = Mapping[str, Mapping[str, Any]]


def record(graph: Graph) -> Record:
    facts = {node.name: _facts(node) for node in graph.walk()}
    # A path or an object need not read the same on another machine.
    return dict(json.loads(json.dumps(facts, default=lambda unknown: None, skipkeys=True)))


def differences(stored: Record, graph: Graph) -> list[str]:
    """In words. A key that a layer has gained since is no difference."""
    current = record(graph)
    found = [f"{name} is gone" for name in stored if name not in current]
    found += [f"{name} is new" for name in current if name not in stored]
    for name in (name for name in stored if name in current):
        then, now = _compared(stored[name]), _compared(current[name])
        found += [
            f"{name} had {fact} {_short(then[fact])} and now has {_short(now[fact])}"
            for fact in then
            if fact in now and then[fact] != now[fact]
        ]
    return found


def _facts(node: Node) -> dict[str, Any]:
    return {
        "type": node.type,
        "inputs": [str(ref) for ref in node.inputs],
        "keys": node.layer.model_dump(by_alias=True, warnings=False),
        "weight_key": node.weight_key,
        "reparametrizations": [rule.model_dump() for rule in node.reparametrizations],
        "weights": dict(node.weight_shapes),
    }


def _compared(facts: Mapping[str, Any]) -> dict[str, Any]:
    """Weights are left to their loading, which lists what does not fit."""
    own = {
        f"the {fact}": facts[fact]
        for fact in ("type", "inputs", "weight_key", "reparametrizations")
    }
    return own | {f"{key} =": value for key, value in facts["keys"].items()}


def _short(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)[:60]
