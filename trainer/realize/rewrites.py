"""The names of all that makes training faster without changing its result."""

from collections.abc import Iterable

from trainer.plugin.realizers import GraphRealizer
from trainer.plugin.registry import Registry

ALL = "all"
#: Those that the executor makes. The others are realizers of the train stage.
SLICES, PREFIX_CACHE = "slices", "prefix_cache"
FUSED_OPTIMIZER, KEEP_FREED_MEMORY = "fused_optimizer", "keep_freed_memory"


def realizer_names(registry: Registry) -> list[str]:
    """A realizer with keys is left out: those switch it on and off."""
    realizers = registry.components(GraphRealizer)
    return [r.name for r in realizers if r.stage == "train" and not r.declared_keys()]


def names(registry: Registry) -> list[str]:
    return [*realizer_names(registry), SLICES, PREFIX_CACHE, FUSED_OPTIMIZER, KEEP_FREED_MEMORY]


def switched_off(chosen: Iterable[str], registry: Registry) -> frozenset[str]:
    chosen = frozenset(chosen)
    return frozenset(names(registry)) if ALL in chosen else chosen
