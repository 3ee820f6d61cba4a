from functools import partial

import pytest
import torch
from sklearn.metrics import mean_pinball_loss
from torch.nn import functional

from trainer_layers.losses.values import Quantile

FORMULAS = {
    "mse": functional.mse_loss,
    "mae": functional.l1_loss,
    "huber": functional.huber_loss,
    "huber | delta = 0.3": partial(functional.huber_loss, delta=0.3),
}


@pytest.mark.parametrize("loss", ["mae", "huber"])
def test_the_model_key_names_them(trains_like, loss):
    x, y = torch.randn(6, 3), torch.randn(6, 2)
    trains_like("unit = 2", x, y, lambda out: FORMULAS[loss](out, y), f"loss = {loss}")


@pytest.mark.parametrize("loss", FORMULAS)
def test_an_ignored_label_does_not_count(trains_like, loss):
    x, y = torch.randn(6, 3), torch.randn(6, 2)
    y[1, 0] = y[4] = -99
    known, net = y != -99, f"unit = 2 | [end] | type = {loss} | ignore_label = -99"
    trains_like(net, x, y, lambda out: FORMULAS[loss](out[known], y[known]))


@pytest.mark.parametrize("loss", FORMULAS)
def test_a_second_input_is_the_label(trains_like, loss):
    x, net = torch.randn(6, 3), f"unit = 3 | [end] | type = {loss} | input_layers = net, x"
    trains_like(net, x, None, lambda out: FORMULAS[loss](out, x))


def test_minimize_adds_the_mean_of_its_input(trains_like):
    x, y = torch.randn(6, 3), torch.randn(6, 2)
    net = "unit = 2 | [end] | type = mse | [small] | type = minimize | input_layers = net"
    model = trains_like(net, x, y, lambda out: functional.mse_loss(out, y) + out.mean())
    assert model.predict(x).shape == (6, 2)


def test_quantile_is_the_mean_pinball_loss():
    outputs, labels, levels = torch.randn(20, 1, 1, 3), torch.randn(20, 1, 1, 1), (0.1, 0.5, 0.8)
    expected = [
        mean_pinball_loss(labels.flatten(), outputs[..., unit].flatten(), alpha=level)
        for unit, level in enumerate(levels)
    ]
    losses = Quantile(quantiles=levels).losses(outputs, labels)
    assert losses.mean((0, 1, 2)).tolist() == pytest.approx(expected)


def test_quantiles_of_a_standardized_label_are_in_its_units(load):
    model = load("""
        [Model] | epochs = 150 | batch_size = 101
        [Optimizer] | type = sgd | learning_rate = 1
        [train_set] | type = npz | path = absent.npz | standardize = true
        [net] | type = fully_connected | input_shape = 1 | unit = 3
        [end] | type = quantile | quantiles = 0.1, 0.5, 0.9
    """)
    x = torch.zeros(101, 1)
    model.fit(x, torch.arange(1000.0, 1101)[:, None], quiet=True)
    assert model.predict(x)[0] == pytest.approx([1010, 1050, 1090], abs=1)


@pytest.mark.parametrize(
    ("end", "message"),
    [
        ("mse | input_layers = net, x", "the second input is the label, and must be"),
        ("mae | input_layers = net, net | ignore_label = 0", "for a label from the data"),
        ("quantile | quantiles = 0.1, 0.5, 0.9", "3 quantiles need an input of width 3"),
        ("quantile | quantiles = 50", "between 0 and 1"),
    ],
)
def test_mistakes(mistakes, end, message):
    assert message in mistakes(f"""
        [x] | type = input | input_shape = 3
        [net] | type = fully_connected | unit = 2
        [end] | type = {end}
    """)
