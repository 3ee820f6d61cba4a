"""Moves a block's layers from their own names to those under the block's."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from trainer.api import Context, Graph, Node, Ref, WeightSource, normal_name
from trainer_realizers.block_keys import BlockKeys
from trainer_realizers.layout import LAYOUT, Layout


@dataclass(frozen=True)
class Scope:
    node: Node
    layout: Layout
    context: Context

    @property
    def block(self) -> BlockKeys:
        return self.layout.block

    @property
    def _blocks(self) -> tuple[tuple[str, Graph], ...]:
        assert self.node.body is not None
        return ((self.node.weight_key, self.node.body), *self.layout.enclosing)

    def insert(self, body: Graph, given: Mapping[Ref, Ref], suffix: str = "") -> Graph:
        """`given` has what the free names stand for. Copies with any `suffix` share weights."""

        def follow(ref: Ref) -> Ref:
            owner = None if ref in given else body.owner(ref.node)
            if owner is None:
                return given.get(ref, ref)
            inner = ref.node.removeprefix(owner)
            return Ref(f"{self.node.name}/{owner}{suffix}{inner}", ref.output)

        nodes = (
            self._adopt(node, suffix).replace(inputs=tuple(map(follow, node.inputs)))
            for node in body
        )
        return Graph(tuple(nodes), outputs=tuple(map(follow, body.outputs)))

    def _adopt(self, inner: Node, suffix: str) -> Node:
        outer = self.node
        local_key = normal_name(inner.properties.get("shared_from", inner.name))
        outer_key = self._outer_key(local_key) if "shared_from" in inner.properties else None
        name, key = f"{outer.name}/{inner.name}{suffix}", f"{outer.weight_key}/{local_key}"
        section = f"{outer.origin.section}/{inner.origin.section}"
        properties = dict(inner.without("shared_from").properties)
        if LAYOUT in properties:
            properties[LAYOUT] = replace(properties[LAYOUT], enclosing=self._blocks)
        return inner.within(outer).replace(
            properties=properties,
            name=name,
            origin=replace(inner.origin, section=section, included_by=outer.origin),
            shared_key=outer_key or ("" if key == name else key),
            weight_source=None if outer_key else self._source(inner, local_key),
        )

    def _outer_key(self, name: str) -> str | None:
        """The weight key of a section outside the block, looked for from the inside out."""
        for depth, (key, layers) in enumerate(self._blocks):
            if layers.owner(name):
                return f"{key}/{name}" if depth else None
        is_section = self.context.find(name) or self.context.find(name.partition("/")[0])
        return name if is_section else None

    def _source(self, inner: Node, key: str) -> WeightSource | None:
        if inherited := self.node.weight_source:
            return inherited._replace(key=f"{inherited.key}/{key}")
        if path := self.block.weights:
            return WeightSource(path, key, self.block.source)
        return inner.weight_source and inner.weight_source._replace(key=key)
