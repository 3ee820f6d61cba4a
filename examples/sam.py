"""Sharpness-aware minimization: each update takes its gradient at the worst weights nearby.

Foret et al., "Sharpness-Aware Minimization for Efficiently Improving Generalization", 2021.
"""

import torch
from torch import nn

from trainer import api


class Sam(api.Optimizer):
    """SGD with momentum, on the gradient at a distance of `rho` uphill."""

    name = "sam"

    rho: float = 0.05
    momentum: api.Fraction = 0.9

    def build(self, parameters: list[nn.Parameter]) -> api.Stepper:
        return torch.optim.SGD(parameters, self.learning_rate, self.momentum)

    def run_update(self, update: api.Update, steppers: api.Steppers) -> None:
        update.backward()
        weights = [w for group in steppers[0].param_groups for w in group["params"]]
        weights = [weight for weight in weights if weight.grad is not None]
        start = [weight.detach().clone() for weight in weights]
        length = nn.utils.get_total_norm([weight.grad for weight in weights]) + 1e-12
        for weight in weights:
            weight.detach().add_(self.rho / length * weight.grad)
        update.backward(keep_statistics=True)
        for weight, value in zip(weights, start, strict=True):
            weight.detach().copy_(value)
        update.apply(*steppers)


@api.hookimpl
def trainer_components() -> list[type[api.Component]]:
    return [Sam]
