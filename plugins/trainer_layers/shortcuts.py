"""Rewrites that make training faster, and leave its results as they are."""

from __future__ import annotations

import math
from itertools import pairwise
from typing import TYPE_CHECKING

from trainer.api import (
    Context,
    Footprint,
    Graph,
    GraphRealizer,
    Node,
    PureLayer,
    Specs,
    lazy_module,
)
from trainer_layers.activation import Activation
from trainer_layers.arithmetic import Addition
from trainer_layers.bases import AnyStrides, SameShape
from trainer_layers.convolution import Convolution
from trainer_layers.dense import FullyConnected
from trainer_layers.normalization import BatchNormalization
from trainer_layers.pooling import Pooling2d

if TYPE_CHECKING:
    from torch import Tensor, nn

    from trainer_layers import shortcuts_torch
else:
    shortcuts_torch = lazy_module("trainer_layers.shortcuts_torch")

#: A matrix with fewer weights gains nothing from another kernel.
_LARGE_MATRIX = 4096


class PoolBeforeRelu(GraphRealizer):
    """Max pooling and ReLU give the same in either order, and this one leaves ReLU less to do."""

    name = "pool_before_relu"
    stage = "train"

    def realize(self, graph: Graph, context: Context) -> Graph:
        swaps: dict[str, list[Node]] = {}
        for relu in filter(_is_relu, graph):
            pool = _only_reader(relu, graph)
            if pool and _is_plain_max_pooling(pool):
                swaps[relu.name] = []
                swaps[pool.name] = [pool.replace(inputs=relu.inputs), relu.replace(inputs=[pool])]
        return graph.substitute(swaps)


class ReluInPlace(GraphRealizer):
    """Lets ReLU overwrite an input that nothing else needs."""

    name = "relu_in_place"
    stage = "train"
    after = (PoolBeforeRelu.name,)

    def realize(self, graph: Graph, context: Context) -> Graph:
        # Only next to its source, so that no cut for recomputation can come between them.
        return graph.substitute(
            {
                node.name: [node.replace(type=OverwritingRelu.name, properties={})]
                for source, node in pairwise(graph.in_order())
                if _is_relu(node) and _only_reader(source, graph) is node and _is_spare(source)
            }
        )


class OverwritingRelu(SameShape, AnyStrides, PureLayer):
    """The layer that `relu_in_place` makes."""

    name = "relu_in_place"
    internal = True

    def forward(self, x: Tensor) -> Tensor:
        return x.relu_()

    def footprint(self, inputs: Specs, outputs: Specs) -> Footprint:
        return Footprint(keeps_inputs=False, reuses_input=True)


class FastProducts(GraphRealizer):
    """Lets large dense layers multiply with oneDNN, on the CPUs where that is faster."""

    name = "fast_products"
    stage = "train"

    def realize(self, graph: Graph, context: Context) -> Graph:
        return graph.with_nodes(
            node.replace(type=FastFullyConnected.name) if _is_large_matrix(node) else node
            for node in graph
        )


class FastFullyConnected(FullyConnected):
    """The layer that `fast_products` makes."""

    name = "fast_fully_connected"
    internal = True

    def build(self, inputs: Specs) -> nn.Module:
        return shortcuts_torch.FastLinear(inputs[0].shape[-1], self.unit, not self.disable_bias)


def _is_large_matrix(node: Node) -> bool:
    layer = node.layer
    is_plain = type(layer) is FullyConnected and not layer.lora_rank
    return is_plain and math.prod(node.weight_shapes["weight"]) >= _LARGE_MATRIX


def _is_plain_max_pooling(node: Node) -> bool:
    layer = node.layer
    return isinstance(layer, Pooling2d) and layer.pooling.endswith("max") and not layer.reads_mask


def _is_relu(node: Node) -> bool:
    return isinstance(node.layer, Activation) and node.layer.activation == "relu"


def _only_reader(node: Node, graph: Graph) -> Node | None:
    readers = graph.readers(node.name)
    return readers[0] if len(readers) == 1 and node.ref not in graph.outputs else None


def _is_spare(node: Node) -> bool:
    """The output is new memory, not a view, and the layer's backward pass does not read it."""
    layer = node.layer
    if isinstance(layer, BatchNormalization):
        return layer.feature_axis(node.input_specs[0]) == 1
    if isinstance(layer, Pooling2d):
        return layer.pooling == "max"
    return isinstance(layer, Convolution) or (isinstance(layer, Addition) and len(node.inputs) > 1)


COMPONENTS = (PoolBeforeRelu, ReluInPlace, OverwritingRelu, FastProducts, FastFullyConnected)
