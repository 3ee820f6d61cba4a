"""Optimizers, with NNTrainer's defaults and arithmetic."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING

from trainer.api import Field, Optimizer, Stepper, lazy_module

if TYPE_CHECKING:
    from torch import nn

    from trainer_optim import optimizers_torch
else:
    optimizers_torch = lazy_module("trainer_optim.optimizers_torch")


class Sgd(Optimizer):
    """Stochastic gradient descent."""

    name = "sgd"

    learning_rate: float = Field(0.0001, ge=0, description="The rate, if there is no scheduler.")
    momentum: float = Field(0, ge=0, lt=1, description="The share of the last update that is kept.")

    def build(self, parameters: list[nn.Parameter]) -> Stepper:
        return optimizers_torch.SgdStepper(
            parameters, self.learning_rate, self.momentum, fused=True
        )

    def build_unfused(self, parameters: Mapping[str, nn.Parameter]) -> list[Stepper]:
        weights, rate = list(parameters.values()), self.learning_rate
        return [optimizers_torch.SgdStepper(weights, rate, self.momentum, fused=False)]


class Adam(Optimizer):
    """Adam. Its epsilon is added before the bias correction, unless `torch_ref` is set."""

    name = "adam"

    beta1: float = Field(0.9, ge=0, lt=1, description="The memory of the gradients' mean.")
    beta2: float = Field(0.999, ge=0, lt=1, description="The memory of their squares' mean.")
    epsilon: float = Field(1e-7, gt=0, description="Added to the denominator.")
    torch_ref: bool = Field(False, description="Add epsilon after the correction, as PyTorch does.")

    @property
    def decoupled_decay(self) -> float:
        return 0

    def corrected_epsilon(self, count: int) -> float:
        """What is added after the bias correction, in a weight's update number `count`."""
        corrects_first = self.torch_ref and not self.decays_weights
        return self.epsilon if corrects_first else self.epsilon / math.sqrt(1 - self.beta2**count)

    def build(self, parameters: list[nn.Parameter]) -> Stepper:
        return optimizers_torch.AdamStepper(self, parameters, fused=True)

    def build_unfused(self, parameters: Mapping[str, nn.Parameter]) -> list[Stepper]:
        return [optimizers_torch.AdamStepper(self, list(parameters.values()), fused=False)]


class AdamW(Adam):
    """Adam with a decay of all weights that does not pass through the moments."""

    name = "adamw"
    decays_weights = True

    epsilon: float = Field(1e-8, gt=0, description="Added to the denominator.")
    weight_decay: float = Field(
        0, ge=0, description="Times the rate, the share that a weight loses."
    )
    torch_ref: bool = Field(False, description="Has no effect here, as in NNTrainer.")

    @property
    def decoupled_decay(self) -> float:
        return self.weight_decay
