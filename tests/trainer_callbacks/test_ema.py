import signal

import pytest
import torch
from torch import nn

from trainer.api import Callback

NET = """
    [Model] | loss = mse | epochs = {epochs} | batch_size = {batch}
    [Optimizer] | type = sgd | learning_rate = 0.1
    [callbacks.ema] | decay = 0.8
    [fixed] | type = fully_connected | input_shape = 3 | unit = 3 | trainable = false
    [norm] | type = batch_normalization | momentum = 0.9 | epsilon = 0.001
    [out] | type = fully_connected | unit = 1
"""
X = torch.randn(12, 3, generator=torch.Generator().manual_seed(0))
Y = X.sum(1, keepdim=True)


def average(values, decay):
    shares = [decay**age for age in reversed(range(len(values)))]
    return sum(share * value for share, value in zip(shares, values, strict=True)) / sum(shares)


def test_the_result_and_validation_are_the_average_of_a_hand_written_loop(load):
    model = load(NET.format(epochs=6, batch=12))
    fixed, norm, out = nn.Linear(3, 3), nn.BatchNorm1d(3, 0.001, 0.1), nn.Linear(3, 1)
    net, start = nn.Sequential(fixed.requires_grad_(False), norm, out), model.weights
    for name, layer in {"fixed": fixed, "out": out}.items():
        layer.load_state_dict({key: start[f"{name}.{key}"] for key in ("weight", "bias")})
    stepper, states, losses = torch.optim.SGD(net.parameters(), 0.1), [], []
    for _ in range(6):
        stepper.zero_grad()
        losses.append(nn.functional.mse_loss(net(X), Y))
        losses[-1].backward()
        stepper.step()
        norm.running_var -= 0.1 * fixed(X).var(0) / len(X)  # Ours is the biased variance.
        states.append({name: x.clone() for name, x in net.state_dict().items()})
    net.load_state_dict({name: average([s[name] for s in states], 0.8) for name in states[0]})
    expected = net.eval()(X).detach()

    history = model.fit(X, Y, validation=(X, Y), quiet=True)

    assert history.train_loss == pytest.approx([loss.item() for loss in losses], rel=1e-5)
    torch.testing.assert_close(torch.as_tensor(model.predict(X)), expected)
    valid_loss = nn.functional.mse_loss(expected, Y).item()
    assert history.epochs[-1]["valid_loss"] == pytest.approx(valid_loss, rel=1e-5)


def test_it_resumes_within_an_epoch_and_holds_no_frozen_weights(load, tmp_path):
    averaged = set()

    class Interrupt(Callback):
        name = "interrupt"

        def on_step(self, run, step):
            averaged.update(run.state["ema"]["averages"])
            if step.index == 4:
                signal.raise_signal(signal.SIGINT)

    def fit(**options):
        model = load(NET.format(epochs=3, batch=4) + "[callbacks.interrupt]", plugins=[Interrupt])
        model.fit(X, Y, quiet=True, **options)
        return model.weights

    with pytest.raises(KeyboardInterrupt):
        fit(out=tmp_path / "run")
    resumed, unbroken = fit(out=tmp_path / "run", resume=True), load(NET.format(epochs=3, batch=4))
    unbroken.fit(X, Y, quiet=True)

    torch.testing.assert_close(resumed, unbroken.weights, rtol=0, atol=0)
    assert averaged == {name for name in resumed if not name.startswith("fixed.")}


def test_keep_best_keeps_the_best_average(fit):
    model, _ = fit("[callbacks.keep_best]\n[callbacks.ema]\ndecay = 0.9\n")
    weights = [1 - 0.9**epoch for epoch in range(1, 21)]
    averages = [average(weights[:epoch], 0.9) for epoch in range(1, 21)]

    best = min(averages, key=lambda weight: abs(weight - 0.4))
    assert model.weights["y.weight"].item() == pytest.approx(best)


def test_after_epochs_without_it_the_average_starts_again(fit):
    fit("[callbacks.ema]\n", epochs=2)
    fit("", epochs=4, resume=True)
    model, _ = fit("[callbacks.ema]\n", epochs=5, resume=True)

    assert model.weights["y.weight"].item() == pytest.approx(1 - 0.9**5)
