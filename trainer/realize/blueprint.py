"""Everything that is known about a model before torch or any data is loaded."""

import math
from collections.abc import Collection, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from trainer.config.component import Component
from trainer.config.overrides import apply_overrides
from trainer.config.params import substitute_params
from trainer.config.sections import Config
from trainer.diagnostics import Diagnostics
from trainer.errors import ConfigError, Problem
from trainer.graph.graph import Graph, Node
from trainer.lazy import lazy_module
from trainer.origin import Origin
from trainer.plugin.data import Port
from trainer.plugin.realizers import Stage
from trainer.plugin.registry import Registry
from trainer.realize import ports, reading, rewrites
from trainer.realize.passes import stages
from trainer.realize.passes.checking import check_shared_weights
from trainer.realize.passes.order import outsiders_shape_order, plan_passes
from trainer.realize.passes.workspace import Change, Workspace
from trainer.realize.settings import Settings, read_settings
from trainer.realize.terms import Term, check_placement, check_terms, find_terms

if TYPE_CHECKING:
    import psutil
else:
    psutil = lazy_module("psutil")

_FITS_ANYWHERE = 2**28  # Bytes of weights below which the machine need not be asked.


@dataclass(frozen=True)
class Blueprint:
    """A config that has been checked and realized."""

    #: With overrides applied and params filled in.
    config: Config
    #: The components that it was made with.
    registry: Registry
    #: Every section that is not a layer, validated.
    settings: Settings
    #: The graph as it was `read`, and after the `assemble` and `expand` stages.
    stages: Mapping[str, Graph]
    #: What each realizer removed and added, in order.
    changes: Sequence[Change]
    #: Included files and the like, which a run folder stores.
    kept: Mapping[str, str]
    #: Those that the config needs. A run folder lists their plugins.
    used_components: frozenset[type[Component]]
    #: What is doubtful in the config.
    warnings: Sequence[Problem]
    #: What is correct in it, but surprising.
    notes: Sequence[Problem]
    #: In a variant, the model's own names: of the inputs by node, and of the graph's outputs.
    port_names: tuple[Mapping[str, str], Sequence[str]] | None = None
    #: Whether stand-ins hold the place of layers that the training set has yet to shape.
    awaits_data: bool = False
    #: With overrides applied, but with its `[params]` and its `[search]`.
    written: Config | None = None

    @property
    def graph(self) -> Graph:
        """Plain, and with shapes."""
        return self.stages["expand"]

    @cached_property
    def inputs(self) -> tuple[Port, ...]:
        """In file order."""
        names, nodes = self._names[0], filter(ports.is_model_input, self.graph)
        return tuple(ports.input_port(names.get(n.name, n.name), n, self._is_nhwc) for n in nodes)

    @cached_property
    def outputs(self) -> tuple[Port, ...]:
        """What `predict` gives."""
        return tuple(port for port in self._ends if ports.predicts(self.graph[port.ref.node]))

    @cached_property
    def terms(self) -> tuple[Term, ...]:
        """What training minimizes."""
        return find_terms(self.graph, self._ends, channels_last=self._is_nhwc)

    @cached_property
    def labels(self) -> tuple[Port, ...]:
        """What the data has to give, for each loss that needs a label."""
        return tuple(term.label for term in self.terms if term.label)

    @cached_property
    def weight_shapes(self) -> Mapping[str, tuple[int, ...]]:
        """Every stored tensor, once."""
        return {
            f"{node.weight_key}.{name}": shape
            for node in self.graph.walk()
            for name, shape in node.weight_shapes.items()
        }

    @property
    def weight_count(self) -> int:
        """The number of values in `weight_shapes`."""
        return sum(map(math.prod, self.weight_shapes.values()))

    @cached_property
    def rewrites_off(self) -> frozenset[str]:
        """The names of the speed-ups that are switched off."""
        return rewrites.switched_off(self.settings.model.disable_rewrites, self.registry)

    @cached_property
    def for_prediction(self) -> "Blueprint":
        """Without the layers and the inputs that only a loss needs."""
        part = ports.predicting_part(self.graph)
        names = self._names[0], [port.name for port in self.outputs]
        return self if part is self.graph else replace(self.with_graph(part), port_names=names)

    @cached_property
    def in_fast_layout(self) -> "Blueprint":
        """The same nodes, in the memory layouts that the train stage finds faster for them."""
        fast = {node.name: node for node in self.specialize("train").graph if node.channels_last}
        nodes = (
            node.replace(channels_last=True) if _computes_alike(node, fast.get(node.name)) else node
            for node in self.graph
        )
        return self.with_graph(self.graph.with_nodes(nodes))

    def fitted_to(self, fitted: Mapping[str, Any] | None) -> "Blueprint":
        """If it awaits data, the model for what its training set has learnt."""
        if not (self.awaits_data and fitted):
            return self
        return make_blueprint(self.config, self.registry, Diagnostics(), None, self.kept, fitted)

    def with_overrides(self, overrides: Mapping[str, Any]) -> "Blueprint":
        """As if its file had these values by `"section.key"`, and no `[search]`."""
        config, diagnostics = (self.written or self.config).without("search"), Diagnostics()
        config = apply_overrides(config, overrides, diagnostics, config.location.folder)
        return make_blueprint(config, self.registry, diagnostics, None, self.kept)

    def with_graph(self, graph: Graph) -> "Blueprint":
        """A variant. Its ports keep their names, even where their nodes were optimized away."""
        return replace(self, stages={**self.stages, "expand": graph}, port_names=self._names)

    def array_name(self, output: Port) -> str:
        """An output's name in files where inputs and outputs share one set of names."""
        clashes = any(port.name == output.name for port in self.inputs)
        return f"{output.name}/output" if clashes else output.name

    def without_rewrites(self, *names: str) -> "Blueprint":
        """A copy that does without these speed-ups too."""
        already = self.settings.model.disable_rewrites
        return self.with_model_settings(disable_rewrites=(*already, *names))

    def with_model_settings(self, **changes: Any) -> "Blueprint":
        """A copy with other `[model]` values, which are not validated."""
        model = self.settings.model.model_copy(update=changes)
        return replace(self, settings=replace(self.settings, model=model))

    def specialize(
        self, stage: Stage, weights: MutableMapping[str, Any] | None = None
    ) -> "Blueprint":
        """This model after the `train` or `export` stage, which may replace `weights` too."""
        realizers = {
            kind: realizer
            for kind, realizer in self.settings.graph_realizers.items()
            if not (kind.stage == "train" and kind.name in self.rewrites_off)
        }
        in_use = [*self.used_components, *(kind for kind in realizers if kind.stage == stage)]
        workspace = Workspace(
            self.registry,
            Diagnostics(),
            plan_passes(self.registry, in_use if outsiders_shape_order(self.registry) else None),
            realizers,
            self.config.section("model").origin,
            dict(self.kept),
            {} if weights is None else weights,
        )
        graph = stages.specialize(self.graph, stage, workspace)
        workspace.diagnostics.raise_errors()
        return replace(self.with_graph(graph), changes=[*self.changes, *workspace.changes])

    @cached_property
    def _names(self) -> tuple[Mapping[str, str], Sequence[str]]:
        if self.port_names:
            return self.port_names
        inputs = list(filter(ports.is_model_input, self.graph))
        by_node = dict(zip((node.name for node in inputs), ports.names_of(inputs), strict=True))
        return by_node, ports.names_of([self.graph[ref.node] for ref in self.graph.outputs])

    @cached_property
    def _ends(self) -> list[Port]:
        ends = zip(self._names[1], self.graph.outputs, strict=True)
        return [ports.end_port(name, ref, self.graph, self._is_nhwc) for name, ref in ends]

    @property
    def _is_nhwc(self) -> bool:
        return self.settings.model.tensor_format == "NHWC"


