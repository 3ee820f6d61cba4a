"""Which of a layer's weights are matrices, for the reparametrizations of those."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping
from math import prod
from typing import TYPE_CHECKING

from trainer.api import (
    Affine,
    AlongAxes,
    ConfigError,
    Context,
    Graph,
    GraphRealizer,
    Mergeable,
    Node,
    Reparametrization,
)

if TYPE_CHECKING:
    from torch import Tensor


class OfMatrices(Reparametrization):
    """For weights that map inputs to outputs: a filter counts, a bias or a class token does not."""

    has_matrices: bool = True
    #: The axis of a weight that counts the outputs.
    row_axis: int = 0

    @abstractmethod
    def matrix_additions(self, rows: int, columns: int) -> Mapping[str, tuple[int, ...]]: ...

    def additions(
        self, weight: str, shape: tuple[int, ...]
    ) -> Mapping[str, tuple[int, ...]] | None:
        if not self.has_matrices or len(shape) < 2 or "weight" not in weight.rpartition(".")[2]:
            return None
        rows = shape[self.row_axis]
        return self.matrix_additions(rows, prod(shape) // rows)

    def added_to(self, node: Node) -> Node:
        if any(type(each) is type(self) for each in node.reparametrizations):
            raise ConfigError(f"{self.name} is set on a block around this section too.", self.name)
        return node.replace(reparametrizations=(*node.reparametrizations, self))

    def as_matrix(self, weight: Tensor) -> Tensor:
        return weight.movedim(self.row_axis, 0).flatten(1)


class FindMatrices(GraphRealizer):
    """Tells `lora` and `spectral_norm` how each layer's weights lie, once the layers are known."""

    name = "find_matrices"
    gives_way = internal = True

    def realize(self, graph: Graph, context: Context) -> Graph:
        if any(_told(node) is not node for node in graph.walk()):
            return graph.map(_told)
        return graph


def _told(node: Node) -> Node:
    if not (node.reparametrizations and node.resolution and node.weight_shapes):
        return node
    rules = [each for each in node.reparametrizations if isinstance(each, OfMatrices)]
    if rules and (own := node.trait(Mergeable)):
        message = f"{own.keys[0]} cannot be combined with {rules[0].name}."
        raise ConfigError(message, own.keys[0], node.origin)
    affine = node.trait(Affine)
    update = {
        "has_matrices": not _only_scales(node),
        "row_axis": affine.weight_axis if affine else 0,
    }
    told = tuple(
        each.model_copy(update=update) if isinstance(each, OfMatrices) else each
        for each in node.reparametrizations
    )
    return node if told == node.reparametrizations else node.replace(reparametrizations=told)


def _only_scales(node: Node) -> bool:
    """A normalization over several axes has a scale for each value, which looks like a matrix."""
    along, shape = node.trait(AlongAxes), node.weight_shapes.get("weight", ())
    return bool(along and not node.trait(Affine) and len(along.axes) == len(shape) > 1)
