"""Files that others wrote, beside what they compute."""

import warnings

import numpy as np
import onnx
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

import trainer
from trainer.api import Translation

RANDOM = np.random.default_rng(0)


class Mobile(nn.Module):
    """The parts of ResNets, and of MobileNet V2 and V3."""

    def __init__(self):
        super().__init__()
        self.stem = nn.Conv2d(3, 8, 3, 2, 1)
        self.depthwise = nn.Conv2d(8, 8, 3, padding=1, groups=8)
        self.excite = nn.Conv2d(8, 8, 1)
        self.head = nn.Linear(32, 5)

    def forward(self, x):
        x = nn.functional.relu6(self.stem(x))
        y = nn.functional.hardswish(self.depthwise(x))
        y = y * nn.functional.hardsigmoid(self.excite(y.mean((2, 3), keepdim=True)))
        x = nn.functional.max_pool2d((x + y).relu(), 3, 2, ceil_mode=True)
        return self.head(x.flatten(1)).softmax(-1)


class Reader(nn.Module):
    def __init__(self):
        super().__init__()
        self.words = nn.Embedding(11, 4)
        self.lstm = nn.LSTM(4, 3, batch_first=True, bidirectional=True)
        self.gru = nn.GRU(6, 3, batch_first=True)
        self.head = nn.Linear(3, 2)

    def forward(self, ids):
        states = self.gru(self.lstm(self.words(ids))[0])[0]
        return self.head(nn.functional.gelu(states[:, -1]))


def from_torch(module, x, path, opset):
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module.eval(), (x,), path, dynamo=False, opset_version=opset, input_names=["x"]
        )
    return module(x).detach().numpy()


@pytest.mark.parametrize(("opset", "batch"), [(11, 1), (17, 3)])
def test_a_convolutional_net_is_ordinary_sections(imported, sections, opset, batch):
    x = 3 * torch.randn(batch, 3, 8, 8)
    expected = from_torch(Mobile(), x, "net.onnx", opset)
    model = imported("net.onnx")
    np.testing.assert_allclose(model.predict(x), expected, atol=1e-5, strict=True)
    assert {name: keys.get("activation") for name, keys in sections(model).items()} == {
        **dict.fromkeys(["x", "pool1", "multiply1", "pool2"]),
        "stem": "relu6",
        "depthwise": "hard_swish",
        "excite": "hard_sigmoid",
        "add1": "relu",
        "head": "softmax",
    }


def test_recurrent_layers_stay_whole(imported, sections):
    ids = torch.randint(11, (1, 5))
    expected = from_torch(Reader(), ids, "reader.onnx", 17)
    model = imported("reader.onnx")
    np.testing.assert_allclose(model.predict(ids), expected, atol=1e-5, strict=True)
    types = [keys["type"] for keys in sections(model).values()]
    assert types == ["input", "embedding", "lstm", "gru", "fully_connected"]


def test_our_tflite_file_comes_back_under_its_names(imported, digits, digits_file, digit_images):
    model, own = imported(digits_file("tflite", layout="NHWC")), trainer.load(digits)
    for name in ("first.weight", "first.bias", "classes.weight"):
        assert model.weights[name].equal(own.weights[name])
    found = model.predict(digit_images.transpose(0, 2, 3, 1))
    np.testing.assert_allclose(found, own.predict(digit_images), atol=1e-5)


@pytest.mark.parametrize(("suffix", "options"), [("onnx", {}), ("tflite", {"integer_io": True})])
def test_quantized_weights_are_restored(
    imported, sections, digits, digits_file, digit_images, suffix, options
):
    model = imported(digits_file(suffix, int8=True, **options))
    error = model.predict(digit_images) - trainer.load(digits).predict(digit_images)
    assert np.abs(error).mean() < 0.003
    assert sections(model)["second"]["activation"] == "relu"


@settings(max_examples=15)
@given(
    shape=st.lists(st.integers(1, 3), min_size=4, max_size=4),
    order=st.permutations([1, 2, 3, 4]),
    start=st.integers(0, 1),
    step=st.sampled_from([1, 2, -1]),
    axis=st.integers(1, 4),
)
def test_any_rearrangement_is_followed(
    onnx_file, imported, runner, shape, order, start, step, axis
):
    size = int(np.prod(shape))
    path = onnx_file(
        f"""g (float[N, {size}] x) => (float[?, ?, ?, ?, ?] y) {{
            cube = Reshape(x, shape)
            turned = Transpose<perm = {[0, *order]}>(cube)
            both = Concat<axis = {axis}>(turned, turned)
            part = Slice(both, start, end, axis, step)
            mean = ReduceMean(part, last)
            centred = Sub(part, mean)
            y = Softmax<axis = {axis}>(centred)
        }}""",
        shape=[-1, *shape],
        start=[start],
        end=[9 * step],
        axis=[axis],
        step=[step],
        last=[order[0]],
    )
    x = RANDOM.normal(size=(2, size)).astype("f4")
    (expected,) = runner(path)({"x": x})
    np.testing.assert_allclose(imported(path).predict(x).ravel(), expected.ravel(), atol=1e-5)


def test_an_open_size_is_asked_for(onnx_file, run, imported):
    path = onnx_file(
        "g (float[N, 2, H, W] x) => (float[N, ?, ?, ?] y) {y = Conv(x, w)}", w=(3, 2, 2, 2)
    )
    assert "--shape x=2:N:N" in run("import", path, status=2).err
    assert imported(path, "--shape", "x=2:4:5").blueprint.outputs[0].shape == (3, 3, 4)


