"""No speed rewrite can be seen by a plugin or a caller, and each can be switched off."""

import numpy as np
import pytest
import torch

import trainer
from trainer import api
from trainer.realize import rewrites

NET = """
[model] | loss = mse | batch_size = 6 | epochs = 2
[optimizer] | type = adam | learning_rate = 0.01
[a] | type = conv2d | input_shape = 3:8:8 | filters = 4 | kernel_size = 3 | freeze = true
[b] | type = conv2d | filters = 8 | kernel_size = 3 | padding = same | activation = relu
[pool] | type = pooling2d | pooling = max | pool_size = 2
[drop] | type = dropout | dropout_rate = 0.3
[turn] | type = permute | direction = 2, 3, 1
[again] | type = dropout | dropout_rate = 0.3
[view] | type = view
[wide] | type = fully_connected | unit = 64 | activation = relu
[out] | type = fully_connected | unit = 2
"""
X, Y = (np.random.default_rng(0).normal(size=size) for size in [(13, 3, 8, 8), (13, 2)])
sizes = []


class View(api.PureLayer):
    name = "view"

    def forward(self, x):
        sizes.append(len(x))
        return x.view(len(x), 1, 1, -1)


@pytest.fixture
def net(load):
    return lambda text=NET, *more, **overrides: load(
        text, plugins=[View, *more], overrides={f"model.{k}": v for k, v in overrides.items()}
    )


def trained(model, x=X, y=Y):
    model.fit(x, y, quiet=True)
    return model.weights


def test_switching_one_off_or_all_changes_no_result(net, registry):
    expected = trained(net())
    assert all(weight.is_contiguous() for weight in expected.values())
    for name in [*rewrites.names(registry), "all"]:
        model = net(disable_rewrites=name)
        torch.testing.assert_close(trained(model), expected, rtol=1e-4, atol=1e-5)
        made = {change.realizer for change in model.blueprint.specialize("train").changes}
        assert name not in made
    assert made.isdisjoint(rewrites.names(registry))


def test_an_unknown_rewrite_is_refused(net):
    with pytest.raises(trainer.ConfigError, match='Did you mean "channels_last"'):
        net(disable_rewrites="channel_last")


def test_hooks_see_the_plain_model(net):
    model, seen = net(), {"a": [], "b": [], "b/activation": [], "wide": []}
    for name, outputs in seen.items():
        getattr(model.module, name).register_forward_hook(lambda m, x, y, to=outputs: to.append(y))

    torch.testing.assert_close(trained(model), trained(net()), rtol=1e-4, atol=1e-5)

    for outputs in seen.values():
        assert [len(y) for y in outputs] == [6, 6, 1] * 2
        assert all(y.is_contiguous() for y in outputs)
    torch.testing.assert_close(seen["b/activation"], [y.relu() for y in seen["b"]])
    assert seen["b"][0].min() < 0


def test_a_hook_that_a_callback_adds_runs_from_then_on(net):
    calls = []

    class Late(api.Callback):
        name = "late"

        def on_epoch_end(self, run):
            run.model.module.wide.register_forward_hook(lambda *_: calls.append(1))

    trained(net(NET + "[callbacks.late]", Late))
    assert len(calls) == 3


def test_a_hook_on_the_whole_module_is_pointed_out(net):
    model = net()
    model.module.register_forward_hook(lambda *_: None)
    with pytest.warns(trainer.TrainerWarning, match="only hooks on its layers"):
        trained(model)


def test_a_weight_that_the_user_froze_or_replaced_is_heeded(net):
    model = net()
    trained(model)
    model.module.wide.weight = fixed = torch.nn.Parameter(torch.ones(64, 200) / 200, False)
    history = model.fit(X, Y, validation=(X, Y), quiet=True)
    assert model.module.wide.weight is fixed
    assert (model.weights["wide.weight"] == 1 / 200).all()
    assert history["valid_loss"][-1] == pytest.approx(model.evaluate(X, Y)["loss"])


LARGE = """
[model] | loss = {} | batch_size = 64
[optimizer] | type = sgd | learning_rate = 0.1
[base] | type = conv2d | input_shape = 1:64:64 | filters = 1 | kernel_size = 1 | freeze = true
[conv] | type = conv2d | filters = 64 | kernel_size = 1 | activation = tanh
[pool] | type = pooling2d | pooling = global_average
[view] | type = view
[out] | type = fully_connected | unit = 1
"""
IMAGES = np.random.default_rng(0).normal(size=(64, 1, 64, 64)) + np.arange(64)[:, None, None, None]


class Spread(api.Loss, api.PureLayer):
    name = "spread"

    def loss(self, outputs, labels):
        return (outputs - labels).var()


@pytest.mark.parametrize(("loss", "sliced"), [("mse", True), ("spread", False)])
def test_a_batch_is_sliced_only_under_a_loss_that_is_a_mean(net, loss, sliced):
    labels = np.arange(64.0)[:, None] / 64
    expected = trained(net(LARGE.format(loss), Spread, disable_rewrites="all"), IMAGES, labels)
    assert sizes[-1] == 64
    found = trained(net(LARGE.format(loss), Spread), IMAGES, labels)
    # A bias's gradient is a float32 sum of 262,144 terms.
    torch.testing.assert_close(found, expected, rtol=0, atol=1e-4)
    assert (sizes[-1] < 64) == sliced


def test_micro_batch_under_such_a_loss_is_pointed_out(net):
    with pytest.warns(trainer.TrainerWarning, match="micro_batch changes its value"):
        trained(net(LARGE.format("spread"), Spread, micro_batch=32), IMAGES, np.arange(64.0))


def test_a_layer_that_promises_nothing_predicts_in_batches(net):
    class Silent(api.Layer):
        name = "silent"

        def forward(self, x):
            return x

    net(LARGE.format("mse") + "[end] | type = silent", Silent, batch_size=8).predict(IMAGES)
    assert sizes[-8:] == [8] * 8
