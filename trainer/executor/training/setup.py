"""Puts together what the training loop runs."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import psutil

from trainer.errors import ConfigError, Problem, warn
from trainer.executor.data import edges
from trainer.executor.data.feed import Feed
from trainer.executor.network.modules import Layers
from trainer.executor.runtime.processes import Processes
from trainer.executor.step.engine import Step
from trainer.executor.step.groups import Updater
from trainer.executor.step.objective import Head, Objective
from trainer.executor.step.prefix_cache import PrefixCache
from trainer.executor.training.evaluation import Evaluator
from trainer.plan import memory
from trainer.realize import rewrites
from trainer.realize.blueprint import Blueprint
from trainer.runs.preprocessing import Preprocessing


@dataclass(frozen=True)
class Machinery:
    step: Step
    evaluator: Evaluator
    train: Feed
    valid: Feed | None
    #: Whether weights or hooks have changed in a way that the rest has to be made anew for.
    is_stale: Callable[[], bool]


def refuse_untrainable(blueprint: Blueprint, *, has_data: bool) -> None:
    """Name all that is missing at once, before any data is read."""
    settings = blueprint.settings
    losses = {port.ref.node for port in blueprint.outputs if port.task}
    needs_optimizer = any(
        node.trainable and node.weight_shapes and node.name not in losses
        for node in blueprint.graph.walk()
    )
    wanted = {
        "a loss (such as loss = mse in [model])": not losses,
        "an [optimizer]": needs_optimizer and settings.optimizer is None,
        "a [train_set]": not has_data and "train_set" not in settings.data_sets,
    }
    if missing := [what for what, is_missing in wanted.items() if is_missing]:
        raise ConfigError(f"{blueprint.config.location}: training needs {' and '.join(missing)}.")
    for port in blueprint.outputs:
        if not port.task:
            raise ConfigError(
                "nothing reads this layer, so it is an output, but it has no loss.",
                origin=blueprint.graph[port.ref.node].origin,
            )


def plan(blueprint: Blueprint, samples: int, processes: Processes) -> memory.Plan:
    settings = blueprint.settings.model
    origin = blueprint.config.section("model").origin
    if settings.drop_last and samples < settings.batch_size:
        message = (
            f"drop_last leaves nothing of {samples} samples in batches of {settings.batch_size}."
        )
        raise ConfigError(message, "drop_last", origin)
    batch_size = math.ceil(min(settings.batch_size, samples) / processes.count)
    on_cpu = processes.device.type == "cpu"
    chosen = memory.plan_step(blueprint, batch_size, on_cpu=on_cpu)
    if settings.compile and len(chosen.segments) > 1:
        # Compiled code keeps other tensors for the backward pass than a second run would give.
        raise ConfigError(
            "torch.compile cannot work with a memory_budget that recomputes activations. Raise "
            "the budget, or set compile = false.",
            "compile",
            origin,
        )
    # The estimate is cautious, so only a clear excess is refused.
    if on_cpu and chosen.memory > 1.5 * (total := psutil.virtual_memory().total):
        raise ConfigError(
            f"training would need about {chosen.memory // 10**6:,} MB, and this machine has "
            f"{total // 10**6:,} MB. Set a memory_budget, or a smaller batch_size.",
            "batch_size",
            origin,
        )
    return chosen


def variant(blueprint: Blueprint, layers: Layers) -> Blueprint:
    """The graph that is trained. Hooks see the plain one."""
    if layers.are_watched():
        visible = [*rewrites.realizer_names(blueprint.registry), rewrites.PREFIX_CACHE]
        if blueprint.settings.model.memory_budget is None:
            visible.append(rewrites.SLICES)
        blueprint = blueprint.without_rewrites(*visible)
    layers.forget_variants()
    blueprint = blueprint.specialize("train")
    for node in blueprint.graph.walk():
        layers.module_for(node)
    return blueprint


def prepare(
    plain: Blueprint,
    layers: Layers,
    preprocessing: Preprocessing,
    updater: Updater,
    feeds: list[Feed],
    processes: Processes,
) -> Machinery:
    """`feeds` are the training rows and, if there are any, the validation rows."""
    blueprint, watched = variant(plain, layers), layers.are_watched()
    settings, graph = blueprint.settings.model, blueprint.graph
    inlets = edges.inlets(blueprint, preprocessing)
    outlets = edges.outlets(blueprint, preprocessing)
    chosen = plan(blueprint, len(feeds[0]), processes)
    heads = [Head(graph, layers, outlet) for outlet in outlets if outlet.port.task]
    if _needs_whole_batches(blueprint, heads, feeds[0], chosen.slice_size, processes):
        blueprint = blueprint.without_rewrites(rewrites.SLICES)
        chosen = plan(blueprint, len(feeds[0]), processes)
    room = (settings.memory_budget or math.inf) - chosen.memory
    cache = PrefixCache.if_possible(blueprint, layers, feeds, room)
    if cache:
        feeds = [cache.fill(feed, inlets, training=feed is feeds[0]) for feed in feeds]
    if cache and settings.memory_budget is None:
        rest = replace(
            blueprint, stages={"expand": graph.needed_for(graph.outputs, cache.frontier)}
        )
        chosen = plan(rest, len(feeds[0]), processes)
    for feed in feeds if settings.memory_budget is None else ():
        for source in feed.sources:
            source.keep_on(layers.device)
    objective = Objective(
        graph, layers, cache.frontier if cache else inlets, outlets, chosen.segments
    )
    checksum = cache and cache.checksum()
    return Machinery(
        Step(blueprint, objective, updater, feeds[0], chosen.slice_size, processes),
        Evaluator(blueprint, layers, objective, preprocessing.tasks),
        feeds[0],
        feeds[1] if len(feeds) > 1 else None,
        lambda: (layers.are_watched(), cache and cache.checksum()) != (watched, checksum),
    )


def _needs_whole_batches(
    blueprint: Blueprint, heads: list[Head], feed: Feed, slice_size: int, processes: Processes
) -> bool:
    """Whether the batch is to be cut, and a loss spans it. Cuts that were asked for are named."""
    settings = blueprint.settings.model
    if slice_size >= min(settings.batch_size, len(feed)):
        return False
    rows = feed.rows[: min(settings.batch_size, 4 * slice_size)]
    for head, source in zip(heads, feed.labels, strict=True):
        if head.spans_batch(source.take(rows, feed.device), slice_size):
            cause = f"{head.node.type} needs the whole batch at once"
            if processes.count > 1:
                message = f"{cause}, so it trains in one process only."
                raise ConfigError(message, origin=head.node.origin)
            if settings.micro_batch and not head.node.weight_shapes:
                warn(Problem(f"{cause}, and micro_batch changes its value.", head.node.origin))
            return True
    return False
