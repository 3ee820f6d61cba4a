"""Nodes and graphs of them. Each is part of the other, since a node may hold a body."""

from __future__ import annotations

import builtins
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from types import MappingProxyType
from typing import Any, TypeVar

from trainer.graph.layers import Layer
from trainer.graph.node import Ref, Resolution, WeightSource
from trainer.graph.reparametrization import Reparametrization
from trainer.graph.specs import Specs, TensorSpec
from trainer.origin import Origin

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Node:
    """One layer with its wiring, or a section that is yet to be realized. It cannot be changed."""

    #: Unique in its graph. What a realizer adds is named `SECTION/suffix`.
    name: str
    #: The name of a layer, or of a realizer's macro.
    type: str
    #: The section's keys that no realizer has consumed yet, as they were written.
    properties: Mapping[str, Any] = field(default_factory=dict)
    #: The outputs that it reads.
    inputs: tuple[Ref, ...] = ()
    #: What a `Container` runs.
    body: Graph | None = None
    #: The section that it came from, for messages.
    origin: Origin = field(default_factory=Origin, compare=False, repr=False)
    #: Nodes with one key have one set of weights. Empty means the node's own name.
    shared_key: str = ""
    #: Whether its weights are updated.
    trainable: bool = True
    #: A frozen node also runs in inference mode during training.
    frozen: bool = False
    #: Scales its gradients down if the joint norm of all clipped ones is larger.
    clip_norm: float | None = None
    #: Trained weights that it starts from.
    weight_source: WeightSource | None = None
    #: What checking found out. Read it through `layer` and the specs.
    resolution: Resolution | None = field(default=None, compare=False, repr=False)
    #: On a CPU, the layer is given its images and their gradients with the channels innermost.
    channels_last: bool = False
    #: Its weights learn at this share of the rate.
    rate_scale: float = 1
    #: It is frozen before this epoch. Epochs count from 1.
    first_epoch: int = 1
    #: Its batch norms run as in inference, though their weights train.
    frozen_statistics: bool = False
    #: Applied in this order.
    reparametrizations: tuple[Reparametrization, ...] = ()
    #: The factor for its terms of the loss.
    loss_weight: float = 1
    #: For a loss, the input node whose padded steps do not count.
    padded_as: str = ""

    def __post_init__(self) -> None:
        if not isinstance(self.properties, MappingProxyType):
            object.__setattr__(self, "properties", MappingProxyType(dict(self.properties)))
        object.__setattr__(self, "inputs", tuple(map(_as_ref, self.inputs)))

    @property
    def ref(self) -> Ref:
        """The node's first output."""
        return Ref(self.name)

    @property
    def weight_key(self) -> str:
        """What its weights' names start with."""
        return self.shared_key or self.name

    @property
    def layer(self) -> Layer:
        """Its validated keys, once it is checked."""
        return self._resolved().layer

    @property
    def input_specs(self) -> Specs:
        """The spec of each input, once it is checked."""
        return self._resolved().input_specs

    @property
    def output_specs(self) -> Specs:
        """The spec of each output, once it is checked."""
        return self._resolved().output_specs

    @property
    def weight_shapes(self) -> Mapping[str, tuple[int, ...]]:
        """The shapes of its stored tensors, by their names within the layer."""
        return self._resolved().weight_shapes

    @property
    def added_weights(self) -> tuple[str, ...]:
        """Those of `weight_shapes` that belong to its reparametrizations."""
        return self._resolved().added_weights

    def replace(self, **changes: Any) -> Node:
        """A copy with other attributes. New properties mean that it is checked again."""
        if changes.keys() & {"type", "properties", "body", "reparametrizations"}:
            changes = {"resolution": None, "channels_last": False, **changes}
        return replace(self, **changes)

    def trait(self, kind: builtins.type[T]) -> T | None:
        """What the layer declares of that kind, if anything."""
        traits = self.layer.declared_traits(self.input_specs)
        return next((trait for trait in traits if isinstance(trait, kind)), None)

    def within(self, outer: Node) -> Node:
        """This node, trained as part of the section `outer`."""
        return self.replace(
            trainable=outer.trainable and self.trainable,
            frozen=outer.frozen or self.frozen,
            clip_norm=outer.clip_norm,
            rate_scale=outer.rate_scale * self.rate_scale,
            first_epoch=max(outer.first_epoch, self.first_epoch),
            frozen_statistics=outer.frozen_statistics or self.frozen_statistics,
            reparametrizations=(*self.reparametrizations, *outer.reparametrizations),
            loss_weight=outer.loss_weight * self.loss_weight,
        )

    def with_properties(self, **properties: Any) -> Node:
        """A copy with these keys added or replaced."""
        return self.replace(properties={**self.properties, **properties})

    def without(self, *keys: str) -> Node:
        """A copy without these keys."""
        return self.replace(properties={k: v for k, v in self.properties.items() if k not in keys})

    def derive(self, suffix: str, type: str, inputs: Iterable[Node | Ref], /, **keys: Any) -> Node:
        """A new node `NAME/suffix` that belongs to the same section, and trains as it does."""
        source = self.weight_source
        return replace(
            self,
            name=f"{self.name}/{suffix}",
            type=type,
            properties=keys,
            inputs=tuple(map(_as_ref, inputs)),
            body=None,
            shared_key=self.shared_key and f"{self.shared_key}/{suffix}",
            weight_source=source and source._replace(key=f"{source.key}/{suffix}"),
            resolution=None,
            channels_last=False,
        )

    def then(self, type: str, /, **keys: Any) -> Node:
        """A new node `NAME/type` that reads this one."""
        return self.derive(type, type, [self], **keys)

    def _resolved(self) -> Resolution:
        if self.resolution is None:
            raise AttributeError(f'"{self.name}" has no layer or shapes until it is checked')
        return self.resolution


