"""Plugins' modules of every odd kind train, are saved, open and resume."""

import io

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from torch import nn

import trainer
from trainer import api
from trainer.testing import check_layer

NET = """
[model] | loss = mse | batch_size = 4
[optimizer] | type = adam | learning_rate = 0.01
[first] | type = fully_connected | input_shape = 4 | unit = 4
[odd] | type = odd | clip_grad_by_norm = 10
[out] | type = fully_connected | unit = 1
"""
X, Y = (np.random.default_rng(0).normal(size=size) for size in [(10, 4), (10, 1)])


class Tied(nn.Sequential):
    def __init__(self):
        super().__init__(nn.Linear(4, 4), nn.Linear(4, 4))
        self[1].weight = self[0].weight


class Growing(nn.Module):
    start = 0

    def __init__(self):
        super().__init__()
        self.register_buffer("means", torch.zeros(self.start))

    def forward(self, x):
        if self.training:
            self.means = torch.cat([self.means, x.detach().mean()[None]])
        return x - self.means.sum() / 10


class GrowingFromOne(Growing):
    start = 1


class Halves(nn.Module):
    def __init__(self):
        super().__init__()
        self.left, self.right = map(nn.Parameter, torch.randn(2, 4))

    def forward(self, x):
        return x * self.left + self.right


class Complex(nn.Module):
    def __init__(self):
        super().__init__()
        self.filter = nn.Parameter(torch.randn(3, dtype=torch.complex64))

    def forward(self, x):
        return torch.fft.irfft(torch.fft.rfft(x) * self.filter)


class SparseRows(nn.Embedding):
    def __init__(self):
        super().__init__(2, 1, sparse=True)

    def forward(self, x):
        return x + super().forward((x > 0).long())[..., 0]


class SparseMatrix(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.eye(4).to_sparse())

    def forward(self, x):
        return torch.sparse.mm(self.weight, x.flatten(1).T).T.reshape_as(x)


def plugin(module):
    class Odd(api.Layer):
        name = "odd"

        def build(self, inputs):
            return module()

        def output_specs(self, inputs):
            return inputs

    return Odd


@pytest.mark.parametrize(
    "module", [Tied, Growing, GrowingFromOne, Halves, Complex, SparseRows, SparseMatrix]
)
def test_a_run_opens_and_resumes(module, load, tmp_path):
    plugins = [plugin(module)]

    def trained(epochs, **options):
        model = load(NET, plugins=plugins, overrides={"model.epochs": epochs})
        model.fit(X, Y, quiet=True, **options)
        return model

    untrained, first = load(NET, plugins=plugins).weights, trained(1, out=tmp_path / "run")
    for name in (name for name in untrained if name.startswith("odd")):
        assert not torch.equal(untrained[name].to_dense(), first.weights[name].to_dense())
    opened = trainer.load(tmp_path / "run", plugins=plugins)
    assert np.array_equal(opened.predict(X), first.predict(X))
    assert np.array_equal(opened.for_export().predict(X), first.predict(X))
    resumed = trained(3, out=tmp_path / "run", resume=True)
    torch.testing.assert_close(resumed.weights, trained(3).weights, rtol=0, atol=0)


def test_a_tied_weight_is_stored_once(load, tmp_path):
    load(NET, plugins=[plugin(Tied)]).fit(X, Y, out=tmp_path / "run", quiet=True)
    stored = load_file(tmp_path / "run" / "weights.safetensors")
    assert [name for name in stored if name.startswith("odd") and "weight" in name] == [
        "odd.0.weight"
    ]


class KeepsItsGraph(Halves):
    def forward(self, x):
        self.last = super().forward(x).sin() + 0 * getattr(self, "last", x).sum()
        return self.last


class Counts(nn.Module):
    calls = 0

    def forward(self, x):
        self.calls += self.training
        return x + (self.calls > 3)


class Late(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("mean", None)

    def forward(self, x):
        if self.training and len(x) == 1:
            self.mean = x.detach().mean()
        return x


@pytest.mark.parametrize(
    ("module", "complaint"),
    [(KeepsItsGraph, "a run with the layer fails"), (Counts, "opened or resumed"), (Late, "gains")],
)
def test_check_layer_catches_what_a_run_would_meet(module, complaint):
    with pytest.raises(AssertionError, match=complaint):
        check_layer(plugin(module), "1:1:4", gradients=False)


@pytest.mark.parametrize("module", [Tied, Growing, GrowingFromOne, Halves])
def test_check_layer_accepts_what_a_run_does(module):
    assert check_layer(plugin(module), "1:1:4", gradients=False) is None


def test_large_ids_arrive_whole(load):
    class Ids(api.InputLayer):
        name = "ids"

        def sample_shape(self):
            return (1,)

        def output_specs(self, inputs):
            return [api.TensorSpec((1, 1, 1), "int64")]

        def forward(self, x):
            return x.long() % 1000

    model = load("[x] | type = ids", plugins=[Ids])
    for dtype in (np.int32, np.uint64, np.float64):
        assert model.predict(np.array([[123456789]], dtype)).item() == 789


def test_fractional_ids_are_pointed_out(load):
    model = load("[e] | type = embedding | input_shape = 2 | in_dim = 5 | out_dim = 3")
    with pytest.warns(trainer.TrainerWarning, match="not whole numbers"):
        assert np.array_equal(model.predict([[1.5, 2]]), model.predict([[1, 2]]))


def test_a_distributed_module_survives_pickling(load):
    text = "[fc] | type = fully_connected | input_shape = 1:3:4 | unit = 2 | distribute = true"
    module, file, x = load(text).module, io.BytesIO(), torch.ones(2, 1, 3, 4)
    torch.save(module, file)
    file.seek(0)
    torch.testing.assert_close(torch.load(file, weights_only=False)(x), module(x))