def make_blueprint(
    config: Config,
    registry: Registry,
    diagnostics: Diagnostics,
    overrides: Mapping[str, Any] | None = None,
    kept: Mapping[str, str] | None = None,
    fitted: Mapping[str, Any] | None = None,
) -> Blueprint:
    """Check and realize a config. Raises one `ConfigError` with every mistake in it."""
    written = apply_overrides(config, overrides or {}, diagnostics)
    config = substitute_params(written.without("search"), diagnostics)
    config = reading.rewrite_sections(config, registry, diagnostics)
    kept = dict(kept or {})
    passes = plan_passes(registry, _components_in_use(config, registry, kept, fitted))
    workspace = Workspace(registry, diagnostics, passes, kept=kept, fitted=fitted)
    settings, graphs = _realize(config, workspace)
    graph = graphs["expand"]
    check_placement(graph, diagnostics)
    _check_memory(check_shared_weights(list(graph.walk()), workspace), diagnostics)
    if not diagnostics.failed and not any(map(ports.is_model_input, graph)):
        message = "the model has no input. Start with a section that has an input_shape."
        diagnostics.error(message, Origin("", config.location))
    diagnostics.raise_errors()

    used = frozenset(workspace.used)
    blueprint = Blueprint(
        *(config, registry, settings, graphs, workspace.changes, workspace.kept, used, (), ()),
        awaits_data=workspace.needs_fitted and not fitted,
        written=written,
    )
    _check_training(blueprint, diagnostics)
    for extension in settings.extensions:
        with workspace.running(type(extension), workspace.model_section):
            extension.check(blueprint, diagnostics)
    diagnostics.raise_errors()
    return replace(blueprint, warnings=diagnostics.warnings, notes=diagnostics.notes)


