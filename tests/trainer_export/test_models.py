"""Each kind of model, in each format. Since an export takes a second, models have many heads."""

from collections import Counter

import numpy as np
import onnx
import pytest
import torch

import trainer

BOTH_FORMATS = pytest.mark.parametrize("suffix", ["onnx", "py"])
EVERY_FORMAT = pytest.mark.parametrize("suffix", ["onnx", "py", "tflite", "circle"])
CASES = [
    "attention_mol_state",
    "attention_multi_head_mask",
    "graph_two_heads_default_order",
    "input_normalization",
    "op_weight",
    "shared_unrolled_lstmcell",
]
SEQUENCE = "[x] | type = input | input_shape = 1:4:3\n"

pytestmark = pytest.mark.filterwarnings("ignore::trainer.TrainerWarning")


def heads(*sections):
    return "\n".join(f"[h{i}] | input_layers = x | {keys}" for i, keys in enumerate(sections))


@pytest.fixture
def exported(exported, imported):
    """What can be imported must also come back with the same predictions."""

    def export(model, suffix, pool=None):
        path, ports = exported(model, suffix, pool), model.blueprint.inputs
        if suffix in ("onnx", "tflite"):
            generator = np.random.default_rng(0)
            x = {
                p.name: (pool or {}).get(p.name, generator.normal(size=(1, *p.shape)))[:1]
                for p in ports
            }
            back = imported(path)
            both = (
                model.predict(x),
                back.predict({p.name: x[p.name] for p in back.blueprint.inputs}),
            )
            outputs = (y.values() if isinstance(y, dict) else [y] for y in both)
            for wanted, found in zip(*outputs, strict=True):
                np.testing.assert_allclose(found, wanted, rtol=0, atol=1e-4, strict=True)
        return path

    return export


def operators(path):
    return Counter(node.op_type for node in onnx.load(path).graph.node)


@EVERY_FORMAT
def test_recurrent_layers_with_usual_activations(suffix, shuffled, exported):
    model = shuffled(
        SEQUENCE
        + heads(
            "type = lstm | unit = 2",
            "type = lstm | unit = 2 | bidirectional = true",
            "type = lstm | unit = 2 | bidirectional = true | return_sequences = true",
            "type = lstm | unit = 2 | integrate_bias = true | hidden_state_activation = relu",
            "type = gru | unit = 2 | return_sequences = true | integrate_bias = true",
            "type = gru | unit = 2 | reset_after = false",
            "type = rnn | unit = 2 | disable_bias = true",
            "type = rnn | unit = 1 | hidden_state_activation = relu",
        )
    )
    path = exported(model, suffix)
    if suffix == "onnx":
        assert {"LSTM": 4, "GRU": 2, "RNN": 2}.items() <= operators(path).items()
        assert "Shape" not in operators(path)
        lstms = [node for node in onnx.load(path).graph.node if node.op_type == "LSTM"]
        assert all(len(node.output) == 3 for node in lstms), "MNN's converter needs all three"
    elif suffix == "py":
        assert "self.h1 = nn.LSTM(3, 2, batch_first=True, bidirectional=True)" in path.read_text()


@BOTH_FORMATS
def test_recurrent_layers_with_other_activations(suffix, shuffled, exported):
    odd = "unit = 2 | hidden_state_activation = swish"
    sections = [
        f"type = lstm | {odd} | bidirectional = true | return_sequences = true",
        f"type = lstm | {odd} | bidirectional = true",
        f"type = rnn | {odd}",
    ]
    exported(shuffled(SEQUENCE + heads(*sections)), suffix)


