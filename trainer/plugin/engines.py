"""The component that decides where weights lie, and how a batch becomes gradients."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Protocol

from trainer.graph.graph import Node
from trainer.plugin.batches import Batch
from trainer.plugin.formats import Blueprint, Extension

if TYPE_CHECKING:
    from torch import Tensor, nn

#: For some terms, a batch and each term's share of it: adds to the gradients, and gives the means.
Backward = Callable[[tuple[str, ...], Batch, "Sequence[Tensor | float]"], "list[Tensor]"]


class Shards(Protocol):
    """Each process has a part of each weight, as a `DTensor`. All call these methods together."""

    def split(self, node: Node, module: nn.Module) -> None:
        """Leave a module with this process's part."""

    def write(self, path: Path, tensors: Mapping[str, Tensor], metadata: Mapping[str, str]) -> None:
        """The file of `write_tensors`, on the first process's machine."""

    def read(self, path: Path) -> tuple[dict[str, Tensor], dict[str, str]]:
        """As `read_tensors`, with parts of the tensors that have a weight's shape."""


class Engine(Extension):
    """An extension that changes how training runs, and not its result."""

    kind = "engine"
    #: The names of its speed-ups, for `disable_rewrites`.
    rewrites: ClassVar[Sequence[str]] = ()

    def running(self, blueprint: Blueprint, *, frugal: bool) -> AbstractContextManager[object]:
        """Around a run. If it is `frugal`, as under a memory budget, memory counts before speed."""
        return nullcontext()

    def wrap(
        self, backward: Backward, blueprint: Blueprint, modules: nn.ModuleList, samples: int
    ) -> Backward:
        """What to call in its place, on the modules of `graph.walk()`, mostly for that many."""
        return backward

    def shards(self, blueprint: Blueprint) -> Shards | None:
        """For a model that no process is to hold whole."""
        return None
