import os
import shutil

import numpy as np
import pytest
import torch

import trainer

NET = """
[model] | loss = cross | batch_size = 8 | epochs = 4
[optimizer] | type = adam | learning_rate = 0.02
[x] | type = input | input_shape = 1:4:4
[conv] | type = conv2d | filters = 4 | kernel_size = 3 | clip_grad_by_norm = 1
[norm] | type = batch_normalization | activation = relu
[rows] | type = reshape | target_shape = 4:4
[memory] | type = lstm | unit = 4
[out] | type = fully_connected | unit = 2 | activation = softmax
"""
X = np.random.default_rng(0).normal(size=(32, 1, 4, 4))
Y = X.mean((1, 2, 3)) > 0


@pytest.mark.parametrize(
    ("precision", "dtype"), [("bf16", torch.bfloat16), ("fp16", torch.float16)]
)
def test_low_precision_follows_fp32_and_keeps_full_weights(precision, dtype, load):
    model, seen = load(NET, overrides={"model.precision": precision}), set()
    model.module.conv.register_forward_hook(lambda module, inputs, output: seen.add(output.dtype))
    losses = model.fit(X, Y, quiet=True).train_loss
    assert seen == {dtype}
    assert losses == pytest.approx(load(NET).fit(X, Y, quiet=True).train_loss, rel=0.02)
    assert {weight.dtype for weight in model.weights.values()} == {torch.float32}


@pytest.fixture
def compile_with(monkeypatch):
    """The default backend is slow, and needs a C++ compiler."""
    original = torch.compile
    yield lambda backend: monkeypatch.setattr(
        torch, "compile", lambda f, **options: original(f, backend=backend)
    )
    torch.compiler.reset()


def test_compiling_gives_the_same_losses(load, compile_with):
    compile_with("eager")
    compiled = load(NET, overrides={"model.compile": True}).fit(X, Y, quiet=True)
    assert compiled.train_loss == pytest.approx(load(NET).fit(X, Y, quiet=True).train_loss, 1e-3)


@pytest.mark.skipif(not shutil.which(os.environ.get("CXX", "g++")), reason="needs a C++ compiler")
def test_the_real_compiler_takes_the_same_steps(load, monkeypatch):
    from torch._inductor import config, metrics

    # Probing for vector instructions would take longer than all the rest.
    monkeypatch.setattr(config.cpp, "vec_isa_ok", False)
    text = """
    [model] | loss = mse | batch_size = 16 | epochs = 2
    [optimizer] | type = sgd | learning_rate = 0.1
    [hidden] | type = fully_connected | input_shape = 16 | unit = 3 | activation = tanh
    [out] | type = fully_connected | unit = 1
    """
    plain, compiled = load(text), load(text, overrides={"model.compile": True})
    metrics.reset()

    for model in (plain, compiled):
        model.fit(X.reshape(32, 16), X.mean((1, 2, 3)), quiet=True)

    assert metrics.generated_kernel_count > 0
    torch.testing.assert_close(compiled.weights, plain.weights)


def test_a_compiler_that_fails_gives_advice(load, compile_with):
    def broken(graph, inputs):
        raise OSError("no C++ compiler")

    compile_with(broken)
    with pytest.raises(trainer.ConfigError, match=r"(?s)no C\+\+ compiler.*compile = false"):
        load(NET, overrides={"model.compile": True}).fit(X, Y, quiet=True)
