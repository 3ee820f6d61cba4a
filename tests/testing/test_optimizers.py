import pytest
import torch

from trainer.api import Optimizer
from trainer.testing import check_optimizer, isolated_registry


def optimizer_with(change):
    """`change` gives what to subtract from a weight."""

    class Stepper(torch.optim.Optimizer):
        count = 0

        @torch.no_grad()
        def step(self):
            self.count += 1
            for group in self.param_groups:
                for weight in group["params"]:
                    weight -= change(self, group["lr"], weight.grad)

    class Subject(Optimizer):
        name = "subject"

        def build(self, parameters):
            return Stepper(parameters, {"lr": self.learning_rate})

    return Subject


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (lambda stepper, rate, gradient: -rate * gradient, "does not fall"),
        (lambda stepper, rate, gradient: 0.01 * gradient, "scheduler has no effect"),
        (lambda stepper, rate, gradient: rate / stepper.count * gradient, "resumed run differs"),
        (lambda stepper, rate, gradient: rate * gradient, "has no gradient"),
    ],
)
def test_a_broken_optimizer_is_caught(change, complaint):
    with pytest.raises(AssertionError, match=complaint):
        check_optimizer(optimizer_with(change))


@pytest.mark.parametrize("optimizer", isolated_registry().components(Optimizer))
def test_ours_pass(optimizer):
    check_optimizer(optimizer, keys={"learning_rate": 0.01})
