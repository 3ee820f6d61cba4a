"""A plugin's second version renames one weight, splits one, joins two and adds one."""

import shutil

import numpy as np
import pytest
import torch
from torch import nn

import trainer
from trainer.api import Layer, Optimizer

MODEL = """
[model] | loss = mse | batch_size = 4 | epochs = 2
[optimizer] | type = adam | learning_rate = 0.1
[x] | type = input | input_shape = 3
[gate] | type = gate
[y] | type = fully_connected | unit = 1
"""
X, Y = np.split(np.random.default_rng(0).random((8, 4), "float32"), [3], axis=1)


class Weighted(nn.Module):
    def __init__(self, formula, **shapes):
        super().__init__()
        self.formula = formula
        for name, shape in shapes.items():
            self.register_parameter(name, nn.Parameter(torch.rand(shape)))

    def forward(self, x):
        return self.formula(self, x)


class First(Layer):
    name = "gate"

    def build(self, inputs):
        def formula(w, x):
            return (x * w.both[0] + w.low) * (x * w.both[1] + w.high) * w.gain

        return Weighted(formula, both=(2, 3), low=3, high=3, gain=(), spare=2)


class Second(Layer):
    name = "gate"

    def build(self, inputs):
        def formula(w, x):
            return (x * w.left + w.shifts[0]) * (x * w.right + w.shifts[1]) * w.scale

        return Weighted(formula, left=3, right=3, shifts=(2, 3), scale=(), unused=2, added=2)

    def upgrade_weights(self, stored, inputs):
        return {
            "left": stored["both"][0],
            "right": stored["both"][1],
            "shifts": torch.stack([stored["low"], stored["high"]]),
            "scale": stored["gain"],
            "unused": stored["spare"],  # The optimizer has no state for it.
            "added": torch.ones(2),
        }


class Factored(Optimizer):
    name = "factored"

    def build(self, parameters):
        return torch.optim.Adafactor(parameters)


def resumed(source, layer, out, **overrides):
    model = trainer.load(source, plugins=[layer], overrides={"model.epochs": 4, **overrides})
    model.fit(X, Y, out=out, resume=True, quiet=True)
    return model


@pytest.fixture
def first(load, tmp_path):
    model = load(MODEL, plugins=[First])
    model.fit(X, Y, out=tmp_path / "run", quiet=True)
    return model


@pytest.mark.parametrize(
    ("source", "weights"),
    [("run", None), ("model.ini", "run"), ("model.ini", "run/weights.safetensors")],
)
def test_old_weights_predict_the_same(source, weights, first, tmp_path):
    model = trainer.load(
        tmp_path / source, plugins=[Second], weights=weights and tmp_path / weights
    )
    np.testing.assert_array_equal(model.predict(X), first.predict(X))


@pytest.mark.parametrize("source", ["run", "model.ini"])
def test_resuming_ends_as_the_old_layer_would(source, first, tmp_path):
    run, copy = tmp_path / "run", shutil.copytree(tmp_path / "run", tmp_path / "copy")
    expected = resumed(copy, First, copy).predict(X)
    resumed(tmp_path / source, Second, run, **{"model.epochs": 3})
    np.testing.assert_array_equal(resumed(run, Second, run).predict(X), expected)
    assert not np.array_equal(expected, first.predict(X))


def test_an_upgrade_hides_no_other_change(first, tmp_path):
    with pytest.raises(trainer.ConfigError, match=r"changed since it started: \[gate\]"):
        resumed(tmp_path / "run", Second, tmp_path / "run", **{"gate.trainable": False})


def test_state_that_cannot_be_split_is_refused(load, tmp_path):
    config, run = MODEL.replace("adam | learning_rate = 0.1", "factored"), tmp_path / "run"
    load(config, plugins=[First, Factored]).fit(X, Y, out=run, quiet=True)
    with pytest.raises(trainer.ConfigError, match="for both cannot be split or joined"):
        trainer.load(run, plugins=[Second, Factored]).fit(X, Y, out=run, resume=True, quiet=True)
