import numpy as np
import onnx
import pytest
import torch
from ai_edge_litert.interpreter import Interpreter
from onnx import numpy_helper

import trainer

ROW = "[x] | type = input | input_shape = 4\n"
DENSE = "type = fully_connected | unit = 4"


def roundings(blueprint):
    return [str(n.inputs[0]) for n in blueprint.graph.walk() if n.type == "int8_rounding"]


def test_roundings_stand_where_a_file_has_them(blueprint, write):
    write(f"[in] | type = input | [inner] | {DENSE} | activation = tanh", "part.ini")
    found = blueprint(f"""{ROW}
        [model] | quantize = int8
        [a] | {DENSE} | norm = batch | activation = relu | flatten = true
        [b] | {DENSE}
        [sum] | type = addition | input_layers = a, b | activation = relu
        [block] | type = block | source = part.ini
    """)
    assert roundings(found) == ["x", "a/activation", "b", "sum/activation", "block/inner"]
    assert [port.name for port in found.outputs] == ["block"]


def test_a_section_is_rounded_alone_and_an_idle_key_is_reported(blueprint):
    with pytest.warns(trainer.TrainerWarning, match=r"\[c\] quantize does nothing"):
        found = blueprint(f"""{ROW}
            [a] | {DENSE}
            [b] | {DENSE} | quantize = int8
            [c] | type = lstm | unit = 2 | quantize = int8
        """)
    assert roundings(found) == ["a", "b"]


def test_values_and_gradients_are_those_of_torchs_fake_quantization(shuffled):
    model = shuffled(f"{ROW}[a] | {DENSE} | quantize = int8")
    model.weights["a/rounded_input.limits"].copy_(torch.tensor([-1, 1.55]))
    model.weights["a/rounded.limits"].copy_(torch.tensor([-2.55, 2.55]) + 0.01)
    x = torch.randn(50, 4, generator=torch.Generator().manual_seed(0), requires_grad=True)
    weight, bias = model.weights["a.weight"], model.weights["a.bias"]
    scales, zeros = weight.abs().amax(1) / 127, torch.zeros(4, dtype=torch.int32)
    weight = torch.fake_quantize_per_channel_affine(weight, scales, zeros, 0, -127, 127)
    sums = torch.fake_quantize_per_tensor_affine(x, 0.01, -28, -128, 127) @ weight.T + bias
    expected = torch.fake_quantize_per_tensor_affine(sums, 0.02, -1, -128, 127)
    found = model.module.eval()(x)
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(*(torch.autograd.grad(y.sum(), x) for y in (found, expected)))


def test_a_float_run_goes_on_with_it_and_exports_what_it_learnt(
    digits, digit_images, runner, tmp_path
):
    settings = {"model.quantize": "int8", "model.epochs": 1}
    model = trainer.load(digits.with_name("digits.ini"), weights=digits, overrides=settings)
    model.fit(quiet=True)
    expected = model.predict(digit_images)
    scale = pytest.approx(float(model.weights["second/rounded.limits"][1]) / 255)
    for suffix in ("tflite", "onnx"):
        model.export(path := tmp_path / f"small.{suffix}", int8=True)
        assert np.abs(runner(path)({"image": digit_images})[0] - expected).mean() < 0.004
    tensors = Interpreter(str(tmp_path / "small.tflite")).get_tensor_details()
    assert next(t["quantization"][0] for t in tensors if t["name"] == "second/activation") == scale
    constants = map(numpy_helper.to_array, onnx.load(path).graph.initializer)
    assert scale in [float(x) for x in constants if x.ndim == 0]


def test_a_regression_keeps_its_tails_and_its_range_in_circle(load, runner, tmp_path):
    pytest.importorskip("onert")
    x = np.random.default_rng(0).normal(size=(200, 4)).astype("f4")
    np.savez(tmp_path / "rows.npz", x=x, y=x[:, :1] * 3 + 1)
    model = load(f"""{ROW}
        [model] | quantize = int8 | loss = mse | epochs = 8 | batch_size = 16
        [optimizer] | type = sgd | learning_rate = 0.1
        [train_set] | type = npz | path = rows.npz
        [out] | type = fully_connected | unit = 1
    """)
    model.fit(quiet=True)
    np.testing.assert_allclose(model.predict(x), x[:, :1] * 3 + 1, atol=0.3)
    model.export(path := tmp_path / "out.circle", int8=True)
    assert np.abs(runner(path)({"x": x})[0] - model.predict(x)).mean() < 0.005


def test_a_section_cannot_be_exempt(blueprint):
    with pytest.raises(trainer.ConfigError, match="cannot exempt"):
        blueprint(f"{ROW}[model] | quantize = int8\n[a] | {DENSE} | quantize = none")
