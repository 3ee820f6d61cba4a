import json

import pytest

import trainer


def layers(result):
    return {layer["name"]: layer for layer in json.loads(result.out)["layers"]}


def test_inner_tensors_are_compared_in_their_own_order(run, digits, digits_file):
    path = digits_file("tflite", layout="NHWC")
    result = run("verify", digits, path, "--json")
    for name in ("image", "first/activation", "pool", "second/activation", "classes"):
        assert layers(result)[name]["max_error"] < 1e-4
    report = json.loads(result.out)
    assert report["bytes"] == path.stat().st_size
    assert report["latency_ms"] > 0


def test_onert_gives_inner_tensors_with_their_scales(run, digits, digits_file):
    pytest.importorskip("onert")
    found = layers(
        run("verify", digits, digits_file("circle", int8=True), "--json", "--layers", "1:")
    )
    assert "image" not in found
    assert found["second/activation"]["quantization"]["zero_point"] == -128
    assert 20 < found["second/activation"]["snr_db"] < 60


def test_the_first_layer_with_other_weights_is_named(run, digits, digits_file):
    model = trainer.load(digits)
    model.weights["second.weight"][3, 2, 1, 0] += 0.5
    model.export("other.safetensors")
    path = digits_file("tflite", layout="NHWC")
    result = run("verify", digits, path, "--weights", "other.safetensors", "--json", status=1)
    assert json.loads(result.out)["first_divergence"] == "second"
    assert layers(result)["second"]["changed_weights"] == ["second.weight"]
