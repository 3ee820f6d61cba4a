"""Configs that use what NNTrainer lacks. test_cases.py exports those that it has."""

import warnings
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import trainer
from tests.trainer_nntrainer.strict_dialect import read_strictly
from trainer.api import Layer

RANDOM = np.random.default_rng(0)
SEQUENCE = "[x] | type = input | input_shape = 4:6\n"
IMAGE = "[x] | type = input | input_shape = 2:4:6\n"
DENSE = "type = fully_connected | unit = 3"
SGD = "[Optimizer] | type = sgd | [LearningRateScheduler]"
HEADS = "[y] | type = multi_head_attention | input_layers = x, x, x"
CELL = """
[step] | type = input
[h] | type = input
[c] | type = input
[cell] | type = lstmcell | unit = 3 | input_layers = step, h, c
"""
RECURRENT = (
    "[y] | type = block | source = cell.ini | input_layers = x | input_is_sequence = x | "
    "recurrent_input = h, c | recurrent_output = cell(0), cell(1) | as_sequence = cell"
)


@pytest.fixture
def export(load, write, tmp_path):
    """Exports a model with random weights, and checks that the files predict the same."""
    write(CELL, "cell.ini")
    write(f"[inner] | {DENSE} | activation = tanh\n[norm] | type = batch_normalization", "part.ini")

    def exported(text, name="model.ini", **options):
        model = load(text, name, **options)
        for weight in model.weights.values():
            weight.copy_(torch.tensor(RANDOM.uniform(0.1, 0.6, weight.shape)))
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            model.export(tmp_path / "flat.ini")
        again = trainer.load(tmp_path / "flat.ini", weights=tmp_path / "flat.bin", strict=True)
        inputs = [RANDOM.normal(size=(5, *port.shape)) for port in model.blueprint.inputs]
        results = [
            m.predict({port.name: x for port, x in zip(m.blueprint.inputs, inputs, strict=True)})
            for m in (again, model)
        ]
        torch.testing.assert_close(*results, rtol=1e-4, atol=1e-5)
        said = "\n".join(str(warning.message) for warning in caught)
        return SimpleNamespace(sections=read_strictly(tmp_path / "flat.ini"), said=said)

    return exported


def test_toml_and_our_looser_spellings_become_strict(export):
    result = export(
        """
        [model]
        loss = "cross"
        [optimizer]
        learning_rate = 4e-7
        [layers.dataset]
        type = "conv2d"
        input_shape = [2, 4, 4]
        filters = 2
        kernel_size = 3
        activation = "ReLU"
        flatten = "yes"
        [layers."größe"]
        type = "fully_connected"
        unit = 3
        activation = "softmax"
        """,
        "model.toml",
    )
    conv, dense = result.sections["dataset_2"], result.sections["gr__e"]
    assert (conv["kernel_size"], conv["flatten"], conv["input_shape"]) == ("3,3", "true", "2:4:4")
    assert (dense["activation"], result.sections["model"]["loss"]) == ("softmax", "cross")
    assert result.sections["learningratescheduler"]["learning_rate"] == "4e-07"
    assert not result.said


@pytest.mark.parametrize(
    "layers",
    [
        "[y] | type = block | source = part.ini | repeat = 2",
        "[y] | type = block | source = part.ini | distribute = true",
        "[y] | type = fully_connected | unit = 6 | repeat = 3 | share_weights = true",
        "[y] | type = layer_normalization | axis = 2, 3 | distribute = true | flatten = true",
        "[y] | type = positional_encoding",
        "[y] | type = activation | activation = none",
        "[c] | type = constant | value = 1, 2, 3, 4 | shape = 4:1\n"
        "[y] | type = multiply | input_layers = x, c",
        "[w] | type = weight | dim = 4:6\n[y] | type = add | input_layers = x, w",
        f"[mask] | type = input | input_shape = 4:4\n{HEADS}, mask | num_heads = 2",
        f"{RECURRENT} | unroll_for = 4\n[out] | {DENSE}",
        f"[a] | {DENSE}\n[b] | type = block | source = part.ini | input_layers = x",
    ],
)
@pytest.mark.parametrize("loss", ["", "[model] | loss = mse\n"])
def test_what_nntrainer_lacks_is_restated(export, layers, loss):
    sections = export(loss + SEQUENCE + layers).sections
    assert ("loss" in sections["model"]) == bool(loss)


