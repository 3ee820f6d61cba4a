"""One layer of a graph."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple

from trainer.errors import ConfigError
from trainer.graph.specs import Specs
from trainer.origin import Origin

if TYPE_CHECKING:
    from trainer.graph.graph import Graph
    from trainer.plugin.layers import Layer

NAME_PATTERN = r"[^\W_][\w./-]*"
_REF = re.compile(rf"({NAME_PATTERN})(?:\(([0-9]{{1,9}})\))?")


class Ref(NamedTuple):
    """One output of a node."""

    node: str
    output: int = 0

    @classmethod
    def parse(cls, text: str) -> Ref:
        match = _REF.fullmatch(text.replace(" ", "").lower())
        if match is None:
            raise ConfigError(f'"{text}" is not a layer\'s name, or a name with an output: x(1).')
        return cls(match[1], int(match[2] or 0))

    def __str__(self) -> str:
        return f"{self.node}({self.output})" if self.output else self.node


class WeightSource(NamedTuple):
    """Trained weights that a node starts from."""

    #: A run folder or a weight file.
    path: Path
    #: The node's weight key there.
    key: str
    #: The config that gives meaning to a weight file without names.
    config: Path


@dataclass(frozen=True, slots=True)
class Resolution:
    """What checking a node found out."""

    layer: Layer
    input_specs: Specs
    output_specs: Specs
    weight_shapes: Mapping[str, tuple[int, ...]]


@dataclass(frozen=True, slots=True)
class Node:
    name: str
    type: str
    #: The section's keys that no realizer has consumed yet, as they were written.
    properties: Mapping[str, Any] = field(default_factory=dict)
    inputs: tuple[Ref, ...] = ()
    body: Graph | None = None
    origin: Origin = field(default_factory=Origin, compare=False, repr=False)
    #: Nodes with one key have one set of weights. Empty means the node's own name.
    shared_key: str = ""
    trainable: bool = True
    #: A frozen node also runs in inference mode during training.
    frozen: bool = False
    clip_norm: float | None = None
    weight_source: WeightSource | None = None
    resolution: Resolution | None = field(default=None, compare=False, repr=False)
    #: On a CPU, the layer is given its images and their gradients with the channels innermost.
    channels_last: bool = False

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
        return self.shared_key or self.name

    @property
    def layer(self) -> Layer:
        return self._resolved().layer

    @property
    def input_specs(self) -> Specs:
        return self._resolved().input_specs

    @property
    def output_specs(self) -> Specs:
        return self._resolved().output_specs

    @property
    def weight_shapes(self) -> Mapping[str, tuple[int, ...]]:
        return self._resolved().weight_shapes

    def replace(self, **changes: Any) -> Node:
        """A copy with other attributes. New properties mean that it is checked again."""
        if changes.keys() & {"type", "properties", "body"}:
            changes = {"resolution": None, "channels_last": False, **changes}
        return replace(self, **changes)

    def with_properties(self, **properties: Any) -> Node:
        return self.replace(properties={**self.properties, **properties})

    def without(self, *keys: str) -> Node:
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
