"""Decides how a training step is run: in which slices, and what is recomputed or cached."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from trainer.errors import ConfigError
from trainer.graph.graph import Graph, Node
from trainer.graph.layers import Loss
from trainer.graph.node import Ref
from trainer.graph.traits import AddsLoss
from trainer.plan import costs, guarantees
from trainer.plan.costs import Segment
from trainer.realize import rewrites
from trainer.realize.blueprint import Blueprint

#: Activations of about this size stay in a CPU's last-level cache.
CACHE_BYTES = 24 * 10**6
#: Enough to keep a GPU busy, and a small part of its memory.
ACCELERATOR_BATCH_BYTES = 500 * 10**6
#: Below this many samples, kernels lose more than the cache gains.
SMALLEST_FAST_SLICE = 16
#: What torch's kernels, threads and autograd add to a process when it first trains.
RUNTIME_BYTES = 36 * 10**6
#: For what the layers' declarations miss.
MARGIN = 1.05
#: A heap that keeps freed memory has holes of about this size, relative to the activations.
HEAP_HOLES = 1.3
#: The largest blocks never enter the heap, which bounds its holes.
MOST_HEAP_HOLES = 400 * 10**6
#: Copies of each trained weight: its gradient twice, and two optimizer moments.
COPIES_IN_TRAINING = 4


@dataclass(frozen=True)
class Plan:
    #: Samples that pass through the graph at a time.
    slice_size: int
    #: All but the last are run a second time in the backward pass, instead of being kept.
    segments: Sequence[Segment]
    #: Whether freed memory goes back to the system at once. That is slower, but leaves no holes.
    frugal: bool
    #: The estimated peak in bytes, above the idle process and the data.
    memory: int


def plan_step(blueprint: Blueprint, batch_size: int, *, on_cpu: bool = True) -> Plan:
    """The fastest plan that gives the same gradient and keeps to the memory budget."""
    budget, smallest = blueprint.settings.model.memory_budget or math.inf, math.inf
    for plan in _plans(blueprint, batch_size, on_cpu):
        if plan.memory <= budget:
            return plan
        smallest = min(smallest, plan.memory)
    hint = " A smaller batch_size or micro_batch needs less." * (plan.slice_size > 1)
    raise ConfigError(
        "training does not fit in this memory_budget. The smallest that will do is "
        f"{math.ceil(smallest / 10**6)}MB.{hint}",
        "memory_budget",
        blueprint.config.section("model").origin,
    )


def plan_training(blueprint: Blueprint) -> Plan:
    """How a full batch would be run. Raises `ConfigError` if the budget is out of reach."""
    settings = blueprint.settings.model
    on_cpu = settings.device in ("auto", "cpu")
    return plan_step(blueprint.specialize("train"), settings.batch_size, on_cpu=on_cpu)


def _plans(blueprint: Blueprint, batch_size: int, on_cpu: bool) -> Iterator[Plan]:
    """From the best to the last resort."""
    graph, settings = blueprint.graph, blueprint.settings.model
    nodes, fixed, per_sample = graph.in_order(), _fixed_bytes(graph), costs.activation_bytes(graph)

    def plan(size: int, segments: Sequence[Segment] = (), *, frugal: bool = True) -> Plan:
        used = size * (costs.activation_bytes(graph, segments) if segments else per_sample)
        holes = 0 if frugal else min(used * HEAP_HOLES, MOST_HEAP_HOLES)
        return Plan(size, segments or [nodes], frugal, int(fixed + used * MARGIN + holes))

    def recomputed(size: int) -> list[Plan]:
        plans = (plan(size, cut) for cut in _segmentations(nodes))
        return sorted(plans, key=lambda plan: (_recomputed_flops(plan), plan.memory))

    def sliced(size: int) -> Iterator[Plan]:
        room = ((settings.memory_budget or 0) - fixed) / per_sample
        if (most := min(size, int(room / (MARGIN + HEAP_HOLES)))) >= SMALLEST_FAST_SLICE:
            yield plan(_even_slice(batch_size, most), frugal=False)
        yield plan(_even_slice(batch_size, max(1, min(size, int(room / MARGIN)))))

    size = min(batch_size, settings.micro_batch or batch_size)
    wants_slices = settings.micro_batch is None and rewrites.SLICES not in blueprint.rewrites_off
    may_slice = wants_slices and all(map(guarantees.is_per_sample, graph))
    # In slices, dropout draws other numbers. That is as good, but not the same.
    slices_are_exact = may_slice and all(map(guarantees.is_deterministic, graph))
    if slices_are_exact and on_cpu:
        size = _cache_sized_slice(graph, size, per_sample)
    yield plan(size, frugal=False)
    if not slices_are_exact:
        yield from (plan(size), *recomputed(size))
    if may_slice:
        yield from (*sliced(size), *recomputed(1))


def inference_batch(graph: Graph, budget: int | None, on_cpu: bool = True) -> int:
    """A batch that is large enough to be fast, and needs no more memory than a small step."""
    room = min(CACHE_BYTES if on_cpu else ACCELERATOR_BATCH_BYTES, (budget or math.inf) / 4)
    return max(1, min(4096, int(room // (2 * costs.inference_bytes(graph)))))


def frozen_frontier(graph: Graph) -> tuple[Ref, ...]:
    """The last values that never change for a sample, if any weights go into computing them."""
    trained = guarantees.trained_keys(graph)
    fixed: set[str] = set()
    for node in graph.in_order():
        if (
            guarantees.is_deterministic(node)
            and guarantees.is_per_sample(node)
            and not guarantees.weight_keys(node) & trained
            and not isinstance(node.layer, Loss)
            and node.trait(AddsLoss) is None
            and all(ref.node in fixed for ref in node.inputs)
        ):
            fixed.add(node.name)
    if not any(guarantees.weight_keys(graph[name]) for name in fixed):
        return ()
    reads = (ref for node in graph if node.name not in fixed for ref in node.inputs)
    return tuple(dict.fromkeys(ref for ref in reads if ref.node in fixed))


def _fixed_bytes(graph: Graph) -> int:
    trained = costs.weight_bytes(node for node in graph.walk() if node.trainable)
    # Every weight is there twice: training keeps the last good ones.
    return RUNTIME_BYTES + 2 * costs.weight_bytes(graph.walk()) + COPIES_IN_TRAINING * trained


def _cache_sized_slice(graph: Graph, batch_size: int, per_sample: float) -> int:
    # Each slice reads all weights and adds up their gradients, so it must outweigh them.
    room = max(CACHE_BYTES, 8 * costs.weight_bytes(graph.walk()))
    size = max(SMALLEST_FAST_SLICE, int(room // per_sample))
    return _even_slice(batch_size, size) if batch_size >= 2 * size else batch_size


def _even_slice(batch_size: int, most: int) -> int:
    return math.ceil(batch_size / math.ceil(batch_size / most))


def _segmentations(nodes: Sequence[Node]) -> Iterator[list[Segment]]:
    """Cuts into segments of about equal activations, from two segments to very many."""
    sizes = [
        0 if costs.footprint(node).reuses_input else sum(spec.size for spec in node.output_specs)
        for node in nodes
    ]
    for step in range(1, 40):
        most, filled = sum(sizes) * 0.88**step, 0
        segments: list[list[Node]] = [[]]
        for node, size in zip(nodes, sizes, strict=True):
            # A node that overwrites its input must stay with the node that made it.
            if size and segments[-1] and filled + size > most:
                segments.append([])
                filled = 0
            segments[-1].append(node)
            filled += size
        yield list(segments)


def _recomputed_flops(plan: Plan) -> int:
    return sum(costs.flops(node) for segment in plan.segments[:-1] for node in segment)
