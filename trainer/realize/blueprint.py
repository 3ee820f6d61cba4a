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
from trainer.graph.layers import Loss
from trainer.lazy import lazy_module
from trainer.origin import Origin
from trainer.plugin.data import Port
from trainer.plugin.realizers import Stage
from trainer.plugin.registry import Registry
from trainer.realize import ports, reading, rewrites, stages
from trainer.realize.checking import check_shared_weights
from trainer.realize.order import outsiders_shape_order, plan_passes
from trainer.realize.settings import Settings, read_settings
from trainer.realize.workspace import Change, Workspace

if TYPE_CHECKING:
    import psutil
else:
    psutil = lazy_module("psutil")

_FITS_ANYWHERE = 2**28  # Bytes of weights below which the machine need not be asked.


@dataclass(frozen=True)
class Blueprint:
    #: With overrides applied and params filled in.
    config: Config
    registry: Registry
    settings: Settings
    #: The graph as it was `read`, and after the `assemble` and `expand` stages.
    stages: Mapping[str, Graph]
    changes: Sequence[Change]
    #: Included files and the like, which a run folder stores.
    kept: Mapping[str, str]
    used_components: frozenset[type[Component]]
    warnings: Sequence[Problem]
    notes: Sequence[Problem]

    @property
    def graph(self) -> Graph:
        return self.stages["expand"]

    @cached_property
    def inputs(self) -> tuple[Port, ...]:
        return ports.input_ports(self.graph, channels_last=self._channels_last)

    @cached_property
    def outputs(self) -> tuple[Port, ...]:
        return ports.output_ports(self.graph, channels_last=self._channels_last)

    @cached_property
    def labels(self) -> tuple[Port, ...]:
        """What the data has to give, for each loss that needs a label."""
        return tuple(port for port in self.outputs if port.task)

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
        return sum(map(math.prod, self.weight_shapes.values()))

    @cached_property
    def rewrites_off(self) -> frozenset[str]:
        return rewrites.switched_off(self.settings.model.disable_rewrites, self.registry)

    @cached_property
    def for_inference(self) -> "Blueprint":
        """The same nodes, in the memory layouts that the train stage finds faster for them."""
        fast = {node.name: node for node in self.specialize("train").graph if node.channels_last}
        nodes = (
            node.replace(channels_last=True) if _computes_alike(node, fast.get(node.name)) else node
            for node in self.graph
        )
        return replace(self, stages={**self.stages, "expand": self.graph.with_nodes(nodes)})

    def array_name(self, output: Port) -> str:
        """An output's name in files where inputs and outputs share one set of names."""
        clashes = any(port.name == output.name for port in self.inputs)
        return f"{output.name}/output" if clashes else output.name

    def without_rewrites(self, *names: str) -> "Blueprint":
        already = self.settings.model.disable_rewrites
        return self.with_model_settings(disable_rewrites=(*already, *names))

    def with_model_settings(self, **changes: Any) -> "Blueprint":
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
        variant = replace(
            self,
            stages={**self.stages, "expand": graph},
            changes=[*self.changes, *workspace.changes],
        )
        # An output keeps its name and task even when its last node is optimized away.
        refs = zip(self.outputs, graph.outputs, strict=True)
        variant.__dict__["outputs"] = tuple(replace(port, ref=ref) for port, ref in refs)
        return variant

    @property
    def _channels_last(self) -> bool:
        return self.settings.model.tensor_format == "NHWC"


def make_blueprint(
    config: Config,
    registry: Registry,
    diagnostics: Diagnostics,
    overrides: Mapping[str, Any] | None = None,
    kept: Mapping[str, str] | None = None,
) -> Blueprint:
    """Check and realize a config. Raises one `ConfigError` with every mistake in it."""
    config = apply_overrides(config, overrides or {}, diagnostics)
    config = reading.rewrite_sections(substitute_params(config, diagnostics), registry, diagnostics)
    kept = dict(kept or {})
    passes = plan_passes(registry, _components_in_use(config, registry, kept))
    workspace = Workspace(registry, diagnostics, passes, kept=kept)
    settings, graphs = _realize(config, workspace)
    graph = graphs["expand"]
    _check_losses(graph, diagnostics)
    _check_memory(check_shared_weights(list(graph.walk()), workspace), diagnostics)
    if not diagnostics.failed and not any(map(ports.is_model_input, graph)):
        message = "the model has no input. Start with a section that has an input_shape."
        diagnostics.error(message, Origin("", config.location))
    diagnostics.raise_errors()

    used = frozenset(workspace.used)
    blueprint = Blueprint(
        config, registry, settings, graphs, workspace.changes, workspace.kept, used, (), ()
    )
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
    workspace.model_section = config.section("model").origin
    graphs = {"read": reading.graph_of(config.layers.values(), workspace.diagnostics)}
    graphs["assemble"] = stages.assemble(graphs["read"], workspace)
    graphs["expand"] = stages.expand(graphs["assemble"], workspace)
    return settings, graphs


def _components_in_use(
    config: Config, registry: Registry, kept: dict[str, str]
) -> Collection[type[Component]] | None:
    """Found by a trial, if an outsider's realizer could move others by merely being installed."""
    if not outsiders_shape_order(registry):
        return None
    try:
        passes = plan_passes(registry)
    except ConfigError:  # It is reported later, if it is among the plugins in use.
        passes = plan_passes(registry, heed_outsiders=False)
    trial = Workspace(registry, Diagnostics(), passes, kept=kept)
    try:
        _realize(config, trial)
    except ConfigError:
        return None
    return trial.used


def _check_losses(graph: Graph, diagnostics: Diagnostics) -> None:
    for node in graph.walk():
        if node.resolution and isinstance(node.layer, Loss):
            if node.name not in graph:
                diagnostics.error("a loss cannot be distributed or stand in a loop.", node.origin)
            for reader in graph.readers(node.name):
                message = f'a loss must be an end, but "{reader.name}" reads it.'
                diagnostics.error(message, node.origin)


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
