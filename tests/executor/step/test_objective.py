"""Losses that a plugin can write, against hand-written PyTorch."""

import numpy as np
import pytest
import torch
from torch.nn import functional

import trainer
from trainer import api

START = """
[model] | batch_size = 6
[optimizer] | type = sgd | learning_rate = 1
[x] | type = input | input_shape = 1:2:3
[fc] | type = fully_connected | unit = 3
"""
RANDOM = np.random.default_rng(0)
X, Y = (torch.tensor(RANDOM.normal(size=(6, 1, 2, 3))).float() for _ in range(2))
WEIGHTS = torch.tensor([0, 1, 2, 3, 1, 0.5])


class Distance(api.Loss, api.PureLayer):
    name = "distance"
    input_count = (1, 2)

    skip: float | None = None

    @property
    def ignored_label(self):
        return self.skip

    def losses(self, outputs, labels):
        return (outputs - labels).abs()


class Triplet(api.Loss, api.PureLayer):
    name = "triplet"
    input_count = (3, 3)

    def loss(self, anchor, near, far):
        return functional.triplet_margin_loss(anchor.flatten(1), near.flatten(1), far.flatten(1))


class Total(api.Loss, api.PureLayer):
    name = "total"

    def label_spec(self, inputs):
        return api.TensorSpec([1, 1, 1])

    def loss(self, outputs, labels):
        return (outputs.sum((2, 3), keepdim=True) - labels).square().mean()


class Sparse(api.PureLayer):
    name = "sparse"

    def forward(self, x):
        return x.tanh(), x.abs()

    def declared_traits(self, inputs):
        return [api.AddsLoss("l1", 1)]


PLUGINS = [Distance, Triplet, Total, Sparse]
SLICINGS = pytest.mark.parametrize(
    "slicing", [{}, {"model.micro_batch": 4}], ids=["whole", "sliced"]
)


def assert_step(model, loss_of, *data, **options):
    """One step of SGD, and the loss before it. Gives the figures of that epoch."""
    weight, bias = (
        model.weights[f"fc.{name}"].clone().requires_grad_() for name in ("weight", "bias")
    )
    loss = loss_of(functional.linear(X, weight, bias))
    loss.backward()
    assert model.evaluate(*data, **options)["loss"] == pytest.approx(loss.item(), 1e-5)
    (figures,) = model.fit(*data, quiet=True, **options).epochs
    assert figures["train_loss"] == pytest.approx(loss.item(), 1e-5)
    torch.testing.assert_close(model.weights["fc.weight"], weight - weight.grad)
    return figures


@SLICINGS
def test_a_second_input_is_the_label_and_prediction_needs_none(load, slicing):
    text = START + "[target] | type = input | input_shape = 1:2:3\n"
    text += "[out] | type = distance | input_layers = fc, target"
    model = load(text, plugins=PLUGINS, overrides=slicing)
    assert_step(model, lambda y: (y - Y).abs().mean(), {"x": X, "target": Y})
    assert np.array_equal(model.predict(X), model.predict({"x": X, "target": Y}))
    assert [port.name for port in model.for_export().blueprint.inputs] == ["x"]
    with pytest.raises(trainer.DataError, match="no loss of this model takes a label"):
        model.fit({"x": X, "target": Y}, Y)


def test_a_loss_may_have_several_inputs(load):
    text = START + "[far] | type = sin | [out] | type = triplet | input_layers = fc, x, far"

    def expected(y):
        return functional.triplet_margin_loss(y.flatten(1), X.flatten(1), y.sin().flatten(1))

    assert_step(load(text, plugins=PLUGINS), expected, X)


def test_a_label_may_have_another_shape(load):
    model, totals = load(START + "[out] | type = total", plugins=PLUGINS), torch.arange(6.0)
    assert_step(model, lambda y: (y.sum((1, 2, 3)) - totals).square().mean(), X, totals)
    assert list(model.evaluate(X, totals)) == ["loss", "samples"]
    assert model.predict(X).shape == (6, 2, 3)


