"""Rewrites that hold in inference only."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import TYPE_CHECKING

from trainer.api import (
    Affine,
    BatchNorm,
    Context,
    Graph,
    GraphRealizer,
    Mergeable,
    Node,
    TrainingOnly,
)

if TYPE_CHECKING:
    from torch import Tensor


class DropTrainingLayers(GraphRealizer):
    """For export, removes dropout and augmentation, which do nothing in inference."""

    name = "drop_training_layers"
    stage = "export"

    def realize(self, graph: Graph, context: Context) -> Graph:
        idle = [node for node in graph if node.trait(TrainingOnly) and len(node.output_specs) == 1]
        return graph.substitute({node.name: [] for node in idle})


class MergeLora(GraphRealizer):
    """For export, merges what a layer adds to its weights, such as a low-rank product."""

    name = "merge_lora"
    stage = "export"

    def realize(self, graph: Graph, context: Context) -> Graph:
        editor, merged = _WeightEditor(graph, context), {}
        for node in graph:
            if trait := node.trait(Mergeable):
                settings = [f"{k}={node.properties[k]}" for k in trait.keys if k in node.properties]
                plain, weights = node.without(*trait.keys), trait.merge(editor.read(node))
                merged[node.name] = [editor.write(plain, weights, ",".join(settings))]
        return graph.substitute(merged)


class FoldBatchNorm(GraphRealizer):
    """For export, folds batch normalization into the convolution or dense layer before it."""

    name = "fold_batch_norm"
    stage = "export"
    after = ("drop_training_layers", "merge_lora")

    def realize(self, graph: Graph, context: Context) -> Graph:
        editor = _WeightEditor(graph, context)
        replacements: dict[str, list[Node]] = {}
        for norm in graph:
            trait = norm.trait(BatchNorm)
            host = _sole_source(norm, graph) if trait else None
            affine = host.trait(Affine) if host else None
            if trait and host and affine and _can_fold(host, affine, trait):
                weights = _folded(editor.read(host), affine, editor.read(norm), trait)
                folded = editor.write(host.without(affine.no_bias_key), weights, norm.weight_key)
                replacements |= {host.name: [folded], norm.name: []}
        return graph.substitute(replacements)


def _sole_source(node: Node, graph: Graph) -> Node | None:
    """The layer that it reads, if it reads one, and nothing else needs that layer's output."""
    source, *others = node.inputs
    if others or source.node not in graph or source in graph.outputs:
        return None
    return graph[source.node] if len(graph.readers(source.node)) == 1 else None


def _can_fold(host: Node, affine: Affine, norm: BatchNorm) -> bool:
    """Whether both have the same features, each with a slice of the weight and room for a bias."""
    features = host.output_specs[0].shape[affine.axis - 1]
    return (
        affine.axis == norm.axis
        and host.weight_shapes["weight"][affine.weight_axis] == features
        and ("bias" in host.weight_shapes or affine.no_bias_key in host.properties)
    )


def _folded(
    weights: Mapping[str, Tensor], affine: Affine, statistics: Mapping[str, Tensor], norm: BatchNorm
) -> dict[str, Tensor]:
    deviation = (statistics["running_var"].double() + norm.epsilon).sqrt()
    scale = statistics.get("weight", 1) / deviation
    bias = (weights.get("bias", 0) - statistics["running_mean"]) * scale + statistics.get("bias", 0)
    axis = affine.weight_axis
    weight = (weights["weight"].movedim(axis, -1) * scale).movedim(-1, axis)
    return {**weights, "weight": weight.float(), "bias": bias.float()}


class _WeightEditor:
    """Gives a node other weights, and leaves alone the nodes that shared its old ones."""

    def __init__(self, graph: Graph, context: Context) -> None:
        self._weights = context.weights
        # From inside a body, the other users of a weight can't be seen.
        users = Counter(node.weight_key for node in graph.walk() if not graph.inputs)
        self._unshared = {key for key, count in users.items() if count == 1}

    def read(self, node: Node) -> dict[str, Tensor]:
        return {name: self._weights[f"{node.weight_key}.{name}"] for name in node.weight_shapes}

    def write(self, node: Node, weights: Mapping[str, Tensor], addition: str) -> Node:
        """Nodes with the same old weights and the same `addition` share the new ones too."""
        if node.weight_key not in self._unshared:
            node = node.replace(shared_key=f"{node.weight_key}+{addition}")
        self._weights.update({f"{node.weight_key}.{name}": w for name, w in weights.items()})
        return node
