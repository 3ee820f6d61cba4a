"""The state that all passes over one model share."""

import posixpath
import re
from collections.abc import Iterator, Mapping, MutableMapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from trainer.config.component import Component
from trainer.config.sections import Config
from trainer.diagnostics import Diagnostics
from trainer.graph.graph import Graph, Node
from trainer.limits import MAX_NODES
from trainer.origin import Origin
from trainer.plugin.columns import ColumnType
from trainer.plugin.data import DataSet
from trainer.plugin.realizers import GraphRealizer, Stage
from trainer.plugin.registry import Registry
from trainer.realize.passes.order import Pass

C = TypeVar("C", bound=Component)


@dataclass(frozen=True)
class Change:
    """What one realizer did in one place."""

    realizer: str
    removed: Sequence[Node]
    added: Sequence[Node]


@dataclass
class Workspace:
    registry: Registry
    diagnostics: Diagnostics
    passes: Mapping[Stage, Sequence[Pass]]
    #: The whole-graph realizers that this config switches on.
    graph_realizers: Mapping[type[GraphRealizer], GraphRealizer] = field(default_factory=dict)
    model_section: Origin = field(default_factory=Origin)
    #: Included files and the like, by name. A run folder stores them.
    kept: dict[str, str] = field(default_factory=dict)
    weights: MutableMapping[str, Any] = field(default_factory=dict)
    #: What the training set has learnt, and whether a realizer has asked for it.
    fitted: Mapping[str, Any] | None = None
    needs_fitted: bool = False
    column_types: Sequence[ColumnType] = ()
    train_set: DataSet | None = None
    used: set[type[Component]] = field(default_factory=set)
    changes: list[Change] = field(default_factory=list)
    #: Nodes whose mistake has been reported. Nothing more is said about them.
    faulty: set[str] = field(default_factory=set)
    miswired: bool = False
    node_count: int = 0
    include_count: int = 0
    parsed: dict[str, Config] = field(default_factory=dict)
    included: dict[tuple[str, str], Graph] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._stored = {_portable(name): name for name in self.kept}

    def stored_name(self, path: Path) -> str:
        """What a run folder calls an included file. It may come from another operating system."""
        name = str(path)
        return name if name in self.kept else self._stored.get(_portable(name), name)

    def reserve(self, nodes: int, origin: Origin) -> None:
        if self.node_count + nodes > MAX_NODES:
            message = f"the model would have more than the limit of {MAX_NODES:,} nodes."
            raise self.diagnostics.abort(message, origin)

    def count(self, nodes: int, origin: Origin) -> None:
        self.reserve(nodes, origin)
        self.node_count += nodes

    @contextmanager
    def running(self, component: type[Component], origin: Origin) -> Iterator[None]:
        """Call into a plugin. What it raises is recorded against the user's section."""
        self.used.add(component)
        with self.diagnostics.catching(origin, self.registry.plugin_of(component).name):
            yield

    def parse(self, component: type[C], values: Mapping[str, Any], origin: Origin) -> C | None:
        with self.running(component, origin):
            return component.parse(values, origin)
        return None


def _portable(path: str) -> str:
    """Without Windows' drive, or the folder that POSIX puts before it as before a relative path."""
    return posixpath.normpath(re.sub(r"^(.*/)?[A-Za-z]:(?=/)", "", path.replace("\\", "/")))
