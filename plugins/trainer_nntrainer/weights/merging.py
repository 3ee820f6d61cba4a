"""A layer's weights as it uses them, since a `.bin` file has no place for what is added to them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from trainer.api import Graph, Node, WeightShapes

if TYPE_CHECKING:
    from torch import Tensor


def own_shapes(node: Node) -> WeightShapes:
    """Without the additions of its reparametrizations."""
    return {n: shape for n, shape in node.weight_shapes.items() if n not in node.added_weights}


def merged(graph: Graph, stored: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Each layer's own weights, after its reparametrizations, for a file saved in training."""
    tensors = {}
    for node in graph.walk():
        for weight, shape in own_shapes(node).items():
            name = f"{node.weight_key}.{weight}"
            tensors[name] = stored[name]
            for step in node.reparametrizations:
                if (suffixes := step.additions(weight, shape)) is not None:
                    additions = {suffix: stored[f"{name}_{suffix}"] for suffix in suffixes}
                    tensors[name] = step.apply(tensors[name], additions, training=False)
    return tensors
