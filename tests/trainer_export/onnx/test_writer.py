import importlib.util
import json
import runpy

import numpy as np
import onnx
import onnxruntime
import pytest
import torch

from trainer_export.onnx import fragments

IMAGES = """
    [model] | loss = mse
    [image] | type = input | input_shape = 3:4:5
    [conv] | type = conv2d | filters = 2 | kernel_size = 2
"""

pytestmark = pytest.mark.filterwarnings("ignore::trainer.TrainerWarning")


def test_a_classifier_is_a_plain_graph_with_the_user_s_names(load, write, exported):
    write(
        "a,b,kind\n" + "".join(f"{i},{100 * i},{'cat' if i % 2 else 'dög'}\n" for i in range(8)),
        "t.csv",
    )
    model = load("""
        [model] | loss = cross
        [train_set] | type = csv | path = t.csv | label = kind | standardize = true
        [row] | type = input | input_shape = 2
        [hidden] | type = fully_connected | unit = 4 | lora_rank = 1
        [norm] | type = batch_normalization | activation = relu
        [drop] | type = dropout | dropout_rate = 0.5
        [kind] | type = fully_connected | unit = 2 | activation = softmax
    """)
    file = onnx.load(exported(model, "onnx"))
    assert [(node.op_type, *node.output) for node in file.graph.node][1:] == [
        ("Div", "row/tensor"),
        ("Gemm", "hidden"),
        ("Relu", "norm/activation"),
        ("Gemm", "kind/tensor"),
        ("Softmax", "kind"),
    ]
    assert "(float[batch,2] row) => (float[batch,2] kind)" in onnx.printer.to_text(file.graph)
    assert {"hidden.weight", "kind.bias"} <= {tensor.name for tensor in file.graph.initializer}
    metadata = {entry.key: entry.value for entry in file.metadata_props}
    assert json.loads(metadata["classes"]) == ["cat", "dög"]


def test_a_section_that_is_input_and_output(shuffled, exported):
    model = shuffled("[only] | type = fully_connected | unit = 2 | input_shape = 3")
    graph = onnx.load(exported(model, "onnx")).graph
    assert (graph.input[0].name, graph.output[0].name) == ("only", "only/output")


def test_a_repeated_layer_is_traced_once(shuffled, exported, monkeypatch):
    traced, capture = [], fragments.capture
    monkeypatch.setattr(fragments, "capture", lambda parts: traced.extend(parts) or capture(parts))
    model = shuffled("""
        [x] | type = input | input_shape = 3
        [own] | type = fully_connected | unit = 3 | activation = tanh | repeat = 50
        [tied] | type = fully_connected | unit = 3 | repeat = 3 | share_weights = true
    """)
    assert len(onnx.load(exported(model, "onnx")).graph.initializer) == 2 * 51
    assert len(traced) < 8


@pytest.mark.parametrize(("own", "layout"), [("NCHW", "nhwc"), ("NHWC", None), ("NHWC", "nchw")])
def test_layouts(own, layout, shuffled, cli, write, tmp_path):
    reference = shuffled(IMAGES)
    reference.export(tmp_path / "start.safetensors")
    x = np.random.default_rng(0).random((2, 3, 4, 5), "f4")
    y = reference.predict(x)
    if layout != "nchw":
        x, y = x.transpose(0, 2, 3, 1), y.transpose(0, 2, 3, 1)
    model = "model.ini", "--weights", "start.safetensors", "--set", f"model.tensor_format={own}"
    for name in ("out.onnx", "out.py"):
        assert cli("export", *model, name, *(["--layout", layout] if layout else [])).status == 0
    found = onnxruntime.InferenceSession("out.onnx").run(["conv"], {"image": x})[0]
    np.testing.assert_allclose(found, y, atol=1e-5, strict=True)
    found = runpy.run_path("out.py")["Model"]()(torch.tensor(x)).detach().numpy()
    np.testing.assert_allclose(found, y, atol=1e-5, strict=True)
    assert cli("verify", *model, "out.onnx").status == 0


@pytest.mark.parametrize("command", ["export", "verify"])
def test_a_missing_extra_says_how_to_install_it(command, cli, write, monkeypatch):
    find = importlib.util.find_spec
    monkeypatch.setattr(
        importlib.util, "find_spec", lambda n, *a: None if n == "onnx" else find(n, *a)
    )
    result = cli(command, write(IMAGES), "out.onnx")
    assert result.status == 2
    assert 'pip install ".[onnx]"' in result.err
