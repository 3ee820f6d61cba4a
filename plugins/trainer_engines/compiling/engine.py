"""Chooses how a model is compiled."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

from trainer.api import (
    Backward,
    Blueprint,
    ConfigError,
    Diagnostics,
    Engine,
    Team,
    lazy_module,
    plan_training,
    warn,
)
from trainer_engines.compiling import names
from trainer_engines.compiling.toolchain import MICROSOFTS, find_compiler, missing

if TYPE_CHECKING:
    from torch import nn

    from trainer_engines.compiling import dynamo, replay
else:
    dynamo = lazy_module("trainer_engines.compiling.dynamo")
    replay = lazy_module("trainer_engines.compiling.replay")


class Compiling(Engine):
    """What `compile = true` does."""

    name = "compiling"
    gives_way = internal = True
    rewrites = names.ALL

    def check(self, blueprint: Blueprint, diagnostics: Diagnostics) -> None:
        settings, origin = blueprint.settings.model, blueprint.config.section("model").origin
        with suppress(ConfigError):  # A budget that is out of reach has its own message.
            is_planned = settings.compile and settings.memory_budget
            if is_planned and len(plan_training(blueprint).segments) > 1:
                # A compiler would keep what is meant to be computed twice.
                message = "compile cannot work with a memory_budget that recomputes activations."
                advice = "Raise the budget, or set compile = false."
                diagnostics.error(f"{message} {advice}", origin, "compile")

    def wrap(
        self, backward: Backward, blueprint: Blueprint, modules: nn.ModuleList, samples: int
    ) -> Backward:
        settings = blueprint.settings.model
        if not settings.compile:
            return backward
        on_cpu, compiler = all(weight.is_cpu for weight in modules.parameters()), find_compiler()
        is_simple = on_cpu and settings.precision == "fp32" and Team.of_this_process().size == 1
        if is_simple and compiler != MICROSOFTS and names.WHOLE_PASS not in blueprint.rewrites_off:
            return replay.Replay(backward, blueprint, modules, samples)
        if on_cpu and not compiler:
            warn(f"compile = true cannot work here, so training goes on without it: {missing()}.")
            return backward
        return dynamo.compiled(backward, blueprint)