def _as_ref(item: object) -> Ref:
    if not isinstance(item, Ref | Node):
        raise TypeError(f"an input must be a Ref or a Node, not {item!r}")
    return item if isinstance(item, Ref) else item.ref


@dataclass(frozen=True)
class Graph:
    """Nodes in file order, which read each other by name. It cannot be changed."""

    #: In file order.
    nodes: tuple[Node, ...]
    #: In a body, the names under which its nodes read the inputs of the node that holds it.
    inputs: tuple[str, ...] = ()
    #: What the model, or the body, gives.
    outputs: tuple[Ref, ...] = ()

    def __iter__(self) -> Iterator[Node]:
        return iter(self.nodes)

    def __len__(self) -> int:
        return len(self.nodes)

    def __contains__(self, name: object) -> bool:
        return name in self._by_name

    def __getitem__(self, name: str) -> Node:
        return self._by_name[name]

    def spec(self, ref: Ref) -> TensorSpec:
        """The spec of a checked node's output."""
        return self[ref.node].output_specs[ref.output]

    def readers(self, name: str) -> Sequence[Node]:
        """The nodes that read any output of `name`, each once, in file order."""
        return self._readers.get(name, ())

    def ends(self) -> list[Node]:
        """The nodes that no other reads."""
        read = {self.owner(name) for name in self._readers}
        return [node for node in self if node.name not in read]

    def walk(self) -> Iterator[Node]:
        """Every node, each followed by those of its body."""
        for node in self:
            yield node
            if node.body is not None:
                yield from node.body.walk()

    def owner(self, name: str) -> str | None:
        """The node that `name` means or, for `stage/conv`, that it reaches into."""
        if name in self or name in self._input_names:
            return name if name in self else None
        while name and name not in self:
            name = name.rpartition("/")[0]
        # A checked node will not be replaced, so there is nothing in it to reach.
        return name if name and self[name].resolution is None else None

    def in_order(self) -> list[Node]:
        """The nodes, each after those it reads, and otherwise in file order."""
        return [self[name] for name in self._search[0]]

    def cycles(self) -> list[list[str]]:
        """The names along each cycle, for the first few."""
        return self._search[1]

    def needed_for(self, outputs: Iterable[Ref], given: Collection[Ref] = ()) -> Graph:
        """The part that computes `outputs`, when the values of `given` are known."""
        outputs = tuple(outputs)
        needed: set[str] = set()
        pending = list(outputs)
        while pending:
            ref = pending.pop()
            name = self.owner(ref.node)
            if name and name not in needed and ref not in given:
                needed.add(name)
                pending.extend(self[name].inputs)
        return Graph(tuple(node for node in self if node.name in needed), self.inputs, outputs)

    def with_nodes(self, nodes: Iterable[Node]) -> Graph:
        """A copy with other nodes, and the same inputs and outputs."""
        return replace(self, nodes=tuple(nodes))

    def map(self, change: Callable[[Node], Node]) -> Graph:
        """The graph with `change` applied to every node, inside bodies too."""
        return self.with_nodes(
            change(node if node.body is None else node.replace(body=node.body.map(change)))
            for node in self
        )

    def annotated(self, change: Callable[[Node], Node]) -> Graph:
        """Like `map`, for a change that alters no shape: nodes with bodies stay checked."""
        return self.with_nodes(
            change(
                n.replace(body=n.body.annotated(change), resolution=n.resolution) if n.body else n
            )
            for n in self
        )

    def substitute(self, replacements: Mapping[str, Sequence[Node]]) -> Graph:
        """Put other nodes in the place of the named ones, and rewire their readers.

        Readers move to the last node of a replacement or, if that is empty, to the old node's
        first input.
        """

        def follow(ref: Ref) -> Ref:
            while ref.node in replacements and not replacements[ref.node]:
                ref = self[ref.node].inputs[0]
            if ref.node in replacements:
                return Ref(replacements[ref.node][-1].name, ref.output)
            return ref

        nodes: list[Node] = []
        for old in self:
            group = replacements.get(old.name, [old])
            own = {node.name for node in group}
            for node in group:
                inputs = tuple(ref if ref.node in own else follow(ref) for ref in node.inputs)
                nodes.append(node if inputs == node.inputs else node.replace(inputs=inputs))
        return Graph(tuple(nodes), self.inputs, tuple(map(follow, self.outputs)))

    @cached_property
    def _by_name(self) -> dict[str, Node]:
        return {node.name: node for node in self}

    @cached_property
    def _input_names(self) -> frozenset[str]:
        return frozenset(self.inputs)

    @cached_property
    def _readers(self) -> dict[str, list[Node]]:
        readers: dict[str, list[Node]] = {}
        for node in self:
            for name in dict.fromkeys(ref.node for ref in node.inputs):
                readers.setdefault(name, []).append(node)
        return readers

    @cached_property
    def _search(self) -> tuple[list[str], list[list[str]]]:
        """A depth-first search with its own stack, since a chain may be 100,000 nodes long."""
        finished: dict[str, None] = {}
        cycles: list[list[str]] = []
        path: dict[str, Iterator[Ref]] = {}
        for start in self:
            if start.name not in finished:
                path[start.name] = iter(start.inputs)
            while path:
                name, unvisited = path.popitem()
                ref = next(unvisited, None)
                if ref is None:
                    finished[name] = None
                    continue
                path[name] = unvisited
                source = self.owner(ref.node)
                if source in path:
                    if len(cycles) < _MOST_CYCLES:
                        names = list(path)
                        cycles.append(names[names.index(source) :])
                elif source and source not in finished:
                    path[source] = iter(self[source].inputs)
        return list(finished), cycles


# Listing a cycle takes time in proportion to its length, and nobody reads more than a few.
_MOST_CYCLES = 10
