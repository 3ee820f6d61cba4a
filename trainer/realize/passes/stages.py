"""Runs a stage's realizers in order, and answers what they ask of their context."""

import os
from collections import ChainMap
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

from trainer.config.keys import resolve_path
from trainer.config.params import substitute_params
from trainer.config.sections import Config
from trainer.diagnostics import Diagnostics
from trainer.errors import ConfigError
from trainer.graph.graph import Graph, Node
from trainer.graph.layers import Layer
from trainer.graph.node import WeightSource
from trainer.graph.specs import Specs
from trainer.limits import MAX_INCLUDE_DEPTH, MAX_INCLUDES
from trainer.origin import Location, Origin
from trainer.plugin.columns import ColumnType
from trainer.plugin.data import DataSet
from trainer.plugin.formats import WeightFormat
from trainer.plugin.realizers import GraphRealizer, Realizer, Stage
from trainer.realize import reading
from trainer.realize.passes import checking
from trainer.realize.passes.rewriting import (
    UnknownInputs,
    apply_realizer,
    mark_generated,
    next_realizer,
)
from trainer.realize.passes.sweep import Sweep
from trainer.realize.passes.workspace import Change, Workspace


def assemble(graph: Graph, workspace: Workspace) -> Graph:
    """Includes and wiring. Nodes are spliced in as they are, and references may dangle."""
    for step in workspace.passes["assemble"]:
        if isinstance(step, tuple):
            graph = graph.with_nodes(n for node in graph for n in _splice(node, step, workspace, 0))
        else:
            graph = _rewrite_whole(step, graph, workspace)
    return graph


def expand(graph: Graph, workspace: Workspace) -> Graph:
    """Everything else. The result is plain, has shapes, and has its ends as outputs."""
    swept = False
    for step in workspace.passes["expand"]:
        rewritten = graph if isinstance(step, tuple) else _rewrite_whole(step, graph, workspace)
        if isinstance(step, tuple) or (swept and rewritten is not graph):
            rewritten, swept = _sweep(rewritten, workspace), True
        graph = rewritten
    return graph


def specialize(graph: Graph, stage: Stage, workspace: Workspace) -> Graph:
    """The variant of an expanded graph for training or for export."""

    def rewrite(realizer: type[GraphRealizer], graph: Graph) -> Graph:
        nodes = [n.replace(body=rewrite(realizer, n.body)) if n.body else n for n in graph]
        checked = (
            n.replace(resolution=old.resolution) for n, old in zip(nodes, graph, strict=True)
        )
        return _rewrite_whole(realizer, graph.with_nodes(checked), workspace)

    for step in workspace.passes[stage]:
        changes = len(workspace.changes)
        rewritten = rewrite(cast("type[GraphRealizer]", step), graph)
        if len(workspace.changes) > changes:
            graph = _sweep(rewritten, workspace)
    return graph


def _splice(
    node: Node, realizers: Sequence[type[Realizer]], workspace: Workspace, depth: int
) -> list[Node]:
    try:
        work = next_realizer(node, realizers, workspace)
    except ConfigError:
        return [node]  # Two plugins clash. The expand stage says so.
    if work is None:
        return [node]
    if work[0].macro and (settled := checking.settle_unknown_keys(node, workspace)) is not node:
        return _splice(settled, realizers, workspace, depth)
    context = RealizerContext(workspace, node.origin)
    replacement = apply_realizer(*work, node, context, workspace, depth)
    if replacement is None:
        workspace.miswired = True
        return [Node(node.name, checking.UNREADABLE, inputs=node.inputs, origin=node.origin)]
    return [n for new in replacement for n in _splice(new, realizers, workspace, depth + 1)]


def _sweep(graph: Graph, workspace: Workspace) -> Graph:
    workspace.node_count = 0
    graph = _new_sweep(workspace).run(graph)
    if graph.outputs:
        return graph
    ends = graph.ends()[-1:] if workspace.miswired else graph.ends()
    return replace(graph, outputs=tuple(n.ref for n in ends if n.name not in workspace.faulty))