@SLICINGS
def test_a_layer_adds_a_term_and_each_is_logged(load, slicing):
    text = START + "[thin] | type = sparse | [out] | type = distance\n"
    model = load(
        text + "[free] | type = identity | input_layers = fc", plugins=PLUGINS, overrides=slicing
    )
    before = torch.tensor(model.predict(X)["free"])
    figures = assert_step(model, lambda y: (y.tanh() - Y).abs().mean() + y.abs().mean(), X, Y)
    assert figures["train_thin/l1/loss"] == pytest.approx(before.abs().mean().item())
    assert figures["train_out/loss"] + figures["train_thin/l1/loss"] == pytest.approx(
        figures["train_loss"]
    )


def test_weights_that_no_loss_reaches_are_pointed_out(load):
    text = (
        START
        + "[out] | type = mse | [stray] | type = fully_connected | input_layers = x | unit = 1"
    )
    with pytest.warns(trainer.TrainerWarning, match="No loss trains the weights of stray"):
        load(text)


@SLICINGS
def test_samples_count_by_their_weight_and_ignored_labels_not_at_all(load, slicing):
    model = load(START + "[out] | type = distance | skip = -99", plugins=PLUGINS, overrides=slicing)
    labels = torch.where(Y > 0.3, -99, Y)
    weights = WEIGHTS.view(6, 1, 1, 1) * (labels != -99)
    mae = model.evaluate(X, labels)["mae"]
    assert mae == pytest.approx(abs(model.predict(X) - Y[:, 0].numpy())[Y[:, 0] <= 0.3].mean())

    def expected(y):
        return ((y - Y).abs() * weights).sum() / weights.sum()

    assert_step(model, expected, X, labels, sample_weight=WEIGHTS)


def test_a_loss_that_cannot_weigh_is_named(load):
    with pytest.raises(trainer.ConfigError, match='"total" has no method losses'):
        load(START + "[out] | type = total", plugins=PLUGINS).fit(X, WEIGHTS, sample_weight=WEIGHTS)


def test_a_reparametrization_keeps_the_names_and_is_merged_on_export(load, tmp_path):
    class Gain(api.Reparametrization):
        fixes_weights = True

        def additions(self, weight, shape):
            return {"gain": (shape[0], 1)} if weight == "weight" else None

        def start(self, weight):
            return {"gain": torch.nn.Parameter(torch.ones(len(weight), 1))}

        def apply(self, weight, additions, training):
            return weight * additions["gain"]

    class WithGain(api.Realizer):
        name = "gain"
        gain: bool

        def realize(self, node, context):
            return [node.replace(reparametrizations=(*node.reparametrizations, Gain()))]

    base = load(START + "[out] | type = mse")
    base.fit(X, Y, out=tmp_path / "base", quiet=True)
    model = load(
        START + "gain = 1 | [out] | type = mse", plugins=[WithGain], weights=tmp_path / "base"
    )
    assert np.array_equal(model.predict(X), base.predict(X))

    model.fit(X, -Y, quiet=True)
    model.export(tmp_path / "merged.safetensors")

    gain = model.weights.pop("fc.weight_gain")
    assert all(torch.equal(model.weights[name], weight) for name, weight in base.weights.items())
    assert (gain != 1).all()
    plain = load(START + "[out] | type = mse", weights=tmp_path / "merged.safetensors")
    torch.testing.assert_close(plain.weights["fc.weight"], base.weights["fc.weight"] * gain)
    np.testing.assert_allclose(plain.predict(X), model.predict(X), atol=1e-6)


def test_one_label_for_several_values_can_be_ignored(load):
    model = load(START + "[out] | type = quantile | quantiles = 0.1, 0.5, 0.9 | ignore_label = -1")
    labels = Y[..., 0].abs()
    expected = model.evaluate(X[:4], labels[:4])["loss"]
    labels[4:] = -1
    assert model.evaluate(X, labels)["loss"] == pytest.approx(expected)
