"""The names and shapes under which users meet a graph's inputs and outputs."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from trainer.graph.graph import Graph, Node
from trainer.graph.layers import InputLayer, Loss, Task
from trainer.graph.node import Ref
from trainer.graph.specs import TensorSpec
from trainer.plugin.columns import ReadsColumn
from trainer.plugin.data import Port


def is_model_input(node: Node) -> bool:
    return isinstance(node.layer, InputLayer) and not node.inputs


def predicts(node: Node) -> bool:
    """Whether an end of the graph is an output of the model."""
    return not isinstance(node.layer, Loss) or node.layer.predicts_from > 0


def input_port(name: str, node: Node, channels_last: bool) -> Port:
    layer = node.layer
    assert isinstance(layer, InputLayer)
    shape = layer.sample_shape()
    details = layer.sample_dtype(), layer.sample_padding(), layer.sample_is_raw()
    image = channels_last and len(shape) >= 3 and shape[-3:-1] != (1, 1)
    image = image and (details[1] is None or len(shape) > 3)  # A padded `1:T:F` is no image.
    shape = _channels_last(shape) if image else shape
    reads = node.trait(ReadsColumn)
    return Port(name, node.ref, node.output_specs[0], shape, image, None, *details, reads)


def end_port(name: str, ref: Ref, graph: Graph, channels_last: bool) -> Port:
    node = graph[ref.node]
    layer = node.layer
    task = layer.task if isinstance(layer, Loss) and layer.label_spec(node.input_specs) else None
    return output_port(name, ref, graph.spec(ref), task, channels_last)


def output_port(
    name: str, ref: Ref, spec: TensorSpec, task: Task | None, channels_last: bool
) -> Port:
    shape = spec.shape
    while len(shape) > 1 and shape[0] == 1:
        shape = shape[1:]
    image = channels_last and len(shape) > 1 and len(spec.shape) >= 3 and task != "classes"
    return Port(name, ref, spec, _channels_last(spec.shape) if image else shape, image, task)


def predicting_part(graph: Graph) -> Graph:
    """Without what only training needs, such as a teacher."""
    outputs = [ref for ref in graph.outputs if predicts(graph[ref.node])]
    nodes = tuple(map(_without_label, graph))
    is_whole = len(outputs) == len(graph.outputs) and nodes == graph.nodes
    if is_whole:
        return graph
    part = graph.with_nodes(nodes).needed_for(outputs)
    if any(map(is_model_input, part)):
        return part
    # A generator reads no input, but has to be told how many samples to make.
    return part.with_nodes([next(filter(is_model_input, graph)), *part])


def names_of(nodes: Sequence[Node]) -> list[str]:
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


def _without_label(node: Node) -> Node:
    if not (isinstance(node.layer, Loss) and node.resolution):
        return node
    count = node.layer.predicts_from
    resolution = replace(node.resolution, input_specs=node.input_specs[:count])
    return node.replace(inputs=node.inputs[:count], resolution=resolution)


def _channels_last(shape: tuple[int, ...]) -> tuple[int, ...]:
    *steps, channels, height, width = shape
    return (*steps, height, width, channels)
