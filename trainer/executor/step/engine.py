"""Runs one update: a batch in slices, across processes, in the chosen precision."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch.nn.parallel import DistributedDataParallel

from trainer.errors import ConfigError
from trainer.executor.data.feed import Feed
from trainer.executor.runtime.process_state import precision_of, seed
from trainer.executor.runtime.processes import Processes
from trainer.executor.step.groups import Groups
from trainer.executor.step.objective import Objective, Selection
from trainer.executor.step.recomputation import on_copies_of_buffers
from trainer.plugin.batches import Batch
from trainer.plugin.training import Stepper
from trainer.realize.blueprint import Blueprint

Forward = Callable[[Selection, Batch], Sequence[Tensor]]


class Engine:
    """Calls the modules as they are. It decides which process works on which rows."""

    def __init__(
        self,
        blueprint: Blueprint,
        objective: Objective,
        groups: Groups,
        slice_size: int,
        processes: Processes,
    ) -> None:
        self.blueprint, self.objective, self.groups = blueprint, objective, groups
        self._slice_size, self._processes = slice_size, processes
        settings = blueprint.settings.model
        self._seed = settings.seed
        self._precision = precision_of(settings.precision, processes.device)
        self._alone: Callable[[], AbstractContextManager[Any]] = nullcontext
        self._forward = self._place(objective)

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

    def backward(self, batch: Feed | Batch, index: int, terms: Sequence[str]) -> dict[str, Tensor]:
        processes, selection = self._processes, self.objective.select(terms)
        seed(f"{self._seed} {index} {processes.rank}", processes.device)
        if processes.count == 1 and len(batch) <= self._slice_size:
            means = self._backward(selection, batch[:], None)
        else:
            means = self._backward_in_parts(selection, batch)
        return {head.name: mean for head, mean in zip(selection.heads, means, strict=True)}

    def _place(self, objective: Objective) -> Forward:
        if self._processes.count == 1 or not any(w.requires_grad for w in objective.parameters()):
            return objective
        # A layer may leave weights out of a step, so DDP must look for those. If it finds none, it
        # prints advice that users can neither follow nor switch off. On a GPU that is the lesser
        # evil, since an unused weight makes each step wait for the device.
        if self._processes.device.type == "cpu":
            objective.register_parameter("unused", torch.nn.Parameter(torch.zeros(1)))
        parallel = DistributedDataParallel(objective, find_unused_parameters=True)
        self._alone = parallel.no_sync
        return parallel

    def _backward_in_parts(self, selection: Selection, batch: Feed | Batch) -> list[Tensor]:
        mine, heads = self._processes.share(len(batch)), selection.heads
        counts = [head.count(batch) if isinstance(batch, Batch) else len(batch) for head in heads]
        # A process without a sample must still join the exchange, so it runs one at no weight.
        rows = mine or range(1)
        starts = rows[:: self._slice_size]
        means = []
        for start in starts:
            part = batch[start : min(start + self._slice_size, rows.stop)]
            pairs = zip(heads, counts, strict=True)
            shares = [_share(head.count(part), whole) if mine else 0 for head, whole in pairs]
            with nullcontext() if start == starts[-1] else self._alone():
                means.append(self._backward(selection, part, shares))
        return [torch.stack(parts).sum() for parts in zip(*means, strict=True)]

    def _backward(
        self, selection: Selection, batch: Batch, shares: Sequence[Tensor | float] | None
    ) -> list[Tensor]:
        with self._precision():
            means = self._forward(selection, batch)
        if shares:
            means = [mean * share for mean, share in zip(means, shares, strict=True)]
        # The exchange averages the processes' gradients, where their sum is wanted.
        factors = (head.term.node.loss_weight * self._processes.count for head in selection.heads)
        first, *others = (m if f == 1 else m * f for m, f in zip(means, factors, strict=True))
        if (loss := sum(others, first)).requires_grad:
            self.groups.scaler.scale(loss).backward()
        return [mean.detach() for mean in means]


class CompiledEngine(Engine):
    """Runs the forward and the backward pass through `torch.compile`."""

    def _place(self, objective: Objective) -> Forward:
        # Left to itself, Inductor would run every convolution with the channels last.
        compiled = torch.compile(super()._place(objective), options={"layout_optimization": False})

        def forward(selection: Selection, batch: Batch) -> Sequence[Tensor]:
            with self._explaining_failure():
                return compiled(selection, batch)

        return forward

    @contextmanager
    def _explaining_failure(self) -> Iterator[None]:
        try:
            yield
        except torch._dynamo.exc.TorchDynamoException as error:
            cause = getattr(error, "inner_exception", error)
            reason = str(cause).strip().partition("\n")[0].rstrip(".")
            raise ConfigError(
                f"torch.compile cannot work here: {reason}. Set compile = false.",
                "compile",
                self.blueprint.config.section("model").origin,
            ) from error


@dataclass
class _Update:
    """The `Update` that an optimizer is given."""

    engine: Engine
    batch: Feed | Batch
    index: int
    means: dict[str, Tensor] = field(default_factory=dict)

    def backward(self, *terms: str, keep_statistics: bool = False) -> None:
        engine = self.engine
        if self.means:
            engine.groups.clear_gradients()
        modules = list(engine.objective.modules()) if keep_statistics else ()
        with on_copies_of_buffers(modules):
            self.means = engine.backward(self.batch, self.index, terms) | self.means

    def apply(self, *steppers: Stepper) -> None:
        self.engine.groups.apply(steppers)


def _share(part: Tensor | int, whole: Tensor | int) -> Tensor | float:
    return part / (whole.clamp(min=1e-30) if isinstance(whole, Tensor) else whole)
