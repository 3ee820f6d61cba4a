"""Chooses how the updates are run, and notices when that has to be chosen anew."""

import math
import sys
from collections.abc import Callable, Sequence

import psutil

from trainer.errors import ConfigError, Problem, warn
from trainer.executor.data import edges
from trainer.executor.data.feed import Feed
from trainer.executor.network.modules import Layers
from trainer.executor.runtime.processes import Processes
from trainer.executor.step.groups import Groups
from trainer.executor.step.objective import Head, Objective
from trainer.executor.step.prefix_cache import PrefixCache
from trainer.executor.step.updater import Updater
from trainer.executor.training.evaluation import Evaluator
from trainer.graph.graph import Node
from trainer.plan import memory
from trainer.realize import rewrites
from trainer.realize.blueprint import Blueprint
from trainer.runs.preprocessing import Preprocessing


def refuse_untrainable(blueprint: Blueprint, *, has_data: bool) -> None:
    """Name all that is missing at once, before any data is read."""
    settings, losses = blueprint.settings, {port.ref.node for port in blueprint.labels}
    needs_optimizer = any(
        node.trainable and node.weight_shapes and node.name not in losses
        for node in blueprint.graph.walk()
    )
    wanted = {
        "a loss (such as loss = mse in [model])": not blueprint.terms,
        "an [optimizer]": needs_optimizer and settings.optimizer is None,
        "a [train_set]": not has_data and "train_set" not in settings.data_sets,
    }
    if missing := [what for what, is_missing in wanted.items() if is_missing]:
        raise ConfigError(f"{blueprint.config.location}: training needs {' and '.join(missing)}.")


