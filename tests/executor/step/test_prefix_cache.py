import numpy as np
import pytest
import torch

from trainer.api import Callback, PureLayer

NET = """
[model] | loss = mse | batch_size = 4 | epochs = 3
[optimizer] | type = adam
[x] | type = input | input_shape = 1:4:4
[first] | type = {}
[count] | type = count
[base] | type = conv2d | filters = 2 | kernel_size = 3 | trainable = false | activation = relu
flatten = true
[side] | type = flatten | input_layers = x
[both] | type = concat | input_layers = base, side | axis = 3
[head] | type = fully_connected | unit = 1
"""
X, Y = (np.random.default_rng(0).normal(size=shape) for shape in [(10, 1, 4, 4), (10, 1)])
OFF = {"model.disable_rewrites": "prefix_cache"}
seen = []


class Count(PureLayer):
    name = "count"

    def forward(self, x):
        seen.append(len(x))
        return x


def samples_through_base(model, *data, **options):
    seen.clear()
    model.fit(*data, quiet=True, **options)
    return sum(seen)


@pytest.mark.parametrize(
    ("first", "passes"),
    [
        ("identity", 1),
        ("batch_normalization | freeze = true", 1),
        ("dropout | dropout_rate = 0.5 | freeze = true", 1),
        ("batch_normalization | trainable = false", 3),
        ("dropout | dropout_rate = 0.5", 3),
        ("preprocess_flip", 3),
        ("input | normalization = true", 3),
        ("conv2d | filters = 1 | kernel_size = 1", 3),
    ],
)
def test_only_what_never_changes_is_computed_once(first, passes, load):
    cached, plain = (load(NET.format(first), plugins=[Count], overrides=o) for o in ({}, OFF))
    assert samples_through_base(cached, X, Y) == 10 * passes
    assert samples_through_base(plain, X, Y) == 30
    torch.testing.assert_close(cached.weights, plain.weights)


def test_a_dataset_may_augment_and_so_is_not_cached(load):
    dataset = torch.utils.data.StackDataset(X, Y)
    assert samples_through_base(load(NET.format("identity"), plugins=[Count]), dataset) == 30


class Halving(torch.nn.Module):
    def forward(self, x):
        return x / 2 if self.training else x


class Moody(PureLayer):
    name = "moody"

    def build(self, inputs):
        return Halving()


class Shrink(Callback):
    name = "shrink"

    def on_epoch_end(self, run):
        run.model.weights["base.weight"].numpy()[:] /= 2


@pytest.mark.parametrize(
    ("text", "prepare"),
    [
        (NET.format("identity") + "[callbacks.shrink]", lambda model: None),
        (NET.format("moody"), lambda model: None),
        (NET.format("moody"), lambda model: model.module.train()),
        (NET.format("identity"), lambda model: model.module.base.requires_grad_()),
        (NET.format("identity").replace("epochs", "precision = bf16 | epochs"), lambda model: None),
    ],
    ids=["changed weights", "modes", "left in training mode", "unfrozen", "bf16"],
)
def test_the_cache_cannot_be_seen(load, text, prepare):
    results = []
    for overrides in ({}, OFF):
        model = load(text, plugins=[Count, Moody, Shrink], overrides=overrides)
        prepare(model)
        history = model.fit(X, Y, validation=(X[:3], Y[:3]), quiet=True)
        results.append((model.weights, history.train_loss, history["valid_loss"]))
    torch.testing.assert_close(*results, rtol=1e-5, atol=1e-6)


def test_cached_values_keep_their_dtype(load):
    class Bytes(PureLayer):
        name = "bytes"

        def forward(self, x):
            return (x > 0).to(torch.uint8)

    class Masked(PureLayer):
        name = "masked"
        input_count = (2, 2)

        def forward(self, mask, values):
            assert mask.dtype == torch.uint8
            return mask * values

    text = """
    [model] | loss = mse | batch_size = 4
    [optimizer] | type = sgd
    [base] | type = fully_connected | input_shape = 16 | unit = 1 | freeze = true
    [mask] | type = bytes
    [head] | type = fully_connected | input_layers = base | unit = 1
    [out] | type = masked | input_layers = mask, head
    """
    models = (load(text, plugins=[Bytes, Masked], overrides=overrides) for overrides in ({}, OFF))
    cached, plain = (model.fit(X.reshape(10, 16), Y, quiet=True).train_loss for model in models)
    assert cached == pytest.approx(plain)
