"""The device, and the other processes that `torchrun` started."""

import atexit
import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import filterfalse
from typing import Any, TypeVar, cast

import torch
import torch.distributed as dist
from torch import Tensor

from trainer.errors import ConfigError, RunError, TrainerError, listing
from trainer.realize.blueprint import Blueprint
from trainer.team import Team

T = TypeVar("T")
_CPU = torch.device("cpu")


def choose_device(blueprint: Blueprint) -> torch.device:
    name = blueprint.settings.model.device
    if name == "cuda" or (name == "auto" and torch.cuda.is_available()):
        name = f"cuda:{os.environ.get('LOCAL_RANK', 0)}"
    device = torch.device("cpu" if name == "auto" else name)
    counts = {"cpu": lambda: 1, "cuda": torch.cuda.device_count, "mps": torch.mps.device_count}
    if (device.index or 0) >= counts[device.type]():
        origin = blueprint.config.section("model").origin
        raise ConfigError(f'torch finds no device "{name}" on this machine.', "device", origin)
    return device


def is_shard(tensor: Tensor) -> bool:
    return hasattr(tensor, "full_tensor")  # Importing `DTensor` takes a second.


def whole(tensor: Tensor) -> Tensor:
    """For a shard, all processes must ask together."""
    return cast("Any", tensor).full_tensor() if is_shard(tensor) else tensor


def refuse_shared_gpu(own: str) -> None:
    """Objects go over gloo. NCCL would fail or hang."""
    gpus: list[Any] = [None] * dist.get_world_size()
    dist.all_gather_object(gpus, own)
    if len(set(gpus)) < len(gpus):
        raise ConfigError(
            "several processes would use one GPU. Set device = cuda, without a number, which "
            "gives each its own. CUDA_VISIBLE_DEVICES chooses among them."
        )


def _connect() -> None:
    try:
        dist.init_process_group("cpu:gloo,cuda:nccl" if torch.cuda.is_available() else "gloo")
    except RuntimeError as error:
        raise RunError(
            f"the processes cannot reach each other: {str(error).splitlines()[0]}. On several "
            "machines, set GLOO_SOCKET_IFNAME to the network device that joins them, such as eth0."
        ) from error
    atexit.register(_disconnect)


def _disconnect() -> None:
    """Gloo's threads outlive the group, and cannot be joined. They need the GIL to free the last
    exchange's tensors, and abort the process if Python is ending by then (pytorch#190489)."""
    if dist.is_initialized():
        dist.destroy_process_group()
    time.sleep(0.25)


@dataclass(frozen=True)
class Processes(Team):
    """With one process, every method is trivial."""

    device: torch.device = _CPU

    @classmethod
    def join(cls, device: torch.device = _CPU) -> "Processes":
        if Team.of_this_process().size == 1:
            return cls(device=device)
        if not dist.is_initialized():
            _connect()
        if device.type == "cuda":
            torch.cuda.set_device(device)
            refuse_shared_gpu(str(torch.cuda.get_device_properties(device).uuid))
        return cls(dist.get_rank(), dist.get_world_size(), device)

    def refuse_differences(self, facts: Mapping[str, str]) -> None:
        """All processes must have been given the same job."""
        everyone = self.gather_objects(facts)
        for rank, theirs in enumerate(everyone):
            first = everyone[0]
            if names := [n for n in {**first, **theirs} if first.get(n) != theirs.get(n)]:
                raise ConfigError(
                    f"process {rank} differs from process 0 in: {listing(names)}. Give all the "
                    "same config and the same data."
                )

    def share(self, samples: int) -> range:
        """This process's part of a batch. The leader's is never empty."""
        each, longer = divmod(samples, self.size)
        start = self.rank * each + min(self.rank, longer)
        return range(start, start + each + (self.rank < longer))

    def add_up(self, numbers: list[float]) -> list[float]:
        if self.size == 1 or not numbers:
            return numbers
        sums = torch.tensor(numbers, dtype=torch.float64, device=self.device)
        dist.all_reduce(sums)
        return sums.tolist()

    def gather(self, *numbers: float) -> list[list[float]]:
        """The numbers of each process."""
        width, table = len(numbers), [0.0] * self.size * len(numbers)
        table[self.rank * width : (self.rank + 1) * width] = numbers
        table = self.add_up(table)
        return [table[start : start + width] for start in range(0, len(table), width)]

    def gather_objects(self, own: T) -> list[T]:
        everyone = [own] * self.size
        if self.size > 1:
            dist.all_gather_object(everyone, own)
        return everyone

    def copy_from_leader(self, tensors: Iterable[Tensor]) -> None:
        for tensor in filterfalse(is_shard, tensors) if self.size > 1 else ():
            received = tensor.detach().contiguous()
            dist.broadcast(received, 0)
            tensor.detach().copy_(received)

    def on_leader(self, action: Callable[[], T]) -> T:
        """Only the leader does it. All get its result or its error, so none waits in vain."""
        if self.size == 1:
            return action()
        outcome: list[Any] = [None, None]
        if self.leads:
            try:
                outcome[0] = action()
            except TrainerError as error:
                outcome[1] = (type(error), str(error))
        dist.broadcast_object_list(outcome, 0)
        if outcome[1]:
            raise outcome[1][0](outcome[1][1])
        return outcome[0]  # type: ignore[no-any-return]

    @contextmanager
    def reporting_lost_contact(self) -> Iterator[None]:
        """When one process fails, its own message should stand out from those of the others."""
        try:
            yield
        except (RuntimeError, RunError) as error:
            # Gloo's errors have no class of their own.
            if self.size > 1 and (isinstance(error, dist.DistError) or "gloo" in str(error)):
                raise RunError(f"process {self.rank} lost contact with another one.") from error
            raise


def on_leader(action: Callable[[], T]) -> T:
    """Under `torchrun`, all call this together, and get the first one's result or error."""
    return Processes.join().on_leader(action)
