import shutil
import warnings

import numpy as np
import pytest
import torch

import trainer
from trainer import api
from trainer_engines.compiling import inductor, names

TRAINING = """
[model] | loss = cross | batch_size = 8 | epochs = 2
[optimizer] | type = sgd | learning_rate = 0.1
"""
NET = f"""{TRAINING}
[x] | type = input | input_shape = 1:6:6
[conv] | type = conv2d | filters = 4 | kernel_size = 3 | clip_grad_by_norm = 1
norm = batch | activation = relu
[pool] | type = pooling2d | pooling = max | pool_size = 2 | stride = 2 | dropout = 0.2
[rows] | type = reshape | target_shape = 4:4
[memory] | type = lstm | unit = 4
[out] | type = fully_connected | unit = 2 | activation = softmax
"""
HEAD = "[out] | type = fully_connected | unit = 2 | activation = softmax"
X = np.random.default_rng(0).normal(size=(27, 1, 6, 6))
Y = X.mean((1, 2, 3)) > 0
COMPILED = {"model.compile": True}

needs_compiler = pytest.mark.skipif(not shutil.which("g++"), reason="needs a C++ compiler")


@pytest.fixture
def assert_same(load):
    def check(text, x=X, y=Y, plugins=(), **overrides):
        overrides = {f"model.{key}": value for key, value in overrides.items()}
        both = [load(text, plugins=plugins, overrides=overrides | c) for c in ({}, COMPILED)]
        plain, compiled = (model.fit(x, y, quiet=True).train_loss for model in both)
        assert compiled == pytest.approx(plain, rel=1e-4)
        torch.testing.assert_close(both[1].weights, both[0].weights, rtol=1e-3, atol=1e-5)
        return both[1]

    return check


@needs_compiler
def test_the_real_compiler_takes_the_same_steps_and_resumes_from_its_cache(
    assert_same, load, monkeypatch, tmp_path
):
    from torch._inductor import config

    # Probing for vector instructions would take longer than all the rest.
    monkeypatch.setattr(config.cpp, "vec_isa_ok", False)
    with warnings.catch_warnings(action="error", category=trainer.TrainerWarning):
        unbroken = assert_same(NET)
        monkeypatch.setattr(inductor, "_build", lambda *_: pytest.fail("it compiles again"))
        for epochs in (1, 2):
            model = load(NET, overrides=COMPILED | {"model.epochs": epochs})
            model.fit(X, Y, out=tmp_path / "run", resume=True, quiet=True)
    torch.testing.assert_close(model.weights, unbroken.weights, rtol=0, atol=0)


@needs_compiler
def test_each_rewrite_can_be_switched_off(assert_same, recordings):
    assert_same(NET, micro_batch=4)
    assert all(name in recordings[0] for name in ("trainer_lstm", "trainer_convolution"))
    assert_same(NET, disable_rewrites=[names.FEW_CHANNELS, names.TILED_POOLING, names.FAST_MASKS])
    assert all(name in recordings[1] for name in ("aten.max_pool2d", "aten.convolution"))
    with pytest.warns(trainer.TrainerWarning, match="fused_lstm is switched off"):
        assert_same(NET, disable_rewrites=names.FUSED_LSTM)


def test_ids_weights_and_noise(assert_same, recordings):
    text = f"""{TRAINING}
        [x] | type = embedding | input_shape = 3 | in_dim = 5 | out_dim = 4 | flatten = true
        [mean] | type = fully_connected | unit = 3 | lora = 1
        [noisy] | type = gaussian_sample | input_layers = mean, mean
        {HEAD}
    """
    ids = np.arange(81).reshape(27, 3) % 5
    model = assert_same(text, ids, class_weight="balanced")
    assert len(recordings) == 1
    ids[20, 1] = 5
    with pytest.raises(trainer.DataError, match="ids must be from 0 to 4"):
        model.fit(ids, Y, quiet=True)


class Moody(torch.nn.Module):
    def __init__(self, habit):
        super().__init__()
        self.habit, self.calls = habit, 0
        self.register_buffer("mean", torch.zeros(()))

    def forward(self, x):
        if self.habit == "counts" and self.training:
            self.calls += 1
        if self.habit == "assigns" and self.training:
            self.mean.data = (self.mean + x.mean()) / 2
        return x * (1 + self.calls if self.habit != "looks" else 2 if x.sum() > 0 else 1)


class MoodyLayer(api.Layer):
    name = "moody"
    habit: str

    def build(self, inputs):
        return Moody(self.habit)


class Nudge(api.Callback):
    name = "nudge"

    def on_epoch_end(self, run):
        run.model.module.drop.p += 0.3


def moody(habit):
    first = "[x] | type = input | input_shape = 1:6:6 | flatten = true"
    return f"{TRAINING}{first}\n[moody] | type = moody | habit = {habit}\n{HEAD}\n"


@pytest.mark.parametrize(
    ("habit", "cause"), [("looks", "values"), ("counts", "each call"), ("assigns", "replaces")]
)
def test_what_a_recording_would_miss_runs_the_plain_way(assert_same, recordings, habit, cause):
    with pytest.warns(trainer.TrainerWarning, match=f"goes on without it: .*{cause}"):
        assert_same(moody(habit), plugins=[MoodyLayer])
    assert not recordings


def test_an_attribute_that_a_callback_changes_is_heeded(assert_same, recordings):
    text = moody("none").replace(HEAD, f"[drop] | type = dropout | dropout_rate = 0.1\n{HEAD}")
    assert_same(f"{text}[callbacks.nudge]", plugins=[MoodyLayer, Nudge])
    assert len(recordings) == 2


def test_without_a_compiler_it_trains_all_the_same(assert_same, monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("CXX", raising=False)
    for off in ("slices", "all"):
        with pytest.warns(trainer.TrainerWarning, match="no C.. compiler"):
            assert_same(moody("none"), plugins=[MoodyLayer], disable_rewrites=off)


@needs_compiler
def test_torch_compile_takes_what_has_hooks(assert_same, load, monkeypatch):
    original, graphs = torch.compile, []

    def backend(graph, inputs):
        graphs.append(graph)
        return graph

    def broken(graph, inputs):
        raise OSError("no header")

    monkeypatch.setattr(torch, "compile", lambda f, **options: original(f, backend=backend))
    assert_same(moody("none"), plugins=[MoodyLayer], disable_rewrites=names.WHOLE_PASS)
    assert graphs
    torch.compiler.reset()
    monkeypatch.setattr(torch, "compile", lambda f, **options: original(f, backend=broken))
    model = load(moody("none"), plugins=[MoodyLayer], overrides=COMPILED)
    model.module.out.register_forward_hook(lambda *_: None)
    with pytest.raises(trainer.ConfigError, match=r"no header\. Set compile = false"):
        model.fit(X, Y, quiet=True)
    torch.compiler.reset()