UNKNOWN = """g (float[N, 3] x) => (float[N, 3] y) {
    [one] a = Softsign(x)
    [two] b = Softsign(a)
    [three] y = Sinh(b)
}"""


def test_all_unknown_operators_are_named_at_once(onnx_file, run, tmp_path):
    said = run("import", onnx_file(UNKNOWN), status=2).err
    assert 'Softsign: "one", "two"\n  Sinh: "three"' in said
    assert not list(tmp_path.glob("source.[ts]*"))


def test_a_wrong_translation_is_caught_by_the_check(onnx_file, load):
    class Wrong(Translation):
        name = "from_onnx.softsign"

        def translate(self, node, target):
            return target.onnx("Tanh", *target.inputs)

    onnx_file(UNKNOWN.replace("Sinh", "Relu"))
    with pytest.raises(trainer.ConfigError, match='our "y" differs from that of onnxruntime'):
        load("[net] | type = block | source = source.onnx", plugins=[Wrong])


@pytest.mark.parametrize("suffix", ["onnx", "tflite"])
@pytest.mark.parametrize("kept", [0, 0.001, 0.5, 0.99])
def test_a_file_that_is_cut_short_is_refused(run, digits_file, tmp_path, suffix, kept):
    whole = digits_file(suffix, **({"layout": "NHWC"} if suffix == "tflite" else {"int8": True}))
    content = whole.read_bytes()
    (tmp_path / f"cut.{suffix}").write_bytes(content[: int(kept * len(content))])
    assert f"cut.{suffix} is not a" in run("import", f"cut.{suffix}", status=2).err


@pytest.mark.parametrize("way", ["inside", "relative", "absolute", "link"])
def test_external_data_must_be_in_the_files_folder(onnx_file, run, tmp_path, way):
    file = onnx.load(onnx_file("g (float[N, 3] x) => (float[N, 2] y) {y = MatMul(x, w)}", w=(3, 2)))
    (folder := tmp_path / "folder").mkdir()
    (tensor,) = file.graph.initializer
    for data in (tmp_path / "secret", folder / "data"):
        data.write_bytes(tensor.raw_data)
    (folder / "link").symlink_to(tmp_path / "secret")
    places = {"inside": "data", "relative": "../secret", "absolute": str(tmp_path / "secret")}
    onnx.external_data_helper.set_external_data(tensor, places.get(way, way))
    tensor.ClearField("raw_data")
    (folder / "net.onnx").write_bytes(file.SerializeToString())
    result = run("import", folder / "net.onnx", status=0 if way == "inside" else 2)
    assert ("inside the same folder" in result.err) == (way != "inside")


def test_no_file_is_replaced_unasked(onnx_file, run, tmp_path):
    (tmp_path / "source.safetensors").write_text("mine")
    path = onnx_file("g (float[N, 3] x) => (float[N, 3] y) {y = Relu(x)}")
    assert "source.safetensors exists" in run("import", path, status=2).err
    assert (tmp_path / "source.safetensors").read_text() == "mine"


@pytest.mark.parametrize(("zero", "scale"), [(0, 0.0173), (127, 2 / 255)], ids=["relu", "clip"])
def test_an_activation_that_the_8_bit_range_stands_for_comes_back(
    onnx_file, imported, runner, zero, scale
):
    path = onnx_file(
        """g (float[N, 4] x) => (float[N, 4] y) {
            normal = LayerNormalization(x, w)
            q = QuantizeLinear(normal, scale, zero)
            y = DequantizeLinear(q, scale, zero)
        }""",
        w=np.full(4, 2, "f4"),
        scale=np.float32(scale),
        zero=np.uint8(zero),
    )
    x = RANDOM.normal(size=(20, 4)).astype("f4")
    np.testing.assert_allclose(imported(path).predict(x), runner(path)({"x": x})[0], atol=scale)


def test_an_open_axis_whose_parts_meet_is_no_batch(onnx_file, run, imported):
    graph = "g (float[T, 3] x) => (float[T, 3] y) {mean = ReduceMean(x, first)\ny = Sub(x, mean)}"
    path, x = onnx_file(graph, first=[0]), RANDOM.normal(size=(1, 5, 3))
    assert "is no batch" in run("import", path, status=1).err
    found = imported(path, "--shape", "x=5:3").predict(x)
    np.testing.assert_allclose(found.ravel(), (x - x.mean(1)).ravel(), atol=1e-6)


def test_a_condition_on_one_value_is_not_taken_for_a_relu(onnx_file, imported):
    path = onnx_file(
        """g (float[N, 2] x) => (float[N, 2] y) {
            gap = Equal(x, marker)
            rounded = Round(x)
            positive = Relu(x)
            kept = Where(gap, zero, positive)
            y = Add(kept, rounded)
        }""",
        marker=np.float32(999),
        zero=np.float32(0),
    )
    assert imported(path).predict([[999, 2.5], [-3.5, 0.75]]).tolist() == [[999, 4.5], [-4, 1.75]]


def test_a_file_that_gives_only_nan_is_not_called_checked(onnx_file, run):
    graph = "g (float[N, 2] x) => (float[N, 2] y) {far = Sub(x, big)\ny = Sqrt(far)}"
    assert "cannot be checked" in run("import", onnx_file(graph, big=np.float32(1e9)), status=1).err


def test_a_wrong_end_of_such_a_block_is_one_mistake(onnx_file, blueprint):
    onnx_file("g (float[N, 2] x) => (float[N, 2] y) {y = Relu(x)}")
    with pytest.raises(trainer.ConfigError) as caught:
        blueprint(
            "[model] | loss = mse\n[a] | type = block | source = source.onnx | end_layers = z"
        )
    assert len(caught.value.problems) == 1
