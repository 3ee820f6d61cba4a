"""The names of all that makes training faster without changing its result."""

from collections.abc import Iterable

from trainer.plugin.engines import Engine
from trainer.plugin.realizers import GraphRealizer
from trainer.plugin.registry import Registry

ALL = "all"
#: Those that the executor makes. The others are engines', or realizers of the train stage.
SLICES, PREFIX_CACHE, FUSED_OPTIMIZER = "slices", "prefix_cache", "fused_optimizer"


def names(registry: Registry) -> list[str]:
    """A realizer with keys is left out: those switch it on and off."""
    realizers = registry.components(GraphRealizer)
    of_realizers = (r.name for r in realizers if r.stage == "train" and not r.declared_keys())
    of_engines = (name for engine in registry.components(Engine) for name in engine.rewrites)
    return [*of_realizers, SLICES, PREFIX_CACHE, FUSED_OPTIMIZER, *of_engines]


def switched_off(chosen: Iterable[str], registry: Registry) -> frozenset[str]:
    chosen = frozenset(chosen)
    return frozenset(names(registry)) if ALL in chosen else chosen
