"""Models that are trained with more than they predict with, or on other inputs than floats."""

import json
import runpy

import numpy as np
import onnx
import onnxruntime
import pytest
import torch

import trainer

pytestmark = pytest.mark.filterwarnings("ignore::trainer.TrainerWarning")

TRAINING = """
    [optimizer] | type = sgd | learning_rate = 0.01
    [train_set] | type = npz | path = d.npz | standardize = true
"""
AUTOENCODER = """
    [clean] | type = input | input_shape = 4
    [noisy] | type = input | input_shape = 4
    [code] | type = fully_connected | unit = 3
    [decoded] | type = fully_connected | unit = 4
    [rebuilt] | type = mse | input_layers = decoded, clean
    [small] | type = minimize | input_layers = code | loss_weight = 0.1
"""
DISTILLATION = """
    [noisy] | type = input | input_shape = 4
    [teacher] | type = fully_connected | unit = 3 | trainable = false
    [student] | type = fully_connected | unit = 3 | input_layers = noisy | lora = 1
    [soft] | type = mse | input_layers = student, teacher
    [kind] | type = cross_softmax | input_layers = student
    [guess] | type = fully_connected | unit = 1 | input_layers = noisy
    [amount] | type = mse
    [features] | type = identity | input_layers = student
"""
TOKENS = """
    [ids] | type = input | input_shape = 5 | dtype = int64 | pad_value = 0
    [vectors] | type = embedding | in_dim = 9 | out_dim = 4
    [memory] | type = lstm | unit = 3 | return_sequences = true
    [scores] | type = fully_connected | unit = 3
    [tags] | type = cross_softmax
    [flags] | type = input | input_shape = 2 | dtype = bool
    [other] | type = flatten
"""


@pytest.fixture
def arrays(tmp_path):
    random = np.random.default_rng(0)
    lengths = random.integers(1, 6, (20, 1))
    arrays = {
        "clean": random.random((20, 4), "f4"),
        "noisy": random.random((20, 4), "f4"),
        "kind": random.integers(0, 3, 20),
        "amount": random.random(20, "f4"),
        "ids": random.integers(1, 9, (20, 5)) * (np.arange(5) < lengths),
        "tags": random.integers(0, 3, (20, 5)),
        "flags": random.random((20, 2)) > 0.5,
    }
    np.savez(tmp_path / "d.npz", **arrays)
    return arrays


@pytest.fixture
def shipped(load, cli, arrays):
    """Trains and exports. Gives the model, what int8 printed, and each layer's status."""

    def ship(layers, inputs):
        model, x = load(TRAINING + layers), {name: arrays[name] for name in inputs}
        model.fit(out="run", quiet=True)
        for file in ("out.onnx", "out.py"):
            model.export(file)
        small = cli("export", "run", "int8.onnx", "--int8")
        assert small.status == 0, small.err
        np.savez("new.npz", **x)
        assert cli("predict", "run", "new.npz", "--output", "out.npz").status == 0
        expected = list(np.load("out.npz").values())
        from_python = runpy.run_path("out.py")["Model"]()(*map(torch.tensor, x.values()))
        from_python = from_python if isinstance(from_python, tuple) else [from_python]
        from_onnx = onnxruntime.InferenceSession("out.onnx").run(None, x)
        for wanted, first, second in zip(expected, from_onnx, from_python, strict=True):
            np.testing.assert_allclose(first, wanted, atol=1e-5)
            np.testing.assert_allclose(second.detach(), wanted, atol=1e-5)
        assert cli("verify", "run", "int8.onnx").status == 0
        report = json.loads(cli("verify", "run", "out.onnx", "--json").out)
        assert report["ok"]
        figures = {row.split()[0]: row.split()[1] for row in small.out.splitlines()}
        return model, figures, {layer["name"]: layer["status"] for layer in report["layers"]}

    return ship


def test_an_input_that_only_a_loss_reads_is_left_out(shipped):
    _, figures, status = shipped(AUTOENCODER, ["noisy"])
    assert [name for name in status if status[name] == "training only"] == ["clean", "small"]
    assert list(figures) == ["float32", "bytes"]


def test_a_teacher_is_left_out_and_each_label_is_measured(shipped, arrays):
    model, figures, status = shipped(DISTILLATION, ["noisy"])
    assert (status["teacher"], status["student"]) == ("training only", "ok")
    weights = [tensor.name for tensor in onnx.load("out.onnx").graph.initializer]
    assert not [name for name in weights if "teacher" in name or "lora" in name]
    found = model.predict(arrays["noisy"])
    assert figures["kind/accuracy"] == f"{(found['kind'].argmax(1) == arrays['kind']).mean():.4f}"
    assert figures["amount/mae"] == f"{abs(found['amount'][:, 0] - arrays['amount']).mean():.4f}"


def test_inputs_keep_their_types_and_padding_does_not_count(shipped, arrays):
    model, figures, _ = shipped(TOKENS, ["ids", "flags"])
    types = [value.type for value in onnxruntime.InferenceSession("out.onnx").get_inputs()]
    assert types == ["tensor(int64)", "tensor(bool)"]
    found = model.predict({name: arrays[name] for name in ("ids", "flags")})["tags"]
    right = (found.argmax(-1) == arrays["tags"])[arrays["ids"] != 0]
    assert figures["accuracy"] == f"{right.mean():.4f}"


def test_without_data_typed_inputs_are_made_up(write, cli):
    trainer.load(write(TOKENS)).export("out.onnx")
    assert "4 random samples" in cli("verify", "model.ini", "out.onnx").out