@pytest.mark.parametrize("suffix", ["onnx", "py", "tflite"])
def test_loops(suffix, shuffled, exported, write):
    write(
        """
        [h] | type = input
        [new] | type = fully_connected | unit = 3 | activation = tanh
        [going] | type = fully_connected | unit = 1 | activation = sigmoid
        """,
        "think.ini",
    )
    write(
        """
        [row] | type = input
        [h] | type = input
        [i] | type = step
        [sum] | type = addition | input_layers = h, row, i, start
        [inner] | type = block | source = think.ini | loop_for = 3 | keep_going = going
        recurrent_input = h | recurrent_output = new
        """,
        "outer.ini",
    )
    think = "type = block | source = think.ini | input_layers = start | keep_going = going"
    think += " | recurrent_input = h | recurrent_output = new"
    model = shuffled(f"""{SEQUENCE}
        [start] | type = reduce_sum | axis = 2
        [last] | {think} | loop_for = 6
        [all] | {think} | loop_for = 6 | as_sequence = new
        [nested] | type = block | source = outer.ini | input_layers = x | loop_for = 4
        input_is_sequence = row | recurrent_input = h | recurrent_output = inner
        as_sequence = inner
    """)
    for name in ("last", "all", "nested/inner"):
        model.weights[f"{name}/going.weight"].mul_(5)
        model.weights[f"{name}/going.bias"].zero_()
    pool = {"x": np.random.default_rng(1).normal(size=(7, 1, 4, 3))}
    changes = np.diff(model.predict(pool)["all"], axis=1).any(-1).sum(-1)
    assert len(set(changes)) > 1, "the samples should stop at different steps"
    path = exported(model, suffix, pool)
    assert suffix != "onnx" or operators(path)["Loop"] == 3


@EVERY_FORMAT
def test_images(suffix, shuffled, exported):
    model = shuffled(
        "[x] | type = input | input_shape = 2:6:5\n"
        + heads(
            "type = conv2d | filters = 3 | kernel_size = 2 | stride = 2 | padding = same",
            "type = conv2dtranspose | filters = 1 | kernel_size = 3 | padding = 0,1,1,0",
            "type = pooling2d | pooling = average | pool_size = 2 | padding = same",
            "type = pooling2d | pooling = max | pool_size = 2 | padding = same",
            "type = pooling2d | pooling = global_average | flatten = true",
            "type = batch_normalization | axis = 2",
            "type = batch_normalization | axis = 3",
            "type = layer_normalization | axis = 1",
            "type = upsample2d | upsample = bilinear | kernel_size = 2",
            "type = identity",
        )
    )
    exported(model, suffix)


@BOTH_FORMATS
@pytest.mark.parametrize("name", ["custom_cell.ini", "sequence.ini", "transformer.ini"])
def test_example_configs(name, suffix, repository, exported):
    exported(trainer.load(repository / "configs" / name), suffix)


@BOTH_FORMATS
@pytest.mark.parametrize("name", CASES)
def test_recorded_cases(name, suffix, repository, exported, assert_agrees, tmp_path):
    config = repository / "tests/trainer_nntrainer/cases" / f"{name}.ini"
    record = np.load(config.with_suffix(".npz"))
    record["init"].tofile(tmp_path / "init.bin")
    pool = {key.removeprefix("input/"): record[key] for key in record if key.startswith("input/")}
    model = trainer.load(config, weights=tmp_path / "init.bin")
    if (name, suffix) == ("input_normalization", "onnx"):  # Import refuses what mixes samples.
        model.export(path := tmp_path / "mixing.onnx")
        assert_agrees(model, path, pool)
    else:
        exported(model, suffix, pool)


@BOTH_FORMATS
def test_a_pretrained_model(suffix, load, exported, tmp_path):
    transformers = pytest.importorskip("transformers")
    torch.manual_seed(0)
    config = transformers.ResNetConfig(embedding_size=2, hidden_sizes=[4], depths=[1])
    transformers.ResNetModel(config).save_pretrained(tmp_path / "tiny")
    model = load(
        "[x] | type = input | input_shape = 1:16:16 | [f] | type = pretrained | model = tiny"
    )
    exported(model, suffix)
