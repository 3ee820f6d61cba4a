"""The GAN and SAM against hand-written loops. With one batch per epoch, shuffling plays no part."""

import zlib
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

import trainer

EXAMPLES = Path(__file__).parents[2] / "examples"
GAN_PLUGINS = [EXAMPLES / "gan.py", EXAMPLES / "spirals.py"]
X = torch.tensor(np.random.default_rng(0).normal(size=(12, 2))).float()


def copied(weights, layers):
    """`layers` has a torch module for each section."""
    for section, module in layers.items():
        own = {n.removeprefix(f"{section}."): w for n, w in weights.items() if f"{section}." in n}
        module.load_state_dict(own, strict=False)
    return layers


def assert_same(weights, layers):
    for section, module in layers.items():
        for name, expected in module.state_dict().items():
            if name not in ("num_batches_tracked", "running_var"):
                torch.testing.assert_close(
                    weights[f"{section}.{name}"], expected, atol=1e-5, rtol=0
                )


def test_the_gan_takes_turns_as_a_plain_loop_does():
    model = trainer.load(EXAMPLES / "gan.ini", plugins=GAN_PLUGINS, overrides={"model.epochs": 4})
    layers, nets = {}, []
    for net, inputs, outputs in (("maker", 4, 2), ("critic", 2, 1)):
        first, second, last = nn.Linear(inputs, 32), nn.Linear(32, 32), nn.Linear(32, outputs)
        layers |= {f"{net}/hidden/0": first, f"{net}/hidden/1": second, f"{net}/last": last}
        nets.append(nn.Sequential(first, nn.LeakyReLU(), second, nn.LeakyReLU(), last))
    copied(model.weights, layers)
    (maker, critic), losses = nets, []
    for_maker, for_critic = (
        torch.optim.Adam(net.parameters(), 0.002, (0.5, 0.999)) for net in nets
    )

    def verdict(points, answer):
        return functional.binary_cross_entropy_with_logits(
            critic(points), torch.full((12, 1), answer)
        )

    for step in range(4):
        torch.manual_seed(zlib.crc32(f"0 {step} 0".encode()))
        made = maker(torch.randn(12, 4))
        for_critic.zero_grad()
        (verdict(X, 1.0) + verdict(made.detach(), 0.0)).backward()
        for_critic.step()
        for_maker.zero_grad()
        losses.append(verdict(made, 1.0))
        losses[-1].backward()
        for_maker.step()

    history = model.fit(X, quiet=True)

    assert_same(model.weights, layers)
    assert history["train_fool/loss"] == pytest.approx([loss.item() for loss in losses], 1e-5)


def test_the_gan_learns_where_the_points_are():
    model = trainer.load(EXAMPLES / "gan.ini", plugins=GAN_PLUGINS)
    real = next(model.data.examples().batches(10_000))[0][0]

    def energy_distance():
        torch.manual_seed(0)
        made = torch.tensor(model.predict(real))
        across, *within = (
            torch.cdist(a, b).mean() for a, b in [(real, made), (real, real), (made, made)]
        )
        return 2 * across - sum(within)

    untrained = energy_distance()
    model.fit(quiet=True)
    assert energy_distance() < untrained / 4


SAM = """
[model] | loss = mse | batch_size = 12 | epochs = 4
[optimizer] | type = sam | learning_rate = 0.1 | rho = 0.2
[hidden] | type = fully_connected | input_shape = 2 | unit = 5
[norm] | type = batch_normalization | activation = tanh
[out] | type = fully_connected | unit = 1
"""


def test_sam_takes_the_steps_of_a_plain_loop(load):
    model, y = load(SAM, plugins=[EXAMPLES / "sam.py"]), X.prod(1, keepdim=True)
    layers = {"hidden": nn.Linear(2, 5), "norm": nn.BatchNorm1d(5, 0.001), "out": nn.Linear(5, 1)}
    hidden, norm, out = copied(model.weights, layers).values()
    net, losses = nn.Sequential(hidden, norm, nn.Tanh(), out), []
    weights = list(net.parameters())
    optimizer = torch.optim.SGD(weights, 0.1, 0.9)
    for _ in range(4):
        norm.momentum = 0.01
        losses.append(functional.mse_loss(net(X), y))
        uphill = nn.utils.parameters_to_vector(torch.autograd.grad(losses[-1], weights))
        start = nn.utils.parameters_to_vector(weights).detach()
        nn.utils.vector_to_parameters(start + 0.2 * uphill / uphill.norm(), weights)
        norm.momentum = 0
        optimizer.zero_grad()
        functional.mse_loss(net(X), y).backward()
        nn.utils.vector_to_parameters(start, weights)
        optimizer.step()

    history = model.fit(X, y, quiet=True)

    assert_same(model.weights, layers)
    assert history.train_loss == pytest.approx([loss.item() for loss in losses], 1e-5)


def test_fp16_is_refused_with_an_update_of_ones_own(load):
    with pytest.raises(trainer.ConfigError, match='the optimizer "sam" would see'):
        load(SAM, plugins=[EXAMPLES / "sam.py"], overrides={"model.precision": "fp16"})


@pytest.mark.parametrize("name", ["gan.py", "gan.ini", "sam.py"])
def test_it_is_short(name):
    assert len((EXAMPLES / name).read_text().splitlines()) < 60
