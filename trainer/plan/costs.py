"""Estimates of arithmetic and memory, from the layers' declarations alone."""

import math
from collections.abc import Iterable, Sequence
from itertools import accumulate

from trainer.graph.graph import Graph, Node
from trainer.graph.layers import Container, Footprint
from trainer.graph.node import Ref
from trainer.plan.guarantees import trained_keys, weight_keys

FLOAT_BYTES = 4

Segment = Sequence[Node]


def flops(node: Node) -> int:
    """For one sample, in inference."""
    if isinstance(node.layer, Container) and node.body is not None:
        return node.layer.body_runs(node.input_specs) * sum(map(flops, node.body))
    return node.layer.flops(node.input_specs, node.output_specs)


def footprint(node: Node) -> Footprint:
    if isinstance(node.layer, Container) and node.body is not None:
        once = activation_bytes(node.body, inputs_train=True) // FLOAT_BYTES
        return Footprint(keeps=node.layer.body_runs(node.input_specs) * once)
    return node.layer.footprint(node.input_specs, node.output_specs)


def weight_bytes(nodes: Iterable[Node]) -> int:
    shapes = {(n.weight_key, name): shape for n in nodes for name, shape in n.weight_shapes.items()}
    return FLOAT_BYTES * sum(map(math.prod, shapes.values()))


def inference_bytes(graph: Graph) -> int:
    """What the widest layer needs for one sample."""

    def needs(node: Node) -> int:
        own = FLOAT_BYTES * sum(spec.size for spec in (*node.input_specs, *node.output_specs))
        if isinstance(node.layer, Container) and node.body is not None:
            return own + node.layer.body_runs(node.input_specs) * inference_bytes(node.body)
        return max(own, FLOAT_BYTES * footprint(node).scratch)

    return max(map(needs, graph), default=0)


def activation_bytes(
    graph: Graph, segments: Sequence[Segment] | None = None, *, inputs_train: bool = False
) -> int:
    """The peak of activations and their gradients, for one sample of one training step.

    Of several `segments`, all but the last keep only their inputs and are run again when the
    backward pass reaches them.
    """
    *recomputed, last = segments or [graph.in_order()]
    timeline = _Timeline(graph, inputs_train)
    for segment in recomputed:
        timeline.forward(segment)
    timeline.forward(last)
    timeline.use(graph.outputs)
    timeline.backward(last)
    for segment in reversed(recomputed):
        timeline.forward(segment)
        timeline.backward(segment)
    return FLOAT_BYTES * timeline.peak()


class _Buffer:
    def __init__(self, size: int, time: int) -> None:
        self.size, self.born, self.last_use = size, time, time


class _Timeline:
    """Plays a step through, noting when each buffer is made and when it is last used."""

    def __init__(self, graph: Graph, inputs_train: bool) -> None:
        self._time = 0
        self._buffers: list[_Buffer] = []
        self._values: dict[Ref, _Buffer] = {}
        self._gradients: dict[Ref, _Buffer] = {}
        self._kept: dict[str, list[_Buffer]] = {}
        self._footprints = {node.name: footprint(node) for node in graph}
        trained = trained_keys(graph)
        self._trains = set(graph.inputs if inputs_train else ())
        for node in graph.in_order():
            if weight_keys(node) & trained or any(r.node in self._trains for r in node.inputs):
                self._trains.add(node.name)

    def forward(self, nodes: Segment) -> None:
        for node in nodes:
            self._time += 1
            needs = self._footprints[node.name]
            self._allocate(needs.scratch)
            inputs = [
                self._touch(self._values.get(ref) or self._allocate(spec.size))
                for ref, spec in zip(node.inputs, node.input_specs, strict=True)
            ]
            outputs = [
                inputs[0] if needs.reuses_input and inputs else self._allocate(spec.size)
                for spec in node.output_specs
            ]
            self._values.update({Ref(node.name, i): buffer for i, buffer in enumerate(outputs)})
            kept = inputs * needs.keeps_inputs + outputs * needs.keeps_outputs
            self._kept[node.name] = [*kept, self._allocate(needs.keeps)]

    def backward(self, nodes: Segment) -> None:
        for node in reversed(nodes):
            if node.name not in self._trains:
                continue
            self._time += 1
            self._allocate(self._footprints[node.name].scratch)
            for buffer in self._kept[node.name]:
                self._touch(buffer)
            for index, spec in enumerate(node.output_specs):
                self._touch(self._gradients.get(Ref(node.name, index)) or self._allocate(spec.size))
            for ref, spec in zip(node.inputs, node.input_specs, strict=True):
                if ref.node in self._trains:
                    # A second gradient for one value lives only until it is added to the first.
                    self._touch(self._gradients.setdefault(ref, self._allocate(spec.size)))

    def use(self, refs: Iterable[Ref]) -> None:
        for ref in refs:
            if ref in self._values:
                self._touch(self._values[ref])

    def peak(self) -> int:
        change = [0] * (self._time + 2)
        for buffer in self._buffers:
            change[buffer.born] += buffer.size
            change[buffer.last_use + 1] -= buffer.size
        return max(accumulate(change))

    def _allocate(self, size: int) -> _Buffer:
        self._buffers.append(_Buffer(size, self._time))
        return self._buffers[-1]

    def _touch(self, buffer: _Buffer) -> _Buffer:
        buffer.last_use = self._time
        return buffer
