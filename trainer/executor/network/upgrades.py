"""Lets a layer read the weights that an earlier version of it stored."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeVar

import torch
from torch import Tensor

from trainer.errors import ConfigError
from trainer.executor.runtime.faults import blaming
from trainer.graph.graph import Node
from trainer.graph.layers import Layer
from trainer.plugin.training import Weights
from trainer.realize.blueprint import Blueprint

_Value = TypeVar("_Value")
#: Far from any value that a layer would give to a new weight, and still exact in float32.
_FIRST_MARK = 2**23


def upgraded(stored: Weights, blueprint: Blueprint) -> Weights:
    for node in filter(upgrades_weights, blueprint.graph.walk()):
        old = weights_of(node, stored.tensors)
        old = {name: weight for name, weight in old.items() if name not in node.added_weights}
        if old and old.keys() != node.weight_shapes.keys() - set(node.added_weights):
            with blaming(type(node.layer), blueprint, node.origin):
                new = node.layer.upgrade_weights(old, node.input_specs)
                state = _upgraded_state(node, weights_of(node, stored.optimizer_state), old, new)
            stored = replace(
                stored,
                tensors=_with_own(node, stored.tensors, new),
                optimizer_state=_with_own(node, stored.optimizer_state, state),
            )
    return stored


def upgrades_weights(node: Node) -> bool:
    return type(node.layer).upgrade_weights is not Layer.upgrade_weights


def weights_of(node: Node, tensors: Mapping[str, _Value]) -> dict[str, _Value]:
    """The node's own, under the names that its module uses."""
    prefix = f"{node.weight_key}."
    return {name.removeprefix(prefix): t for name, t in tensors.items() if name.startswith(prefix)}


def _with_own(
    node: Node, everything: Mapping[str, _Value], own: Mapping[str, _Value]
) -> dict[str, _Value]:
    prefix = f"{node.weight_key}."
    replaced = {prefix + n for n in weights_of(node, everything) if n not in node.added_weights}
    others = {name: value for name, value in everything.items() if name not in replaced}
    return others | {prefix + name: value for name, value in own.items()}


def _upgraded_state(
    node: Node,
    state: Mapping[str, Mapping[str, Any]],
    old: Mapping[str, Tensor],
    new: Mapping[str, Tensor],
) -> dict[str, dict[str, Any]]:
    """The layer always sees all its weights, though the optimizer has state only for some."""
    if not state:
        return {}
    origins = _origins(node, old)
    result: dict[str, dict[str, Any]] = {name: {} for name in new if origins.get(name) in state}
    for key in dict.fromkeys(key for slots in state.values() for key in slots):
        values = {name: slots[key] for name, slots in state.items() if key in slots and name in old}
        moments = {n: v for n, v in values.items() if getattr(v, "shape", None) == old[n].shape}
        zeros = {name: torch.zeros(()).expand(weight.shape) for name, weight in old.items()}
        moved = node.layer.upgrade_weights(zeros | moments, node.input_specs)
        for name, slots in result.items():
            origin = origins[name]
            if origin in moments:
                slots[key] = moved[name]
            elif origin in values:  # Such as a count of steps, which holds for each part too.
                if getattr(values[origin], "ndim", 0) and new[name].shape != old[origin].shape:
                    raise ConfigError(
                        f"the optimizer's {key} for {origin} cannot be split or joined. Start a "
                        "new run from these weights, with --weights."
                    )
                slots[key] = values[origin]
    return result


def _origins(node: Node, old: Mapping[str, Tensor]) -> dict[str, str]:
    """For each of today's weights, a stored one that it is made of. A new weight has none."""
    marks = dict(enumerate(old, start=_FIRST_MARK))
    marked = {
        name: torch.tensor(float(mark)).expand(old[name].shape) for mark, name in marks.items()
    }
    upgraded_marks = node.layer.upgrade_weights(marked, node.input_specs)
    found = {name: int(t[(0,) * t.dim()]) for name, t in upgraded_marks.items() if t.numel()}
    return {name: marks[mark] for name, mark in found.items() if mark in marks}
