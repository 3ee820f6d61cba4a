import math

import pytest
import torch
from torch import nn, optim

from trainer_optim.optimizers import Adam, AdamW, Sgd

MOMENTS = {"beta1": 0.8, "beta2": 0.9, "epsilon": 0.1}
THEIRS = {"lr": 0.1, "betas": (0.8, 0.9), "eps": 0.1, "foreach": False}


def weights_after_five_steps(build, before_step=lambda stepper, count: None):
    random = torch.Generator().manual_seed(0)
    filters = torch.randn(2, 3, 2, 2, generator=random).to(memory_format=torch.channels_last)
    weights = [nn.Parameter(filters), nn.Parameter(torch.randn(19, generator=random))]
    unused = nn.Parameter(torch.ones(2))
    stepper = build([*weights, unused])
    for count in range(1, 6):
        for weight in weights:
            weight.grad = None
            (weight.sin() * torch.randn(weight.shape, generator=random)).sum().backward()
        before_step(stepper, count)
        stepper.step()
    return [*weights, unused]


def move_epsilon(stepper, count):
    """NNTrainer adds epsilon before the bias correction, and PyTorch after it."""
    stepper.param_groups[0]["eps"] = 0.1 / math.sqrt(1 - 0.9**count)


@pytest.mark.parametrize("momentum", [0, 0.9])
def test_sgd_is_pytorchs(momentum):
    torch.testing.assert_close(
        weights_after_five_steps(Sgd(learning_rate=0.1, momentum=momentum).build),
        weights_after_five_steps(lambda weights: optim.SGD(weights, 0.1, momentum)),
    )


def test_adam_with_torch_ref_is_pytorchs():
    torch.testing.assert_close(
        weights_after_five_steps(Adam(learning_rate=0.1, torch_ref=True, **MOMENTS).build),
        weights_after_five_steps(lambda weights: optim.Adam(weights, **THEIRS)),
    )


@pytest.mark.parametrize(("ours", "decay"), [(Adam, {}), (AdamW, {"weight_decay": 0.3})])
def test_adam_and_adamw_differ_from_pytorchs_only_in_epsilon(ours, decay):
    theirs = {**THEIRS, "weight_decay": 0, **decay}
    torch.testing.assert_close(
        weights_after_five_steps(ours(learning_rate=0.1, **MOMENTS, **decay).build),
        weights_after_five_steps(lambda weights: optim.AdamW(weights, **theirs), move_epsilon),
    )


def test_adam_follows_the_rate_that_training_sets():
    def slow_down(stepper, count):
        stepper.param_groups[0]["lr"] = 0.1 / count

    torch.testing.assert_close(
        weights_after_five_steps(Adam(torch_ref=True, **MOMENTS).build, slow_down),
        weights_after_five_steps(lambda weights: optim.Adam(weights, **THEIRS), slow_down),
    )


def odd_weights():
    """Sliced, complex, 64-bit, with sparse gradients, and one that skips every other step."""
    random = torch.Generator().manual_seed(0)
    values = [torch.randn(6, 4, generator=random) for _ in range(5)]
    values[:3] = (
        values[0][1:5, :3],
        torch.view_as_complex(values[1].view(6, 2, 2)),
        values[2].double(),
    )
    return [nn.Parameter(value) for value in values]


@pytest.mark.parametrize("build", ["build_named", "build_unfused"])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (Sgd(learning_rate=0.1, momentum=0.9), lambda weights: optim.SGD(weights, 0.1, 0.9)),
        (
            Adam(learning_rate=0.1, torch_ref=True, **MOMENTS),
            lambda weights: optim.Adam(weights, **THEIRS),
        ),
    ],
    ids=["sgd", "adam"],
)
def test_odd_weights_move_as_in_pytorch(ours, theirs, build):
    results = []

    def by_name(weights):
        return getattr(ours, build)(dict(zip("abcde", weights, strict=True)))[0]

    for make, sparse in ((by_name, True), (theirs, False)):
        *always, table, sometimes = weights = odd_weights()
        stepper = make(weights)
        for count in range(5):
            rows = nn.functional.embedding(torch.tensor([count, 1]), table, sparse=sparse)
            used = [*always, rows, sometimes] if count % 2 else [*always, rows]
            for weight in weights:
                weight.grad = None
            sum(values.sin().abs().sum() for values in used).backward()
            stepper.step()
        results.append(weights)
    torch.testing.assert_close(*results)
