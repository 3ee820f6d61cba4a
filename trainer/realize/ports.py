"""The names and shapes under which users meet a graph's inputs and outputs."""

from collections import Counter
from collections.abc import Sequence

from trainer.graph.graph import Graph, Node
from trainer.graph.layers import InputLayer, Loss
from trainer.plugin.data import Port


def is_model_input(node: Node) -> bool:
    return isinstance(node.layer, InputLayer) and not node.inputs


def input_ports(graph: Graph, *, channels_last: bool) -> tuple[Port, ...]:
    nodes = [node for node in graph if is_model_input(node)]
    ports = []
    for name, node in zip(_names(nodes), nodes, strict=True):
        assert isinstance(node.layer, InputLayer)
        shape = node.layer.sample_shape()
        image = channels_last and len(shape) >= 3 and shape[-3:-1] != (1, 1)
        shape = _channels_last(shape) if image else shape
        ports.append(Port(name, node.ref, node.output_specs[0], shape, image))
    return tuple(ports)


def output_ports(graph: Graph, *, channels_last: bool) -> tuple[Port, ...]:
    nodes = [graph[ref.node] for ref in graph.outputs]
    ports = []
    for name, node, ref in zip(_names(nodes), nodes, graph.outputs, strict=True):
        spec = graph.spec(ref)
        task = node.layer.task if isinstance(node.layer, Loss) else None
        shape = spec.shape
        while len(shape) > 1 and shape[0] == 1:
            shape = shape[1:]
        image = channels_last and len(shape) > 1 and len(spec.shape) >= 3 and task != "classes"
        shape = _channels_last(spec.shape) if image else shape
        ports.append(Port(name, ref, spec, shape, image, task))
    return tuple(ports)


def _channels_last(shape: tuple[int, ...]) -> tuple[int, ...]:
    *steps, channels, height, width = shape
    return (*steps, height, width, channels)


def _names(nodes: Sequence[Node]) -> list[str]:
    """For each node, the outermost section around it that no other of the nodes shares."""
    choices = [
        [
            *(
                outer.section
                for outer in reversed(node.origin.includers())
                if node.name.startswith(f"{outer.section}/")
            ),
            node.origin.section or node.name,
        ]
        for node in nodes
    ]
    uses = Counter(name for names in choices for name in set(names))
    return [
        next((name for name in names if uses[name] == 1), node.name)
        for names, node in zip(choices, nodes, strict=True)
    ]
