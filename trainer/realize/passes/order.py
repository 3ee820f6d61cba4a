"""Sorts realizers by what they declare, so that the order of installation never matters."""

import heapq
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import get_args

from trainer.config.component import Component
from trainer.errors import ConfigError
from trainer.plugin.realizers import GraphRealizer, Realizer, Rewrite, Stage
from trainer.plugin.registry import Registry

STAGES: tuple[Stage, ...] = get_args(Stage)

#: One visit of the graph: a whole-graph realizer, or node realizers that share a sweep.
Pass = type[GraphRealizer] | tuple[type[Realizer], ...]

_SWEEP = ""  # Goes first, so that a whole-graph realizer sees shapes unless it asks otherwise.


def outsiders_shape_order(registry: Registry) -> bool:
    realizers = registry.components(Rewrite)
    uses = Counter(realizer.name for realizer in realizers)
    outsiders = (realizer for realizer in realizers if not registry.is_ours(realizer))
    return any(r.before or r.after or uses[r.name] > 1 for r in outsiders)


def plan_passes(
    registry: Registry,
    in_use: Iterable[type[Component]] | None = None,
    *,
    heed_outsiders: bool = True,
) -> dict[Stage, list[Pass]]:
    """Our own realizers take part, and those of each plugin that has a component `in_use`."""
    installed = registry.components(Rewrite)
    used = set(installed if in_use is None else in_use)
    plugins = set(map(registry.plugin_of, used))
    realizers = [r for r in installed if registry.is_ours(r) or registry.plugin_of(r) in plugins]
    # An outsider that names a later one of ours may mean another plugin's, as it once did.
    taken = {realizer.name for realizer in installed if not registry.is_ours(realizer)}
    later = (r for r in realizers if r.gives_way is True and registry.is_ours(r))
    hidden = {realizer for realizer in later if realizer.name in taken or realizer not in used}
    names = {r: f"our {r.name}" if r in hidden else r.name for r in realizers}
    ours = {realizer.name: names[realizer] for realizer in realizers if registry.is_ours(realizer)}
    stage_of = {names[realizer]: realizer.stage for realizer in realizers}
    edges = [
        (ours.get(first, first), ours.get(second, second))
        if registry.is_ours(realizer)
        else (first, second)
        for realizer in realizers
        if heed_outsiders or registry.is_ours(realizer)
        for first, second in (
            *((realizer.name, name) for name in realizer.before),
            *((name, realizer.name) for name in realizer.after),
        )
    ]
    # The other plugin may not be installed.
    edges = [(first, second) for first, second in edges if first in stage_of and second in stage_of]
    for first, second in edges:
        if STAGES.index(stage_of[first]) > STAGES.index(stage_of[second]):
            raise ConfigError(
                f'the realizer "{first}" of the {stage_of[first]} stage cannot run before '
                f'"{second}" of the {stage_of[second]} stage.'
            )
    # So what an outsider's realizer wraps follows from its constraints, and not from its name.
    realizers.sort(key=lambda realizer: not registry.is_ours(realizer))
    return {
        stage: _plan_stage({r: names[r] for r in realizers if r.stage == stage}, edges, stage)
        for stage in STAGES
    }


def _plan_stage(
    names: Mapping[type[Rewrite], str], edges: Sequence[tuple[str, str]], stage: Stage
) -> list[Pass]:
    rank = _ranks({name: name for name in names.values()}, edges)
    ordered = sorted(names, key=lambda realizer: rank[names[realizer]])
    whole = [realizer for realizer in ordered if issubclass(realizer, GraphRealizer)]
    by_node = [realizer for realizer in ordered if issubclass(realizer, Realizer)]
    if stage != "expand":
        passes: list[tuple[int, Pass]] = [(rank[names[r]], (r,)) for r in by_node]
    else:
        # A macro stands for the layer itself, so every property wraps it.
        by_node.sort(key=lambda realizer: realizer.macro is not None)
        groups = {names[r]: names[r] for r in whole} | {names[r]: _SWEEP for r in by_node}
        rank = _ranks({_SWEEP: _SWEEP, **groups}, edges)
        passes = [(rank[_SWEEP], tuple(by_node))]
    passes += [(rank[names[realizer]], realizer) for realizer in whole]
    return [step for _, step in sorted(passes, key=lambda ranked: ranked[0])]


def _ranks(group_of: Mapping[str, str], edges: Sequence[tuple[str, str]]) -> dict[str, int]:
    """Each group's position in the order that the edges allow, with ties in the order given."""
    sorter: TopologicalSorter[str] = TopologicalSorter(dict.fromkeys(group_of.values(), ()))
    for first, second in edges:
        if first in group_of and second in group_of and (group_of[first] or group_of[second]):
            sorter.add(group_of[second], group_of[first])
    try:
        sorter.prepare()
    except CycleError as error:
        members = " -> ".join(name or "(the node realizers)" for name in error.args[1])
        raise ConfigError(f"the realizers' before and after form a cycle: {members}.") from None
    place = {name: index for index, name in enumerate(group_of)}
    ready: list[tuple[int, str]] = []
    ranks: dict[str, int] = {}
    while sorter.is_active():
        for name in sorter.get_ready():
            heapq.heappush(ready, (place[name], name))
        _, name = heapq.heappop(ready)
        ranks[name] = len(ranks)
        sorter.done(name)
    return ranks
