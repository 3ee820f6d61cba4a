import json

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper

import trainer
from trainer.api import Node
from trainer_export.verify.command import select_layers

MODEL = """
[model]
loss = "cross"
epochs = 4
[optimizer]
type = "adam"
learning_rate = 0.003
[train_set]
type = "csv"
path = {path}
label = "digit"
scale = 0.0625
validation_split = 0.2
[layers]
image = {{ type = "input", input_shape = [1, 8, 8] }}
conv = {{ type = "conv2d", filters = 8, kernel_size = 3 }}
norm = {{ type = "batch_normalization", momentum = 0.5, activation = "relu", flatten = true }}
hidden = {{ type = "fully_connected", unit = 96, activation = "relu" }}
drop = {{ type = "dropout", dropout_rate = 0.1 }}
digit = {{ type = "fully_connected", unit = 10, activation = "softmax" }}
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory, repository):
    """A trained run folder, with `float.onnx` beside it."""
    folder = tmp_path_factory.mktemp("verify")
    data = json.dumps(str(repository / "configs/data/digits.csv"))
    (folder / "model.toml").write_text(MODEL.format(path=data))
    model = trainer.load(folder / "model.toml")
    model.fit(out=folder / "run", quiet=True)
    model.export(folder / "float.onnx")
    return folder / "run"


def corrupt(source, weight, change=lambda value: value + 1):
    file = onnx.load(source)
    tensor = next(tensor for tensor in file.graph.initializer if tensor.name == weight)
    values = numpy_helper.to_array(tensor).copy()
    values.flat[-1] = change(values.flat[-1])
    tensor.CopyFrom(numpy_helper.from_array(values, weight))
    onnx.save(file, "corrupt.onnx")
    return "corrupt.onnx"


def layers(result):
    return {layer["name"]: layer for layer in json.loads(result.out)["layers"]}


def test_a_good_file_passes_and_fused_layers_are_marked(run, cli):
    result = cli("verify", run, run.parent / "float.onnx", "--json")
    assert (result.status, result.err, json.loads(result.out)["real_samples"] > 0) == (0, "", True)
    statuses = {name: layer["status"] for name, layer in layers(result).items()}
    assert [name for name in statuses if statuses[name] != "ok"] == ["norm", "drop"]
    assert statuses["norm"] == "fused"
    assert layers(result)["conv"]["max_error"] < 1e-5


@pytest.mark.parametrize("weight", ["conv.weight", "hidden.bias", "digit.weight"])
def test_it_names_the_layer_of_a_corrupted_weight(weight, run, cli):
    result = cli("verify", run, corrupt(run.parent / "float.onnx", weight))
    assert result.status == 1
    assert f'The first layer that diverges is "{weight.partition(".")[0]}"' in result.out


def test_it_names_the_layer_of_a_wrong_operator(run, cli):
    file = onnx.load(run.parent / "float.onnx")
    next(node for node in file.graph.node if node.output == ["hidden/activation"]).op_type = "Abs"
    onnx.save(file, "wrong.onnx")
    result = cli("verify", run, "wrong.onnx", "--json")
    assert json.loads(result.out)["first_divergence"] == "hidden/activation"
    assert cli("verify", run, "wrong.onnx", "--layers", ":hidden/activation").status == 0


def test_nan_in_the_file_diverges_and_is_valid_json(run, cli):
    file = corrupt(run.parent / "float.onnx", "hidden.weight", lambda value: np.nan)
    result = cli("verify", run, file, "--json", "--layers", "-5:")
    assert json.loads(result.out, parse_constant=pytest.fail)["first_divergence"] == "hidden"


def test_it_looks_into_bodies_and_at_weights_that_no_sample_uses(cli, write):
    write("[h] | type = input | [new] | type = fully_connected | unit = 2", "step.ini")
    config = write("""
        [ids] | type = input | input_shape = 3
        [words] | type = embedding | in_dim = 9 | out_dim = 4
        [each] | type = fully_connected | unit = 2 | distribute = true
        [both] | type = lstm | unit = 2 | bidirectional = true
        [memory] | type = gru | unit = 2
        [again] | type = block | source = step.ini | loop_for = 2
        recurrent_input = h | recurrent_output = new
    """)
    assert cli("export", config, "good.onnx").status == 0
    found = layers(cli("verify", config, "good.onnx", "--json"))
    assert (found["each"]["status"], found["again/new"]["status"]) == ("ok", "in loop")
    recurrent = ("both.weight_hh", "memory.weight_hh", "memory.bias")
    for weight in ("words.weight", "each.weight", *recurrent, "again/new.bias"):
        result = cli(
            "verify", config, corrupt("good.onnx", weight, lambda value: value + 0.01), "--json"
        )
        assert json.loads(result.out)["first_divergence"] == weight.partition(".")[0]


def test_int8_is_small_and_accurate_and_shows_its_scales(run, cli, repository):
    exported = cli("export", run, "int8.onnx", "--int8")
    (_, *sizes), (name, *accuracies) = (row.split()[:3] for row in exported.out.splitlines()[1:])
    large, small = (int(size.replace(",", "")) for size in sizes)
    assert (name, exported.err) == ("accuracy", "Wrote int8.onnx.\n")
    assert large == (run.parent / "float.onnx").stat().st_size > 3 * small
    model = trainer.load(run)
    assert float(accuracies[0]) == pytest.approx(model.evaluate()["accuracy"], abs=1e-4)
    assert float(accuracies[1]) > float(accuracies[0]) - 0.01

    table = np.loadtxt(repository / "configs/data/digits.csv", "f4", delimiter=",", skiprows=1)
    images = table[:, :64].reshape(-1, 1, 8, 8)
    scores = onnxruntime.InferenceSession("int8.onnx").run(None, {"image": images})[0]
    assert np.mean(scores.argmax(1) == model.predict(images).argmax(1)) > 0.98

    result = cli("verify", run, "int8.onnx", "--json")
    rounding = layers(result)["hidden/activation"]["quantization"]
    assert (result.status, rounding["dtype"], rounding["zero_point"]) == (0, "int8", -128)
    assert cli("verify", run, "int8.onnx", "--min-snr", "90").status == 1
    flipped = corrupt("int8.onnx", "conv.weight_quantized", lambda value: value ^ 8)
    assert json.loads(cli("verify", run, flipped, "--json").out)["first_divergence"] == "conv"


def test_int8_keeps_ids_exact_and_shrinks_recurrent_layers(cli, write):
    rows = np.random.default_rng(0).integers(1000, size=(20, 4))
    write("a,b,c,y\n" + "\n".join(",".join(map(str, row)) for row in rows), "ids.csv")
    write("[h] | type = input | [new] | type = fully_connected | unit = 96", "step.ini")
    config = write("""
        [model] | loss = mse
        [train_set] | type = csv | path = ids.csv | label = y
        [ids] | type = input | input_shape = 3
        [words] | type = embedding | in_dim = 1000 | out_dim = 8
        [memory] | type = lstm | unit = 96
        [again] | type = block | source = step.ini | loop_for = 2
        recurrent_input = h | recurrent_output = new
        [y] | type = fully_connected | unit = 1
    """)
    _, sizes, errors = (
        row.split() for row in cli("export", config, "q.onnx", "--int8").out.splitlines()
    )
    assert (int(sizes[3].rstrip("%")) < 33, errors[0]) == (True, "mae")
    result = cli("verify", config, "q.onnx", "--json")
    assert (result.status, layers(result)["again"]["snr_db"] > 30) == (0, True)


def test_int8_suits_a_table_whose_values_are_far_from_zero(cli, write):
    rows = np.random.default_rng(0).normal(5000, 1, size=(40, 3))
    table = write("a,b,y\n" + "\n".join(",".join(map(str, row)) for row in rows), "far.csv")
    config = write("""
        [model] | loss = mse
        [optimizer] | type = sgd
        [train_set] | type = csv | path = far.csv | label = y | standardize = true
        [x] | type = input | input_shape = 2
        [y] | type = fully_connected | unit = 1
    """)
    trainer.load(config).fit(out="far", quiet=True)
    errors = cli("export", "far", "q.onnx", "--int8").out.splitlines()[-1].split()
    assert float(errors[2]) == pytest.approx(float(errors[1]), abs=0.02)
    table.unlink()  # Random samples then stand in, and must be like the real ones.
    result = cli("verify", "far", "q.onnx", "--json")
    assert (result.status, json.loads(result.out)["real_samples"]) == (0, 0)


def test_int8_needs_data(load, tmp_path):
    with pytest.raises(trainer.DataError, match="calibrated on the model's own data"):
        load("[x] | type = input | input_shape = 2").export(tmp_path / "out.onnx", int8=True)


@pytest.mark.parametrize(
    ("content", "message"),
    [(None, "cannot read"), (b"", "not a valid ONNX"), (b"some text", "not a valid ONNX")],
)
def test_a_bad_file_is_refused(content, message, run, cli, tmp_path):
    if content is not None:
        (tmp_path / "bad.onnx").write_bytes(content)
    result = cli("verify", run, "bad.onnx")
    assert (result.status, message in result.err) == (2, True)


def test_the_file_of_another_model_is_refused(run, cli, write):
    result = cli("verify", write("[x] | type = input | input_shape = 2"), run.parent / "float.onnx")
    assert (result.status, "its inputs are image [1, 8, 8], and not x [2]" in result.err) == (
        2,
        True,
    )


NODES = [Node(name, "") for name in ("x", "conv", "conv/activation", "conv2", "out")]


@pytest.mark.parametrize(
    ("text", "indices"),
    [
        *[("1", [1]), ("-1", [4]), ("Conv", [1, 2]), (":", [0, 1, 2, 3, 4]), ("3:99", [3, 4])],
        *[("-2:", [3, 4]), (":-3", [0, 1]), ("conv:out", [1, 2, 3]), (" conv2 : -1", [3])],
    ],
)
def test_layers_are_selected_as_in_python(text, indices):
    assert select_layers(text, NODES) == indices


@pytest.mark.parametrize(
    ("text", "message"),
    [("5", "0 to 4"), ("cnv2", 'mean "conv2"'), ("2:2", "no layer"), ("::2", "a range A:B")],
)
def test_a_bad_selection_is_explained(text, message):
    with pytest.raises(trainer.ConfigError, match=message):
        select_layers(text, NODES)
