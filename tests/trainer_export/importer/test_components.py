"""A file as a block's source."""

import shutil

import numpy as np
import pytest

import trainer

HEAD = "[head] | type = fully_connected | unit = 2"


@pytest.fixture
def net(digits_file, tmp_path):
    return shutil.copy(digits_file("tflite", layout="NHWC"), tmp_path / "net.tflite")


def test_a_part_is_tuned_and_the_run_needs_the_file_no_more(load, net, digits, tmp_path):
    model = load(f"""
        [model] | epochs = 1 | loss = mse | [optimizer] | type = sgd
        [x] | type = input | input_shape = 6:4:4
        [base] | type = block | source = net.tflite | start_layers = second | end_layers = second
        {HEAD}
    """)
    folded = trainer.load(digits).for_export().weights["second.weight"]
    assert sorted(model.weights) == [
        "base/second.bias",
        "base/second.weight",
        "head.bias",
        "head.weight",
    ]
    assert model.weights["base/second.weight"].equal(folded)
    x = np.random.default_rng(0).normal(size=(8, 6, 4, 4))
    model.fit(x, x[:, 0, 0, :2], out=tmp_path / "run", quiet=True)
    net.unlink()
    reopened = trainer.load(tmp_path / "run")
    assert not reopened.weights["base/second.weight"].equal(folded)
    np.testing.assert_array_equal(reopened.predict(x), model.predict(x))


@pytest.mark.parametrize("shape", ["1:8:8", "8:8:1"])
def test_a_backbone_is_frozen_and_takes_either_layout(load, net, digits, digit_images, shape):
    model = load(f"""
        [base] | backbone = net.tflite | input_shape = {shape}
        [same] | type = identity | input_layers = base
    """)
    found = model.predict(digit_images.reshape(-1, *map(int, shape.split(":"))))
    np.testing.assert_allclose(found, trainer.load(digits).predict(digit_images), atol=1e-5)
    assert all(node.frozen for node in model.blueprint.graph if node.weight_shapes)


def test_a_file_of_weights_alone_is_no_source(mistakes):
    assert "has weights, and no layers" in mistakes("[b] | type = block | source = w.safetensors")
