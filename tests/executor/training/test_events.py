import json

import numpy as np
import pytest
import torch

import trainer
from trainer import api

NET = """
[model] | loss = mse | batch_size = 4 | epochs = 2
[optimizer] | type = sgd
[LearningRateScheduler] | type = step | learning_rate = 0.1, 0.01 | iteration = 3
[callbacks.mine]
[base] | type = fully_connected | input_shape = 2 | unit = 2 | freeze = true
[out] | type = fully_connected | unit = 1
"""
X = np.random.default_rng(0).normal(size=(12, 2))
Y = X.sum(1)


def callback(**methods):
    return [type("Mine", (api.Callback,), {"name": "mine", "__module__": __name__, **methods})]


def test_each_step_is_told_and_logged_figures_join_the_history(load, tmp_path):
    steps = []

    def on_step(self, run, step):
        steps.append(step)
        run.log("index", step.index)

    plugins = callback(
        on_step=on_step, on_epoch_end=lambda self, run: run.log("late", run.total_steps)
    )
    history = load(NET, plugins=plugins).fit(X, Y, out=tmp_path / "run", quiet=True)

    assert [(step.index, step.rate) for step in steps] == list(enumerate([0.1] * 4 + [0.01] * 2))
    assert np.reshape([step.loss for step in steps], (2, 3)).mean(1) == pytest.approx(
        history.train_loss
    )
    assert (history["index"], history["late"]) == ([1, 4], [6, 6])
    stored = (tmp_path / "run" / "metrics.jsonl").read_text().splitlines()
    assert list(map(json.loads, stored)) == history.epochs


def test_a_figure_of_the_run_cannot_be_logged_over(load):
    plugins = callback(on_epoch_end=lambda self, run: run.log("train_loss", 0))
    with pytest.raises(trainer.RunError, match='"train_loss" is the run\'s own'):
        load(NET, plugins=plugins).fit(X, Y, quiet=True)


def test_a_failure_is_told_and_then_raised(load):
    seen = []

    def on_failure(self, run, error):
        seen.append(error)
        raise OSError("this must not hide the cause")

    plugins = callback(on_failure=on_failure, on_end=lambda self, run: seen.append("end"))
    with pytest.raises(trainer.RunError, match="NaN") as caught:
        load(NET, plugins=plugins).fit(X, Y * 1e30, quiet=True)
    assert seen == [caught.value]


def test_frozen_weights_that_change_in_a_step_are_not_cached(load):
    plugins = callback(
        on_step=lambda self, run, step: run.model.weights["base.weight"].data.mul_(0.9)
    )
    models = [
        load(NET, plugins=plugins, overrides=o) for o in ({}, {"model.disable_rewrites": "all"})
    ]
    fast, plain = (model.fit(X, Y, quiet=True).train_loss for model in models)
    assert fast == pytest.approx(plain)


def test_validation_and_the_result_use_the_weights_that_a_callback_offers(load, tmp_path):
    offered = {"out.weight": torch.zeros(1, 2), "out.bias": torch.zeros(1)}
    model = load(NET, plugins=callback(on_start=lambda self, run: run.use_weights(offered)))

    history = model.fit(X, Y, validation=(X, Y), out=tmp_path / "run", quiet=True)

    assert history["valid_loss"] == pytest.approx([np.square(Y).mean()] * 2)
    assert history.train_loss[1] < history.train_loss[0]
    assert not model.predict(X).any()
    assert not api.read_tensors(tmp_path / "run" / "weights.safetensors")[0]["out.weight"].any()