class Setup:
    """The updater and the evaluator, with the feeds that they read."""

    updater: Updater
    evaluator: Evaluator
    train: Feed
    valid: Feed | None

    def __init__(
        self,
        blueprint: Blueprint,
        layers: Layers,
        learnt: Preprocessing,
        feeds: tuple[Feed, Feed | None],
        processes: Processes,
    ) -> None:
        self._plain, self._layers, self._learnt = blueprint, layers, learnt
        self.feeds, self._processes = feeds, processes
        self._cache: PrefixCache | None = None
        self._made_for: object = None
        #: The most samples of a batch that this process has.
        self._share = math.ceil(_batch_size(blueprint, feeds[0]) / processes.size)
        variant = self._variant(None)
        self.groups = Groups(variant, layers)
        #: For the time when every layer trains.
        self.plan = self._plan(variant)

    def refresh(self, epoch: int) -> None:
        """After callbacks have run, and before each epoch."""
        stale = self._cache is not None and self._cache.is_stale()
        stale = stale or self._circumstances(epoch) != self._made_for
        if any(anyone for (anyone,) in self._processes.gather(stale)):
            vars(self).pop("updater", None)  # Its DDP must let go of the weights first.
            self._make(epoch)
            self._made_for = self._circumstances(epoch)

    def join_shards(self, epoch: int) -> None:
        del self.groups, self.updater, self.evaluator  # The whole weights need their memory.
        self._layers.hold_for(None)
        self._layers.join()
        self.groups = Groups(self._variant(None), self._layers)
        self._make(epoch)

    def _circumstances(self, epoch: int) -> object:
        held = [node.first_epoch > epoch for node in self._plain.graph.walk()]
        return held, self._layers.are_watched(), list(map(id, self._layers.parameters()))

    def _make(self, epoch: int) -> None:
        layers, (train, valid), blueprint = self._layers, self.feeds, self._variant(epoch)
        graph, settings = blueprint.graph, blueprint.settings.model
        heads = [Head(term, layers, self._learnt) for term in blueprint.terms]
        if self._needs_whole_batches(heads, self._plan(blueprint).slice_size):
            blueprint = blueprint.without_rewrites(rewrites.SLICES)
        plan, inlets = self._plan(blueprint), edges.inlets(blueprint, self._learnt)
        inputs = {port.name: port.ref for port in blueprint.inputs}
        room = (settings.memory_budget or math.inf) - plan.memory
        self._cache = cache = PrefixCache.if_possible(blueprint, layers, train, valid, room)
        if cache:
            train = cache.fill(train, inlets, training=True)
            valid = valid and cache.fill(valid, inlets, training=False)
            inputs, inlets = {str(ref): ref for ref in cache.frontier}, {}
        if settings.memory_budget is None:
            if cache:
                rest = graph.needed_for(graph.outputs, cache.frontier)
                plan = self._plan(blueprint.with_graph(rest))
            for column in [*train.columns, *(valid.columns if valid else ())]:
                column.keep_on(layers.device)
        objective = Objective(blueprint, layers, heads, inputs, inlets, plan.segments)
        # A transform may enlarge a batch, and one that was planned whole must stay so.
        is_cut = settings.micro_batch or plan.slice_size < self._share
        slice_size = plan.slice_size if is_cut else sys.maxsize
        self.updater = Updater(blueprint, objective, self.groups, slice_size, self._processes)
        for engine in blueprint.settings.engines:
            plain = self.updater.run_part
            self.updater.run_part = engine.wrap(plain, blueprint, objective.layers, plan.slice_size)
        self.evaluator = Evaluator(
            blueprint, layers, objective, self._learnt, self.groups.penalties, valid or train
        )
        self.train, self.valid = train, valid

    def _variant(self, epoch: int | None) -> Blueprint:
        """The graph that is trained in an epoch. Hooks see the plain one."""
        blueprint, layers = self._plain, self._layers
        if layers.are_watched():
            needed = [rewrites.SLICES] if blueprint.settings.model.memory_budget else []
            visible = set(rewrites.names(blueprint.registry)) - {rewrites.FUSED_OPTIMIZER, *needed}
            blueprint = blueprint.without_rewrites(*sorted(visible))
        layers.hold_for(None)
        layers.forget_variants()
        blueprint = blueprint.specialize("train")
        for node in blueprint.graph.walk():
            layers.module_for(node)
        layers.hold_for(epoch)
        return blueprint.with_graph(blueprint.graph.annotated(_held_in(epoch or math.inf)))

    def _plan(self, blueprint: Blueprint) -> memory.Plan:
        origin, on_cpu = blueprint.config.section("model").origin, self._layers.on_cpu
        plan = memory.plan_step(blueprint, self._share, on_cpu=on_cpu)
        # The estimate is cautious, so only a clear excess is refused.
        total = psutil.virtual_memory().total
        if on_cpu and not self._layers.shards and plan.memory > 1.5 * total:
            raise ConfigError(
                f"training would need about {plan.memory // 10**6:,} MB, and this machine has "
                f"{total // 10**6:,} MB. Set a memory_budget, or a smaller batch_size.",
                "batch_size",
                origin,
            )
        return plan

    def _needs_whole_batches(self, heads: Sequence[Head], slice_size: int) -> bool:
        """Whether a loss spans a batch that is to be cut. A cut that was asked for is named."""
        settings, train = self._plain.settings.model, self.feeds[0]
        if slice_size >= min(settings.batch_size, len(train)):
            return False
        trial = train.spread(4 * slice_size)[:]
        for head in (head for head in heads if head.spans_batch(trial, slice_size)):
            node = head.term.node
            cause = f"{node.type} needs the whole batch at once"
            if self._processes.size > 1:
                raise ConfigError(f"{cause}, so it trains in one process only.", origin=node.origin)
            if settings.micro_batch and not node.weight_shapes:
                warn(Problem(f"{cause}, and micro_batch changes its value.", node.origin))
            return True
        return False


def _batch_size(blueprint: Blueprint, train: Feed) -> int:
    settings = blueprint.settings.model
    if train.stream or len(train) >= settings.batch_size:
        return settings.batch_size
    if settings.drop_last:
        message = f"drop_last leaves nothing of {len(train)} samples in batches of "
        origin = blueprint.config.section("model").origin
        raise ConfigError(f"{message}{settings.batch_size}.", "drop_last", origin)
    return len(train)


def _held_in(epoch: float) -> Callable[[Node], Node]:
    return lambda n: n.replace(trainable=False, frozen=True) if n.first_epoch > epoch else n
