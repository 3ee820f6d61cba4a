"""Trains a small model with an optimizer, as a user's run would."""

import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import torch
from torch import nn

from trainer.api import Layer, Model, Optimizer, Scheduler, Specs
from trainer_testing.isolation import (
    PluginSource,
    blueprint_of,
    isolated_registry,
    refusals_fail,
    require,
)

_CONFIG = """
[model]\nloss = mse\nbatch_size = 8\nepochs = 4
[first]\ntype = fully_connected\ninput_shape = 4\nunit = 6\nactivation = tanh
[hidden]\ntype = fully_connected\nunit = 6\nactivation = tanh
[middle]\ntype = identity
[last]\ntype = fully_connected\nunit = 2
"""


class _IdleWeight(Layer):
    name = "idle_weight"

    def build(self, inputs: Specs) -> nn.Module:
        module = nn.Identity()
        module.weight = nn.Parameter(torch.ones(2, 2))
        return module


class _LaterShare(Scheduler):
    name = "later_share"

    learning_rate: float
    share: float

    def rate(self, step: int) -> float:
        return self.learning_rate * (self.share if step else 1)


def check_optimizer(
    optimizer: type[Optimizer],
    *,
    keys: Mapping[str, Any] | None = None,
    plugins: Iterable[PluginSource] = (),
) -> None:
    """Check an optimizer on a small regression with one loss.

    It must lower the loss, heed `lr` in its groups, resume bit for bit, and bear with a weight
    that gets no gradient.

    Args:
        keys: The keys of `[optimizer]`.
        plugins: What else it needs, beside trainer's own plugins.
    """
    registry = isolated_registry(*plugins, optimizer, _IdleWeight, _LaterShare)
    section = {f"optimizer.{k}": v for k, v in {"type": optimizer.name, **(keys or {})}.items()}
    x = torch.randn(16, 4, generator=torch.Generator().manual_seed(0))
    y = x[:, :2] - x[:, 2:]

    def trained(changes: Mapping[str, Any], out: Path | None = None) -> Model:
        model = Model(blueprint_of(_CONFIG, registry, {**section, **changes}))
        model.fit(x, y, out=out, resume=out is not None, quiet=True)
        return model

    with refusals_fail(f'a run with the optimizer "{optimizer.name}" fails'):
        before = Model(blueprint_of(_CONFIG, registry, section)).evaluate(x, y)["loss"]
        unbroken = trained({})
        after = unbroken.evaluate(x, y)["loss"]
        require(after < before, f"the loss does not fall: it goes from {before} to {after}.")

        rate = optimizer.parse(keys or {}).learning_rate
        schedule = {"scheduler.type": _LaterShare.name, "scheduler.learning_rate": rate}
        require(
            not _same(*(trained({**schedule, "scheduler.share": share}) for share in (1, 0.5))),
            'a scheduler has no effect. Read "lr" from param_groups in each step.',
        )
        with tempfile.TemporaryDirectory() as folder:
            trained({"model.epochs": 2}, Path(folder))
            require(
                _same(trained({}, Path(folder)), unbroken),
                "a resumed run differs from an unbroken one. Keep all that changes in state or "
                "param_groups, and draw random numbers from torch's default generator.",
            )
    with refusals_fail("a run fails if a weight has no gradient"):
        trained({"middle.type": _IdleWeight.name})


def _same(first: Model, second: Model) -> bool:
    return all(map(torch.equal, first.weights.values(), second.weights.values()))
