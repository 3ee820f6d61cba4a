"""The layer sections of an export while they are gathered, and their weights."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from trainer.api import Graph, Node, Ref, TensorSpec

_ZEROS = {"weight_initializer": "zeros"}


class Draft:
    """Its nodes have NNTrainer's types, and the keys to write as their properties."""

    def __init__(self, source: Graph) -> None:
        #: By node, the tensors under their names within the layer.
        self.weights: dict[str, Mapping[str, Tensor]] = {}
        #: The nodes that have more than one output.
        self.branching: set[str] = set()
        #: Where the batch size of constants comes from.
        self.batch_source: Node | None = None
        self._names = {node.name for node in source.walk()}
        self._groups: dict[str, list[Node]] = {node.name: [] for node in source}
        self._current: list[Node] = []
        self._zero: Ref | None = None

    def move_to(self, name: str) -> None:
        """What is added next stands in the file where the source's node `name` does."""
        self._current = self._groups[name]

    def keep(self, node: Node, weights: Mapping[str, Tensor], outputs: int = 1) -> list[Ref]:
        self._current.append(node)
        if weights:
            self.weights[node.name] = weights
        if outputs > 1:
            self.branching.add(node.name)
        return [Ref(node.name, index) for index in range(outputs)]

    def add(self, parent: Node, suffix: str, type: str, inputs: Sequence[Ref], **keys: Any) -> Ref:
        """A further node without weights."""
        return self.keep(self._derived(parent, suffix, type, inputs, keys), {})[0]

    def amend_last(self, **keys: Any) -> None:
        self._current[-1] = self._current[-1].with_properties(**keys)

    def constant(self, parent: Node, suffix: str, values: Tensor, *, trains: bool = False) -> Ref:
        """NNTrainer has no constants, but a dense layer on a zero gives its bias."""
        keys = {"unit": values.numel(), **_ZEROS}
        node = self._derived(parent, suffix, "fully_connected", [self._zero_per_sample()], keys)
        node = node.replace(trainable=trains, shared_key=f"{parent.weight_key} {suffix}" * trains)
        self.keep(node, {"weight": torch.zeros(values.numel(), 1), "bias": values.flatten()})
        shape = TensorSpec.padded(values.shape)
        if shape.size == shape.shape[-1]:
            return node.ref
        return self.add(node, "reshape", "reshape", [node.ref], target_shape=shape)

    def graph(self, ends: Sequence[Ref]) -> Graph:
        nodes = tuple(node for group in self._groups.values() for node in group)
        return Graph(nodes).needed_for(ends)

    def _zero_per_sample(self) -> Ref:
        if self._zero is None:
            assert self.batch_source is not None
            source, current = self.batch_source, self._current
            self.move_to(source.name)
            row = self.add(source, "row", "flatten", [source.ref])
            keys = {"unit": 1, "disable_bias": True, **_ZEROS}
            node = self._derived(source, "zero", "fully_connected", [row], keys)
            weights = {"weight": torch.zeros(1, source.output_specs[0].size)}
            self._zero = self.keep(node.replace(trainable=False), weights)[0]
            self._current = current
        return self._zero

    def _derived(
        self, parent: Node, suffix: str, type: str, inputs: Sequence[Ref], keys: Mapping[str, Any]
    ) -> Node:
        name = f"{parent.name}/{suffix}"
        while name in self._names:
            name += "_"
        self._names.add(name)
        origin = replace(parent.origin, realizers=(*parent.origin.realizers, "export"))
        return Node(name, type, keys, tuple(inputs), origin=origin, clip_norm=parent.clip_norm)
