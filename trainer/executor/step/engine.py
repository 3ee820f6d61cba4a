"""One update: a batch in slices, across processes, in the chosen precision."""

import zlib
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.nn.parallel import DistributedDataParallel

from trainer.errors import ConfigError
from trainer.executor.data.feed import Feed
from trainer.executor.runtime.process_state import precision_of
from trainer.executor.runtime.processes import Processes
from trainer.executor.step.groups import Updater
from trainer.executor.step.objective import Objective
from trainer.plan import guarantees
from trainer.realize.blueprint import Blueprint


class Step:
    def __init__(
        self,
        blueprint: Blueprint,
        objective: Objective,
        updater: Updater,
        feed: Feed,
        slice_size: int,
        processes: Processes,
    ) -> None:
        settings = blueprint.settings.model
        self._updater, self._feed, self._processes = updater, feed, processes
        self._slice_size, self._seed = slice_size, settings.seed
        self._random = not (
            all(map(guarantees.is_deterministic, blueprint.graph))
            and all(source.repeatable for source in feed.sources)
        )
        self._precision = precision_of(settings.precision, feed.device)
        self._loss: Callable[..., Tensor] = objective
        self._alone: Callable[[], AbstractContextManager[Any]] = nullcontext
        if processes.count > 1 and updater.parameters:
            parallel = _distributed(objective, feed.device)
            self._loss, self._alone = parallel, parallel.no_sync
        if settings.compile:
            self._loss = _compiled(self._loss, blueprint)

    def run(self, rows: Tensor, step: int) -> Tensor:
        """Train on a batch. Gives this process's part of the batch's mean loss."""
        processes, updater = self._processes, self._updater
        if self._random:
            _seed(f"{self._seed} {step} {processes.rank}", self._feed.device)
        if processes.count == 1 and rows.shape[0] <= self._slice_size:
            loss = self._backward(rows, 1)
        else:
            loss = self._backward_in_parts(rows)
        if isinstance(penalty := updater.penalties.loss(), Tensor):
            loss = loss + penalty / processes.count
        updater.apply(step)
        return loss

    def _backward_in_parts(self, rows: Tensor) -> Tensor:
        mine, count = self._processes.share(rows), self._processes.count
        # A process without a sample must still join the exchange, so it runs one at no weight.
        *first, last = (mine if len(mine) else rows[:1]).split(self._slice_size)
        # The exchange averages the processes' gradients, where their sum is wanted.
        weight = bool(len(mine)) * count / len(rows)
        with self._alone():
            losses = [self._backward(part, weight * len(part)) for part in first]
        return sum(losses, self._backward(last, weight * len(last))) / count

    def _backward(self, rows: Tensor, weight: float) -> Tensor:
        with self._precision():
            loss = self._loss(*self._feed.batch(rows))
        if weight != 1:
            loss = loss * weight
        if loss.requires_grad:
            self._updater.scaler.scale(loss).backward()
        return loss.detach()


def _seed(text: str, device: torch.device) -> None:
    seed = zlib.crc32(text.encode())
    if device.type == "cpu":
        torch.default_generator.manual_seed(seed)  # `torch.manual_seed` is far slower.
    else:
        torch.manual_seed(seed)


def _distributed(objective: Objective, device: torch.device) -> DistributedDataParallel:
    # A layer may leave weights out of a step, so DDP must look for those. If it finds none, it
    # prints advice that users can neither follow nor switch off. On a GPU that is the lesser evil,
    # since an unused weight makes each step wait for the device.
    if device.type == "cpu":
        objective.register_parameter("unused", torch.nn.Parameter(torch.zeros(1)))
    return DistributedDataParallel(objective, find_unused_parameters=True)


def _compiled(function: Callable[..., Tensor], blueprint: Blueprint) -> Callable[..., Tensor]:
    # Left to itself, Inductor would run every convolution with the channels last.
    compiled = torch.compile(function, options={"layout_optimization": False})

    def call(*arguments: Any) -> Tensor:
        try:
            return compiled(*arguments)
        except torch._dynamo.exc.TorchDynamoException as error:
            cause = getattr(error, "inner_exception", error)
            reason = str(cause).strip().partition("\n")[0].rstrip(".")
            raise ConfigError(
                f"torch.compile cannot work here: {reason}. Set compile = false.",
                "compile",
                blueprint.config.section("model").origin,
            ) from error

    return call
