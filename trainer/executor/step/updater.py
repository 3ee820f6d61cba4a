"""Runs one update: a batch in slices, across processes, in the chosen precision."""

import math
import warnings
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.parallel import DistributedDataParallel

from trainer.executor.data.feed import Feed
from trainer.executor.runtime.process_state import precision_of, seed
from trainer.executor.runtime.processes import Processes
from trainer.executor.step.groups import Groups
from trainer.executor.step.objective import Objective
from trainer.executor.step.recomputation import on_copies_of_buffers
from trainer.plugin.batches import Batch
from trainer.plugin.engines import Backward
from trainer.plugin.training import Stepper
from trainer.realize.blueprint import Blueprint

Terms = tuple[str, ...]


class Updater:
    """It decides which process works on which rows."""

    def __init__(
        self,
        blueprint: Blueprint,
        objective: Objective,
        groups: Groups,
        slice_size: int,
        processes: Processes,
    ) -> None:
        self.objective, self.groups = objective, groups
        self._slice_size, self._processes = slice_size, processes
        self._seed = blueprint.settings.model.seed
        self._precision = precision_of(blueprint.settings.model.precision, processes.device)
        #: An engine may wrap it.
        self.run_part: Backward = self._plain_backward

    def update(self, batch: Feed | Batch, index: int) -> dict[str, Tensor]:
        """Train on a batch. Gives this process's part of each term's mean."""
        update, optimizer = _Update(self, batch, index), self.groups.optimizer
        if optimizer and optimizer.runs_own_update and self.groups.steppers:
            with self.groups.blaming(), self.objective.blaming():
                optimizer.run_update(update, self.groups.steppers)
        else:
            update.backward()
            if self.groups.steppers:
                update.apply(*self.groups.steppers)
        self.groups.clear_gradients()
        return update.means

    def backward(self, batch: Feed | Batch, index: int, terms: Terms) -> dict[str, Tensor]:
        processes, heads = self._processes, self.objective.select(terms).heads
        rank = processes.rank if len(batch) >= processes.size else 0
        seed(f"{self._seed} {index} {rank}", processes.device)
        if processes.size == 1 and len(batch) <= self._slice_size:
            means = self.run_part(terms, batch[:], ())
        else:
            means = self._backward_in_parts(terms, batch)
        return {head.name: mean for head, mean in zip(heads, means, strict=True)}

    @cached_property
    def _forward(self) -> torch.nn.Module:
        objective, trains = self.objective, (w.requires_grad for w in self.objective.parameters())
        if self._processes.size == 1 or objective.is_sharded or not any(trains):
            return objective
        # A layer may leave weights out of a step, so DDP must look for those. If it finds none, it
        # prints advice that users can neither follow nor switch off. On a GPU that is the lesser
        # evil, since an unused weight makes each step wait for the device.
        if self._processes.device.type == "cpu":
            objective.register_parameter("unused", torch.nn.Parameter(torch.zeros(1)))
        warnings.filterwarnings("ignore", "Grad strides do not match")  # On an axis of length 1.
        return DistributedDataParallel(objective, find_unused_parameters=True)

    def _backward_in_parts(self, terms: Terms, batch: Feed | Batch) -> list[Tensor]:
        heads, count = self.objective.select(terms).heads, self._processes.size
        counts = [head.count(batch) if isinstance(batch, Batch) else len(batch) for head in heads]
        # Processes join each exchange. So all run a batch that is too small to share, and one that
        # has run out of samples runs another at no weight.
        copies = count if len(batch) < count else 1
        rows = range(len(batch)) if copies > 1 else self._processes.share(len(batch))
        starts = range(0, math.ceil(len(batch) * copies / count), self._slice_size)
        means = []
        for start in starts:
            own = rows[start : start + self._slice_size]
            part = batch[own.start : own.stop] if own else batch[:1]
            pairs = zip(heads, counts, strict=True)
            shares = [_share(h.count(part), whole * copies) if own else 0 for h, whole in pairs]
            alone = getattr(self._forward, "no_sync", nullcontext)
            with nullcontext() if start == starts[-1] else alone():
                means.append(self.run_part(terms, part, shares))
        return [torch.stack(parts).sum() for parts in zip(*means, strict=True)]

    def _plain_backward(
        self, terms: Terms, batch: Batch, shares: Sequence[Tensor | float]
    ) -> list[Tensor]:
        selection = self.objective.select(terms)
        with self._precision():
            means = self._forward(selection, batch)
        if shares:
            means = [mean * share for mean, share in zip(means, shares, strict=True)]
        # The exchange averages the processes' gradients, where their sum is wanted.
        factors = (head.term.node.loss_weight * self._processes.size for head in selection.heads)
        first, *others = (m if f == 1 else m * f for m, f in zip(means, factors, strict=True))
        if (loss := sum(others, first)).requires_grad:
            self.groups.scaler.scale(loss).backward()
        return [mean.detach() for mean in means]


@dataclass
class _Update:
    """The `Update` that an optimizer is given."""

    updater: Updater
    batch: Feed | Batch
    index: int
    means: dict[str, Tensor] = field(default_factory=dict)

    def backward(self, *terms: str, keep_statistics: bool = False) -> None:
        updater = self.updater
        if self.means:
            updater.groups.clear_gradients()
        modules = list(updater.objective.modules()) if keep_statistics else ()
        with on_copies_of_buffers(modules):
            self.means = updater.backward(self.batch, self.index, terms) | self.means

    def apply(self, *steppers: Stepper) -> None:
        self.updater.groups.apply(steppers)


def _share(part: Tensor | int, whole: Tensor | int) -> Tensor | float:
    return part / (whole.clamp(min=1e-30) if isinstance(whole, Tensor) else whole)
