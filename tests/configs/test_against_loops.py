"""The VAE, distillation and multi-task configs against hand-written loops, a batch per epoch."""

import zlib

import numpy as np
import pytest
import torch
from torch.nn import functional

import trainer

STEPS = 4
X = torch.rand(16, 64, generator=torch.Generator().manual_seed(0)) * 16
DIGITS = torch.arange(16) % 10


@pytest.fixture
def compare(repository):
    """`loss_of` gets a function that applies a dense section, the weights, and the step's rows."""

    def run(name, rate, loss_of, *data):
        model = trainer.load(
            repository / "configs" / name,
            overrides={"model.epochs": STEPS, "train_set.validation_split": 0},
        )
        weights = {name: w.clone().requires_grad_() for name, w in model.weights.items()}
        optimizer, losses = torch.optim.Adam(weights.values()), []

        def dense(section, x):
            return functional.linear(x, weights[f"{section}.weight"], weights[f"{section}.bias"])

        for step in range(STEPS):
            # Random numbers go to the rows in their shuffled order.
            order = np.random.RandomState(np.random.SeedSequence([0, step]).generate_state(4))
            torch.manual_seed(zlib.crc32(f"0 {step} 0".encode()))
            losses.append(loss_of(dense, weights, order.permutation(16)))
            optimizer.zero_grad()
            losses[-1].backward()
            # NNTrainer's Adam adds its epsilon before the bias correction.
            optimizer.param_groups[0] |= {
                "lr": rate,
                "eps": 1e-7 / (1 - 0.999 ** (step + 1)) ** 0.5,
            }
            optimizer.step()

        history = model.fit(*data, quiet=True)

        assert history.train_loss == pytest.approx([loss.item() for loss in losses], 1e-5)
        torch.testing.assert_close(model.weights, weights, atol=1e-4, rtol=0)

    return run


def test_the_vae(compare):
    def loss_of(dense, weights, rows):
        x = X[rows] / 16
        hidden = dense("encoder", x).relu()
        mean, log_variance = dense("mean", hidden), dense("log_variance", hidden)
        posterior = torch.distributions.Normal(mean, (log_variance / 2).exp())
        decoded = dense("decoded", dense("decoder", posterior.rsample()).relu())
        divergence = torch.distributions.kl_divergence(posterior, torch.distributions.Normal(0, 1))
        return functional.binary_cross_entropy_with_logits(decoded, x) + 0.03 * divergence.mean()

    compare("vae.ini", 0.001, loss_of, X)


def test_distillation(compare):
    def loss_of(dense, weights, rows):
        x, digits = X[rows] / 16, DIGITS[rows]
        student = dense("guess", dense("small", x).relu())
        teacher = dense("knowledge", dense("wide", x).relu())
        imitation = 9 * functional.cross_entropy(student / 3, (teacher.detach() / 3).softmax(1))
        own = functional.cross_entropy(student, digits) + functional.cross_entropy(teacher, digits)
        return own + 2 * imitation

    compare("distill.ini", 0.005, loss_of, X, {"student": DIGITS, "teacher": DIGITS})


def test_two_tasks(compare):
    standard = (X - X.mean(0)) / X.std(0, correction=0)

    def loss_of(dense, weights, rows):
        norm = [weights[name] for name in weights if name.startswith("body/")]
        body = functional.layer_norm(dense("body", standard[rows, :63]), [128], *norm, 0.001)
        body = functional.dropout(body.relu(), 0.1)
        pixel = functional.huber_loss(dense("value", body), standard[rows, 63:])
        return functional.cross_entropy(dense("scores", body), DIGITS[rows]) + 2 * pixel

    compare("multitask.ini", 0.003, loss_of, X[:, :63], {"digit": DIGITS, "pixel": X[:, 63]})


@pytest.mark.parametrize("name", ["vae.ini", "distill.ini", "multitask.ini"])
def test_it_is_short(repository, name):
    assert len((repository / "configs" / name).read_text().splitlines()) < 60