def test_a_long_unrolled_block_keeps_to_the_line_limit_and_stays_tied(export, tmp_path):
    sections = export(f"[x] | type = input | input_shape = 90:2\n{RECURRENT} | unroll_for = 90")
    cells = [keys for keys in sections.sections.values() if keys.get("type") == "lstmcell"]
    assert len(cells) == 90
    assert {keys["shared_from"] for keys in cells} == {"y/cell/0"}
    assert (tmp_path / "flat.bin").stat().st_size < 4 * 300


def test_images_stay_channels_last(export):
    layers = "[y] | type = conv2d | filters = 3 | kernel_size = 2"
    sections = export(f"[model] | tensor_format = NHWC | loss = mse\n{IMAGE}{layers}").sections
    assert sections["x"]["input_shape"] == "4:6:2"


@pytest.mark.parametrize("scaling", ["scale = 0.25", "standardize = true"])
def test_the_datas_scaling_becomes_layers(export, tmp_path, scaling):
    RANDOM.normal(5, 3, (8, 24 + 12)).astype("<f4").tofile(tmp_path / "rows.dat")
    data = f"[model] | loss = mse\n[train_set] | type = file | path = rows.dat | {scaling}\n"
    result = export(f"{data}{SEQUENCE}[y] | {DENSE}")
    assert result.sections["train_set"] == {"type": "file", "path": "rows.dat"}
    assert not result.said


def test_settings_of_training_alone_are_named_and_left_out(export):
    result = export(
        "[model] | seed = 3 | save_path = /far/away/w.bin\n[optimizer] | type = sgd | "
        "momentum = 0.9\n[train_set] | type = npz | path = a.npz\n[valid_set] | type = file | "
        f"path = no.dat\n[callbacks.early_stopping] | patience = 1\n{SEQUENCE}"
    )
    for name in ("seed", "momentum", "[train_set] of type npz", "is missing", "early_stopping"):
        assert name in result.said
    assert result.sections["model"]["save_path"] == "w.bin"


@pytest.mark.parametrize(
    ("layers", "warning"),
    [
        (IMAGE + "[y] | type = conv2dtranspose | filters = 1 | kernel_size = 2", "conv2dtranspose"),
        (IMAGE + "[y] | type = preprocess_flip", "preprocess_flip is left out"),
        (IMAGE + "[y] | type = batch_normalization", "built for inference"),
        (IMAGE + "[y] | type = dropout | dropout_rate = 0.5 | freeze = true", "has no freeze"),
        (SEQUENCE + "[y] | type = gru | unit = 2 | hidden_state_activation = swish", "swish"),
        (f"{SEQUENCE}{HEADS} | dropout_rate = 0.1", "in inference too"),
        (
            f"{SEQUENCE}[k] | type = input | input_shape = 2:6\n"
            "[y] | type = attention | input_layers = x, k | causal_mask = true",
            "leaves causal_mask out",
        ),
        (
            "[model] | batch_size = 2\n[x] | type = input | input_shape = 3:3\n"
            "[y] | type = matmul | input_layers = x, x",
            "matmul fails",
        ),
        (
            "[x] | type = input | input_shape = 3\n[y] | type = zoneout_lstmcell | unit = 3 | "
            "input_layers = x, x, x | cell_state_zoneout_rate = 0.1",
            "never writes output 1",
        ),
        (
            f"{SEQUENCE}[a] | type = rnn | unit = 6 | distribute = true\n"
            "[y] | type = rnn | unit = 6 | shared_from = a",
            "a copy of its own",
        ),
    ],
)
def test_defects_of_the_forward_pass_and_the_file_warn(export, layers, warning):
    assert warning in export(layers).said


class Custom(Layer):
    name = "custom"

    def forward(self, x):
        return x


