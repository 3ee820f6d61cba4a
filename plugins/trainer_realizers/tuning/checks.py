"""Finds the keys that would do nothing where they stand, or that contradict each other."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from trainer.api import AddsLoss, Blueprint, Diagnostics, Extension, Loss, Node, Origin


class Key(NamedTuple):
    name: str
    #: What the key has made of a node. It is false on a node that the key has left alone.
    value: Callable[[Node], object]
    acts_on: Callable[[Node], bool]
    #: What a section lacks, if the key acts on none of its nodes.
    needs: str
    #: Whether all that train one set of weights have to agree on it.
    binds_sharers: bool = True


def _trains(node: Node) -> bool:
    return node.trainable and bool(node.weight_shapes)


def _moves_statistics(node: Node) -> bool:
    return not node.frozen and any(name.endswith("running_mean") for name in node.weight_shapes)


def _has_term(node: Node) -> bool:
    return isinstance(node.layer, Loss) or node.trait(AddsLoss) is not None


def _count(rule: str, node: Node) -> int:
    return sum(each.name == rule for each in node.reparametrizations)


def _changes_weights(rule: str, node: Node) -> bool:
    return any(
        each.name == rule and each.additions(*weight) is not None
        for each in node.reparametrizations
        for weight in node.weight_shapes.items()
    )


KEYS = (
    Key("learning_rate_scale", lambda n: n.rate_scale - 1, _trains, "weights that train"),
    Key(
        "train_from_epoch",
        lambda n: n.first_epoch - 1,
        lambda n: _trains(n) or _moves_statistics(n),
        "weights that train",
    ),
    Key(
        "freeze_statistics",
        lambda n: n.frozen_statistics,
        _moves_statistics,
        "batch statistics that move",
    ),
    Key(
        "loss_weight",
        lambda n: n.loss_weight - 1,
        _has_term,
        "term of the loss",
        binds_sharers=False,
    ),
    Key(
        "lora",
        lambda n: _count("lora", n),
        lambda n: n.trainable and _changes_weights("lora", n),
        "matrix that trains",
    ),
    Key(
        "spectral_norm",
        lambda n: _count("spectral_norm", n),
        lambda n: _changes_weights("spectral_norm", n),
        "matrix",
        binds_sharers=False,
    ),
)


class TuningChecks(Extension):
    """Reports a key such as `learning_rate_scale` on a section where it can do nothing."""

    name = "tuning_checks"
    gives_way = internal = True

    def check(self, blueprint: Blueprint, diagnostics: Diagnostics) -> None:
        nodes = list(blueprint.graph.walk())
        for key in KEYS:
            if any(map(key.value, nodes)):
                _check_effect(key, nodes, diagnostics)
                if key.binds_sharers:
                    _check_sharing(key, nodes, diagnostics)


def _sections_with(key: Key, node: Node) -> list[Origin]:
    """Of the node's own section and the blocks around it, those that set the key."""
    return [each for each in (node.origin, *node.origin.includers()) if key.name in each.keys]


def _check_effect(key: Key, nodes: Iterable[Node], diagnostics: Diagnostics) -> None:
    sections: dict[str, Origin] = {}
    served = set()
    for node in filter(key.value, nodes):
        for origin in _sections_with(key, node):
            sections[origin.section] = origin
            if key.acts_on(node):
                served.add(origin.section)
    for name, origin in sections.items():
        if name not in served:
            message = f"{key.name} does nothing: the section has no {key.needs}."
            diagnostics.warn(message, origin, key.name)


def _check_sharing(key: Key, nodes: Sequence[Node], diagnostics: Diagnostics) -> None:
    sharers = defaultdict(list)
    for node in filter(_trains, nodes):
        sharers[node.weight_key].append(node)
    for group in sharers.values():
        setter = next((node for node in group if key.value(node) and key.acts_on(node)), None)
        if setter and (rivals := [n for n in group if key.value(n) != key.value(setter)]):
            diagnostics.error(
                f"shares weights with {rivals[0].origin.section}, which needs the same {key.name}.",
                next(iter(_sections_with(key, setter)), setter.origin),
                key.name,
            )
