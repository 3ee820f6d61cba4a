"""Which values of a graph have padded steps, and the nodes that fill, cut and restore them."""

from dataclasses import dataclass, replace
from typing import Any, Self

from trainer.api import Graph, Node, Ref, TensorSpec
from trainer_layers.padding.layers import FillPadding, RestorePadding, TrimPadding
from trainer_layers.shapes import Permute

#: Where `1:T:F`, and so a mask, has its steps.
SEQUENCE_AXIS = 2


@dataclass(frozen=True)
class Steps:
    """The padded axis of a value."""

    #: The input of the model that says where each sample ends.
    source: str
    mask: Ref
    length: int
    axis: int

    def on(self, axis: int) -> Self:
        return replace(self, axis=axis)

    def fit(self, spec: TensorSpec) -> bool:
        """Whether a value of that shape has as many steps, on the same axis."""
        return spec.shape[self.axis - 1 : self.axis] == (self.length,)


class Wiring:
    """Gathers the nodes of the new graph, each next to the one that it serves."""

    def __init__(self, graph: Graph) -> None:
        self.steps: dict[Ref, Steps] = {}
        self.nodes: dict[str, list[Node]] = {node.name: [] for node in graph}
        self._names = {node.name for node in graph.walk()}

    def trim(self, source: Node, pad_value: float) -> Ref:
        shape = source.output_specs[0].shape
        axis = next((axis for axis, length in enumerate(shape, start=1) if length > 1), 1)
        trimmed = self._add(source, TrimPadding.name, [source.ref], axis=axis, pad_value=pad_value)
        self.steps[trimmed] = Steps(source.name, Ref(trimmed.node, 1), shape[axis - 1], axis)
        return trimmed

    def fill(self, node: Node, ref: Ref, steps: Steps, value: int = 0) -> Ref:
        filled = self._add(node, FillPadding.name, [ref, steps.mask], axis=steps.axis, value=value)
        self.steps[filled] = steps
        return filled

    def restore(self, node: Node, ref: Ref) -> Ref:
        """The value with all its steps, and zeros in the padded ones."""
        if (steps := self.steps.get(ref)) is None:
            return ref
        return self._add(node, RestorePadding.name, [ref, steps.mask], axis=steps.axis)

    def match(self, node: Node, ref: Ref, steps: Steps) -> Ref:
        """A value that has no padding, or that of another input, with `steps` instead."""
        if self.steps.get(ref) == steps:
            return ref
        return self.fill(node, self.restore(node, ref), steps)

    def whole_mask(self, node: Node, steps: Steps) -> Ref:
        return self._add(node, RestorePadding.name, [steps.mask] * 2, axis=SEQUENCE_AXIS)

    def aligned_mask(self, node: Node, steps: Steps) -> Ref:
        """The mask, with its steps on the axis where the values have them."""
        if steps.axis == SEQUENCE_AXIS:
            return steps.mask
        direction = [2, 1, 3] if steps.axis == 1 else [1, 3, 2]
        return self._add(node, Permute.name, [steps.mask], direction=direction)

    def _add(self, served: Node, type: str, inputs: list[Ref], **keys: Any) -> Ref:
        """Not `derive`: a node that is frozen with its section would count as deterministic."""
        name, number = f"{served.name}/{type}", 1
        while name in self._names:
            number += 1
            name = f"{served.name}/{type}_{number}"
        self._names.add(name)
        self.nodes[served.name].append(Node(name, type, keys, tuple(inputs), origin=served.origin))
        return Ref(name)