@pytest.mark.parametrize(
    ("layers", "message"),
    [
        (SEQUENCE + "[y] | type = custom", 'the type "custom"'),
        (SEQUENCE + "[y] | type = gather | axis = 3 | input_layers = x, x", 'the type "gather"'),
        (f"{SEQUENCE}{RECURRENT} | loop_for = 4", "Use unroll_for"),
        ("[y] | type = input | input_shape = 2:4:4 | time_steps = 3", "a sample of 3:2:4:4"),
        (SEQUENCE + "[y] | type = conv1d | filters = 2 | kernel_size = 2 | distribute = true", ""),
        (SEQUENCE + "[y] | type = split | axis = 2\n[z] | type = sin", "last part is not read"),
        (f"{SEQUENCE}[a] | type = rnn | unit = 2\n[y] | type = preprocess_l2norm", "a trainable"),
        (f"{IMAGE}[y] | {DENSE} | lora_rank = 1", "LoRA on several channels"),
        (IMAGE + "[y] | type = conv2d | filters = 2 | kernel_size = 1 | groups = 2", '"groups"'),
        ("[y] | type = input | input_shape = 4 | dtype = int64", '"dtype"'),
        (f"[y] | type = input | input_shape = 4:6 | pad_value = 0\n[z] | {DENSE}", '"pad_value"'),
        (f"{SEQUENCE}[a] | type = sin\n[y] | type = mse | input_layers = a, x", "a second input"),
        (f"{SEQUENCE}[y] | type = minimize\n[z] | type = sin | input_layers = x", '"minimize"'),
        (IMAGE + "[y] | type = conv2d | filters = 1 | kernel_size = 9 | padding = same", "window"),
    ],
)
def test_what_cannot_be_said_is_refused_by_name(export, tmp_path, layers, message):
    with pytest.raises(trainer.ConfigError, match=rf"\[y\] NNTrainer cannot run .*{message}"):
        export(layers, plugins=[Custom])
    assert not list(tmp_path.glob("*flat*"))


def test_the_command_does_not_overwrite_its_own_config(cli, write):
    config = write(f"{SEQUENCE}[y] | {DENSE}")
    before = config.read_text()
    assert cli("export", "model.ini", config).status == 2
    assert config.read_text() == before
    assert cli("export", "model.ini", "device/net.ini").status == 0
    assert (config.parent / "device/net.bin").stat().st_size == 4 * 21 + 8


def test_an_output_is_not_folded_into_the_section_of_an_input(export):
    result = export(f"""
        [Model] | loss = cross
        [x] | {DENSE} | input_shape = 2
        [y] | type = activation | activation = softmax
    """)
    assert {"x", "y"} <= result.sections.keys()


@pytest.mark.parametrize(
    ("settings", "keys", "named"),
    [
        ("[augment.mixup]", "", "[augment.mixup]"),
        ("class_weight = balanced", "", "class_weight"),
        ("label_smoothing = 0.1", "", "label_smoothing"),
        ("[Optimizer] | type = muon", "", "the optimizer muon"),
        (f"{SGD} | type = plateau | learning_rate = 0.1", "", "the scheduler plateau"),
        (f"{SGD} | type = one_cycle | max_learning_rate = 0.1", "", "the scheduler one_cycle"),
        ("", "learning_rate_scale = 0.1", "the rate_scale of [y]"),
        ("", "train_from_epoch = 2", "the first_epoch of [y]"),
        ("", "loss_weight = 2", "the loss_weight of [y]"),
        ("", "lora = 2", "the reparametrizations of [y]"),
        ("", "spectral_norm = true", "the reparametrizations of [y]"),
    ],
)
def test_what_only_changes_training_is_left_out_by_name(export, settings, keys, named):
    result = export(f"""
        [Model] | loss = cross | epochs = 3 | {settings}
        [x] | type = input | input_shape = 4
        [h] | {DENSE}
        [y] | {DENSE} | activation = softmax | {keys}
    """)
    assert named in result.said


def test_a_weight_file_alone_has_merged_weights(load, tmp_path):
    plain = f"{SEQUENCE}[y] | {DENSE}"
    model, x = load(plain + " | lora = 2"), RANDOM.normal(size=(5, 1, 4, 6))
    for weight in model.weights.values():
        weight.copy_(torch.tensor(RANDOM.normal(size=weight.shape)))

    model.export(tmp_path / "model.bin")

    again = load(plain, weights=tmp_path / "model.bin")
    np.testing.assert_allclose(again.predict(x), model.predict(x), atol=1e-5)


def test_a_weight_file_for_a_layer_that_nntrainer_lacks_warns(load, tmp_path):
    model = load(IMAGE + "[y] | type = conv2d | filters = 2 | kernel_size = 1 | groups = 2")
    with pytest.warns(trainer.TrainerWarning, match=r'\[y\] NNTrainer lacks the key "groups"'):
        model.export(tmp_path / "model.bin")
