"""What a node's declarations allow the executor to assume about it, body included."""

from collections.abc import Iterator

from trainer.graph.graph import Graph, Node
from trainer.graph.layers import Layer


def is_deterministic(node: Node) -> bool:
    return all(
        (n.layer.deterministic or _pure_as_frozen(n))
        and (n.frozen or all(rule.deterministic for rule in n.reparametrizations))
        for n in _with_body(node)
    )


def is_per_sample(node: Node) -> bool:
    return all(n.layer.per_sample or _pure_as_frozen(n) for n in _with_body(node))


def predicts_per_sample(graph: Graph) -> bool:
    return all(n.layer.per_sample or n.layer.pure_in_inference for n in graph.walk())


def mixes_samples(graph: Graph) -> bool:
    """Whether a layer says that it does so in inference, rather than saying nothing."""
    layers = (node.layer for node in graph.walk())
    declared = (layer for layer in layers if type(layer).per_sample is not Layer.per_sample)
    return any(not (layer.per_sample or layer.pure_in_inference) for layer in declared)


def trained_keys(graph: Graph) -> set[str]:
    return {node.weight_key for node in graph.walk() if node.trainable and node.weight_shapes}


def weight_keys(node: Node) -> set[str]:
    return {inner.weight_key for inner in _with_body(node) if inner.weight_shapes}


def _pure_as_frozen(node: Node) -> bool:
    return node.frozen and node.layer.pure_in_inference


def _with_body(node: Node) -> Iterator[Node]:
    yield node
    if node.body is not None:
        yield from node.body.walk()