def _new_sweep(workspace: Workspace, declared: MutableMapping[str, Node] | None = None) -> Sweep:
    realizers = next(step for step in workspace.passes["expand"] if isinstance(step, tuple))
    return Sweep(
        workspace,
        realizers,
        lambda sweep, node: RealizerContext(workspace, node.origin, sweep, node),
        ChainMap({}, declared) if declared else None,
    )


def _rewrite_whole(realizer: type[GraphRealizer], graph: Graph, workspace: Workspace) -> Graph:
    component = workspace.graph_realizers.get(realizer)
    if component is None:
        return graph
    was_used = realizer in workspace.used
    with workspace.running(realizer, workspace.model_section):
        result = component.realize(graph, RealizerContext(workspace, workspace.model_section))
        if not isinstance(result, Graph):
            raise TypeError(f"realize must return a Graph, not {type(result).__name__}")
        removed = [n for n in graph if n.name not in result or result[n.name] != n]
        added = [n for n in result if n.name not in graph or graph[n.name] != n]
        if not (removed or added) and (graph.nodes, graph.outputs) == (
            result.nodes,
            result.outputs,
        ):
            if not was_used:
                workspace.used.discard(realizer)
            return graph
        workspace.changes.append(Change(realizer.name, removed, added))
        if realizer.stage == "assemble":
            return result
        return result.with_nodes(
            node
            if node.name in graph
            else mark_generated(node, _parent(node, graph), realizer.name)
            for node in result
        )
    return graph


def _parent(node: Node, graph: Graph) -> Node:
    """The node that a generated one is named after, or else reads."""
    names = (node.name.rpartition("/")[0], *(ref.node for ref in node.inputs))
    return next((graph[name] for name in names if name in graph), node)


