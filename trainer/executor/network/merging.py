"""A model without reparametrizations, whose weights are what those give in inference."""

from collections import defaultdict
from dataclasses import replace

from torch import Tensor

from trainer.executor.network.modules import Layers
from trainer.graph.graph import Node
from trainer.realize.blueprint import Blueprint


def merged(blueprint: Blueprint, layers: Layers) -> tuple[Blueprint, dict[str, Tensor]]:
    """The weights are on the CPU."""
    stored, weights = layers.weights(), {}
    rules = defaultdict(set)
    for node in blueprint.graph.walk():
        rules[node.weight_key].add(node.reparametrizations)

    def merge(node: Node) -> Node:
        assert node.resolution
        shapes = {n: s for n, s in node.weight_shapes.items() if n not in node.added_weights}
        values = {name: stored[f"{node.weight_key}.{name}"] for name in shapes}
        values |= layers.merged_weights(node)
        if node.reparametrizations:
            has_rivals = len(rules[node.weight_key]) > 1
            node = node.replace(
                reparametrizations=(),
                shared_key=f"{node.name}+merged" if has_rivals else node.shared_key,
                resolution=replace(node.resolution, weight_shapes=shapes, added_weights=()),
            )
        weights.update({f"{node.weight_key}.{n}": x.detach().cpu() for n, x in values.items()})
        return node

    return blueprint.with_graph(blueprint.graph.annotated(merge)), weights
