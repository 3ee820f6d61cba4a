"""Lets a layer read the weights that an earlier version of it stored."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from trainer.executor.faults import blaming
from trainer.graph.node import Node
from trainer.plugin.formats import Weights
from trainer.plugin.layers import Layer
from trainer.realize.blueprint import Blueprint


def upgraded(stored: Weights, blueprint: Blueprint) -> Weights:
    if not any(map(upgrades_weights, blueprint.graph.walk())):
        return stored
    state: dict[str, dict[str, Any]] = {}
    for key in dict.fromkeys(key for slots in stored.optimizer_state.values() for key in slots):
        slots = {name: kept[key] for name, kept in stored.optimizer_state.items() if key in kept}
        for name, value in _upgraded_slots(slots, stored.tensors, blueprint).items():
            state.setdefault(name, {})[key] = value
    return replace(stored, tensors=_upgraded(stored.tensors, blueprint), optimizer_state=state)


def upgrades_weights(node: Node) -> bool:
    return type(node.layer).upgrade_weights is not Layer.upgrade_weights


def weights_of(node: Node, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The node's own, under the names that its module uses."""
    prefix = f"{node.weight_key}."
    return {name.removeprefix(prefix): t for name, t in tensors.items() if name.startswith(prefix)}


def _upgraded(tensors: Mapping[str, Tensor], blueprint: Blueprint) -> dict[str, Tensor]:
    result = dict(tensors)
    for node in filter(upgrades_weights, blueprint.graph.walk()):
        old = weights_of(node, result)
        if old and old.keys() != node.weight_shapes.keys():
            with blaming(type(node.layer), blueprint, node.origin):
                new = node.layer.upgrade_weights(old, node.input_specs)
            for name in old:
                del result[f"{node.weight_key}.{name}"]
            result |= {f"{node.weight_key}.{name}": tensor for name, tensor in new.items()}
    return result


def _upgraded_slots(
    slots: Mapping[str, Any], weights: Mapping[str, Tensor], blueprint: Blueprint
) -> Mapping[str, Any]:
    """One kind of optimizer state, such as a moment or a count, by the weight's name."""
    if all(getattr(value, "shape", None) == weights[name].shape for name, value in slots.items()):
        return _upgraded(slots, blueprint)
    # A count cannot be split or joined, so its place in a list goes through in the weight's shape.
    values = list(slots.values())
    places = {name: torch.tensor(i).expand(weights[name].shape) for i, name in enumerate(slots)}
    return {name: values[int(at.max())] for name, at in _upgraded(places, blueprint).items()}
