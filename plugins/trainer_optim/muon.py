"""Muon, and which weights it takes."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING

from trainer.api import (
    Blueprint,
    Diagnostics,
    Extension,
    Field,
    Name,
    Optimizer,
    Stepper,
    lazy_module,
    warn,
)
from trainer_optim.optimizers import AdamW

if TYPE_CHECKING:
    from torch import nn

    from trainer_optim import optimizers_torch
else:
    optimizers_torch = lazy_module("trainer_optim.optimizers_torch")

# The members of an ensemble have their weights under `LAYER/member0` and so on.
_MEMBER = re.compile(r"/member\d+(?=\.)")


class Muon(Optimizer):
    """Orthogonalized momentum for hidden matrices and filters, and `adamw` for other weights."""

    name = "muon"
    gives_way = True
    decays_weights = True

    momentum: float = Field(0.95, ge=0, lt=1, description="The memory of Muon's mean gradient.")
    weight_decay: float = Field(
        0, ge=0, description="Times the rate, the share that a weight loses."
    )
    adamw_layers: tuple[Name, ...] | None = Field(
        None,
        description="Sections whose matrices are left to AdamW: embeddings and heads. By default "
        "the first and the last layer that train a weight of two or more axes.",
    )
    beta1: float = Field(0.9, ge=0, lt=1, description="As for `adamw`.")
    beta2: float = Field(0.999, ge=0, lt=1, description="As for `adamw`.")
    epsilon: float = Field(1e-8, gt=0, description="As for `adamw`.")

    def build_named(self, parameters: Mapping[str, nn.Parameter]) -> list[Stepper]:
        return self._build(parameters, fused=True)

    def build_unfused(self, parameters: Mapping[str, nn.Parameter]) -> list[Stepper]:
        return self._build(parameters, fused=False)

    def _build(self, parameters: Mapping[str, nn.Parameter], fused: bool) -> list[Stepper]:
        hidden = self._hidden(parameters)
        others = [weight for name, weight in parameters.items() if name not in hidden]
        steppers: list[Stepper] = []
        if hidden:
            settings = self.learning_rate, self.momentum, self.weight_decay, fused
            steppers.append(optimizers_torch.MuonStepper(list(hidden.values()), *settings))
        else:
            warn("muon finds no hidden matrix, so AdamW trains all weights. See adamw_layers.")
        if others:
            adamw = AdamW(**self.model_dump(include=set(AdamW.model_fields)))
            steppers.append(optimizers_torch.AdamStepper(adamw, others, fused))
        return steppers

    def _hidden(self, parameters: Mapping[str, nn.Parameter]) -> dict[str, nn.Parameter]:
        matrices = (_MEMBER.sub("", name) for name, w in parameters.items() if w.dim() > 1)
        layers = [name.rpartition(".")[0] for name in matrices]
        outer = layers[:1] + layers[-1:] if self.adamw_layers is None else self.adamw_layers
        return {
            name: weight
            for name, weight in parameters.items()
            if optimizers_torch.suits_muon(weight) and not any(_owns(o, name) for o in outer)
        }


class CheckMuon(Extension):
    """Refuses `adamw_layers` that name no weights."""

    name = "check_muon"
    gives_way = True

    def check(self, blueprint: Blueprint, diagnostics: Diagnostics) -> None:
        optimizer = blueprint.settings.optimizer
        if not isinstance(optimizer, Muon):
            return
        origin, weights = blueprint.config.section("optimizer").origin, blueprint.weight_shapes
        for layer in optimizer.adamw_layers or ():
            if not any(_owns(layer, weight) for weight in weights):
                hint = diagnostics.suggest(layer, {name.partition(".")[0] for name in weights})
                diagnostics.error(f'"{layer}" has no weights.{hint}', origin, "adamw_layers")


def _owns(layer: str, weight: str) -> bool:
    names = weight, _MEMBER.sub("", weight)
    return any(name.startswith((f"{layer}.", f"{layer}/")) for name in names)
