"""Which tensor stands where in a `.bin` file, which has neither names nor shapes."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from trainer.api import Graph, Node, WeightShapes
from trainer_nntrainer.order import node_order
from trainer_nntrainer.weights.merging import own_shapes


@dataclass(frozen=True)
class Slot:
    node: Node
    #: The weight's name within its layer.
    weight: str
    shape: tuple[int, ...]
    distributed: bool

    @property
    def name(self) -> str:
        return f"{self.node.weight_key}.{self.weight}"

    @property
    def size(self) -> int:
        return math.prod(self.shape)


def slots_of(graph: Graph, shapes_of: Callable[[Node], WeightShapes] = own_shapes) -> list[Slot]:
    """The stored tensors in file order. A shared one may be there more than once."""
    uses = [
        Slot(node, weight, shape, distributed)
        for node, distributed in _flattened(graph, distributed=False)
        for weight, shape in _as_stored(node, shapes_of(node)).items()
    ]
    first: dict[str, Slot] = {}
    last_trainable: dict[str, Slot] = {}
    for slot in (slot for slot in uses if not slot.distributed):
        first.setdefault(slot.name, slot)
        if slot.node.trainable:
            last_trainable[slot.name] = slot
    return [
        slot
        for slot in uses
        # NNTrainer shares nothing with a distributed layer.
        if slot.distributed or slot is (last_trainable if slot.node.trainable else first)[slot.name]
    ]


def _flattened(graph: Graph, *, distributed: bool) -> Iterator[tuple[Node, bool]]:
    for node in node_order(graph):
        yield node, distributed
        if node.body is not None:
            yield from _flattened(node.body, distributed=distributed or node.type == "distribute")


def _as_stored(node: Node, shapes: WeightShapes) -> WeightShapes:
    if node.type == "batch_normalization":
        return {name: shapes[name] for name in ("running_mean", "running_var", "weight", "bias")}
    if node.type == "conv1d":  # NNTrainer overlooks its disable_bias.
        return {**shapes, "bias": shapes["weight"][:1]}
    return shapes