def _computes_alike(node: Node, other: Node | None) -> bool:
    return other is not None and (node.layer, node.input_specs) == (other.layer, other.input_specs)


def _realize(config: Config, workspace: Workspace) -> tuple[Settings, dict[str, Graph]]:
    settings = read_settings(config, workspace)
    workspace.graph_realizers = settings.graph_realizers
    workspace.column_types = settings.column_types
    workspace.train_set = settings.data_sets.get("train_set")
    workspace.model_section = config.section("model").origin
    graphs = {"read": reading.graph_of(config.layers.values(), workspace.diagnostics)}
    graphs["assemble"] = stages.assemble(graphs["read"], workspace)
    graphs["expand"] = stages.expand(graphs["assemble"], workspace)
    return settings, graphs


def _components_in_use(
    config: Config, registry: Registry, kept: dict[str, str], fitted: Mapping[str, Any] | None
) -> Collection[type[Component]] | None:
    """Found by a trial, if an outsider's realizer could move others by merely being installed."""
    if not outsiders_shape_order(registry):
        return None
    try:
        passes = plan_passes(registry)
    except ConfigError:  # It is reported later, if it is among the plugins in use.
        passes = plan_passes(registry, heed_outsiders=False)
    trial = Workspace(registry, Diagnostics(), passes, kept=kept, fitted=fitted)
    try:
        _realize(config, trial)
    except ConfigError:
        return None
    return trial.used


def _check_training(blueprint: Blueprint, diagnostics: Diagnostics) -> None:
    settings, origin = blueprint.settings, blueprint.config.section("model").origin
    check_terms(blueprint.graph, blueprint.terms, diagnostics)
    optimizer, terms = settings.optimizer, blueprint.terms
    if settings.model.precision == "fp16" and optimizer and optimizer.runs_own_update:
        message = f'fp16 scales gradients, which the optimizer "{optimizer.name}" would see.'
        diagnostics.error(f"{message} Use bf16.", origin, "precision")
    if settings.model.metrics and terms and not any(term.predicts_label for term in terms):
        message = "metrics compare an output with its label from the data, and none has such a one."
        diagnostics.error(message, origin, "metrics")


def _check_memory(users: Mapping[str, Node], diagnostics: Diagnostics) -> None:
    sizes = {
        name: 4 * math.prod(node.weight_shapes[name[len(node.weight_key) + 1 :]])
        for name, node in users.items()
    }
    needed = sum(sizes.values())
    if needed > _FITS_ANYWHERE and needed > (memory := psutil.virtual_memory().total):
        largest = max(sizes, key=sizes.__getitem__)
        diagnostics.error(
            f"the weights need {needed // 10**6:,} MB of memory, and this machine has "
            f"{memory // 10**6:,} MB. The largest is {largest}.",
            users[largest].origin,
        )