@dataclass(frozen=True)
class RealizerContext:
    """The `Context` of one call of a realizer."""

    workspace: Workspace
    origin: Origin
    sweep: Sweep | None = None
    node: Node | None = None

    @property
    def input_specs(self) -> Specs:
        if self.sweep is None or self.node is None:
            raise TypeError("input_specs is for node realizers of the expand stage")
        values = self.sweep.input_values(self.node)
        if values is None:
            raise UnknownInputs
        return tuple(value.spec for value in values)

    @property
    def weights(self) -> MutableMapping[str, Any]:
        return self.workspace.weights

    @property
    def fitted(self) -> Mapping[str, Any] | None:
        self.workspace.needs_fitted = True
        return self.workspace.fitted

    @property
    def train_set(self) -> DataSet | None:
        return self.workspace.train_set

    def column_type(self, name: str) -> ColumnType:
        kind = self.workspace.registry.get(ColumnType, name)
        self.workspace.used.add(kind)
        return next((t for t in self.workspace.column_types if t.name == name), kind.parse({}))

    def warn(self, message: str, key: str | None = None) -> None:
        self.workspace.diagnostics.warn(message, self.origin, key)

    def note(self, message: str, key: str | None = None) -> None:
        self.workspace.diagnostics.note(message, self.origin, key)

    def layer_class(self, type: str) -> type[Layer] | None:
        registry = self.workspace.registry
        try:
            return registry.get(Layer, type) if registry.owner(Layer.kind, type) else None
        except ConfigError:  # Two plugins clash. The expand stage says so.
            return None

    def find(self, name: str) -> Node | None:
        return self.sweep.declared.get(name) if self.sweep else None

    def reserve(self, nodes: int) -> None:
        self.workspace.reserve(nodes, self.origin)

    def keep(self, name: str, fetch: Callable[[], str]) -> str:
        if name not in self.workspace.kept:
            self.workspace.kept[name] = fetch()
        return self.workspace.kept[name]

    def probe(self, body: Graph, inputs: Specs) -> Graph:
        scratch = replace(self.workspace, diagnostics=Diagnostics(), changes=[], faulty=set())
        sweep = _new_sweep(scratch, self.sweep.declared if self.sweep else None)
        graph = sweep.run(body, [checking.Value(spec, self.origin) for spec in inputs])
        self.workspace.node_count = scratch.node_count  # Nested probes must not run for ever.
        scratch.diagnostics.raise_errors()
        return graph

    def include(
        self, path: Path, params: Mapping[str, Any] | None = None, *, assembled: bool = False
    ) -> Graph:
        workspace, params = self.workspace, params or {}
        locations = {name: self.origin.locate(f"params.{name}") for name in params}
        # A param may be a relative path, and then its folder is part of what it says.
        cache_key = (str(path), repr([params, [place.folder for place in locations.values()]]))
        if assembled and cache_key in workspace.included:
            return workspace.included[cache_key]
        config = self._read(path, params, locations)
        workspace.count(len(config.layers), self.origin)
        graph = reading.graph_of(config.layers.values(), workspace.diagnostics)
        if not graph.nodes:
            raise ConfigError(f"{config.location.file} has no layers.")
        if reading.has_weights(path, workspace.registry):
            graph = graph.map(lambda n: n.replace(weight_source=WeightSource(path, n.name, path)))
        if assembled:
            graph = workspace.included[cache_key] = assemble(graph, workspace)
        return graph

    def _read(
        self, path: Path, params: Mapping[str, Any], locations: Mapping[str, Location]
    ) -> Config:
        workspace, diagnostics = self.workspace, self.workspace.diagnostics
        name = workspace.stored_name(path)
        path = path if name == str(path) else Path(str(path).replace("\\", "/"))
        self._refuse_endless_includes(path)
        if str(path) not in workspace.parsed:
            text = self.keep(name, lambda: self._layers_in(path))
            file = Location(_display_name(path), folder=path.parent)
            workspace.parsed[str(path)] = reading.parse_config(
                text, file, workspace.registry, diagnostics
            )
        config = workspace.parsed[str(path)]
        given = config.section("params").with_values(params, locations)
        config = config.with_settings(given).with_layers(
            *(
                replace(section, origin=replace(section.origin, included_by=self.origin))
                for section in config.layers.values()
            )
        )
        # Only the layers are used, so what is doubtful in the other sections doesn't matter.
        config = replace(substitute_params(config, diagnostics), settings={})
        return reading.rewrite_sections(config, workspace.registry, diagnostics)

    def _layers_in(self, path: Path) -> str:
        if reading.has_weights(path, registry := self.workspace.registry):
            return registry.for_file(WeightFormat, path)().layers(path, registry)
        return reading.read_text(path)

    def _refuse_endless_includes(self, path: Path) -> None:
        chain = [origin.location for origin in (self.origin, *self.origin.includers())]
        name, is_main_file = _display_name(path), resolve_path(chain[-1].file, Location("")) == path
        if is_main_file or any(place.file == name for place in chain):
            files = [*(str(place) for place in reversed(chain)), name]
            message = f"a file includes itself: {' -> '.join(files)}."
            raise self.workspace.diagnostics.abort(message, replace(self.origin, included_by=None))
        if len(chain) > MAX_INCLUDE_DEPTH:
            message = f"files are nested deeper than the limit of {MAX_INCLUDE_DEPTH}."
            raise self.workspace.diagnostics.abort(message, self.origin)
        self.workspace.include_count += 1
        if self.workspace.include_count > MAX_INCLUDES:
            message = f"files are included more than the limit of {MAX_INCLUDES:,} times."
            raise self.workspace.diagnostics.abort(message, self.origin)


def _display_name(path: Path) -> str:
    return os.path.relpath(path) if path.is_relative_to(Path.cwd()) else str(path)
