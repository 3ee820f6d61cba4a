"""The key, and what it does not go with."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING

from trainer.api import Blueprint, Diagnostics, Engine, Field, Shards, Team, lazy_module, warn

if TYPE_CHECKING:
    from trainer_engines.sharding import fsdp
else:
    fsdp = lazy_module("trainer_engines.sharding.fsdp")


class Sharding(Engine):
    """Shares out weights, gradients and the optimizer's state among processes, with FSDP2."""

    name = "sharding"
    gives_way = True

    shard: bool = Field(False, description="Under `torchrun`, no process holds the whole model.")

    def check(self, blueprint: Blueprint, diagnostics: Diagnostics) -> None:
        settings, origin = blueprint.settings.model, blueprint.config.section("model").origin
        for key in ("compile", "memory_budget") if self.shard else ():
            if getattr(settings, key):
                diagnostics.error(f"use shard or {key}, not both.", origin, "shard")

    def shards(self, blueprint: Blueprint) -> Shards | None:
        return fsdp.Fsdp(blueprint) if self.shard and Team.of_this_process().size > 1 else None

    def running(self, blueprint: Blueprint, *, frugal: bool) -> AbstractContextManager[object]:
        if self.shard and Team.of_this_process().size == 1:
            warn("shard = true does nothing in one process. Start several, with torchrun.")
        return nullcontext()
