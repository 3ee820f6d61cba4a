import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

import trainer
from trainer.api import Layer
from trainer_nntrainer.formats import BinWeights
from trainer_nntrainer.weights.layout import slots_of

INPUT = "[x] | type = input | input_shape = 2\n"
DENSE = "type = fully_connected | unit = 2"
#: 6 weights, then 4 moving statistics and 4 weights.
MODEL = f"[optimizer] | type = adam\n{INPUT}[a] | {DENSE}\n[norm] | type = batch_normalization\n"
WEIGHTS = np.arange(1, 15, dtype="<f4").tobytes()
MOMENTS = np.arange(100, 120, dtype="<f4").tobytes()
TRAILER = struct.pack("<II", 2, 7)


@pytest.fixture
def file(tmp_path):
    def write_file(content):
        (tmp_path / "weights.bin").write_bytes(content)
        return tmp_path / "weights.bin"

    return write_file


@pytest.mark.parametrize(
    "tail", [b"", TRAILER, b"adam", b"adam" + TRAILER, b"adam" + MOMENTS + TRAILER]
)
def test_every_tail_is_read(blueprint, file, tail):
    path = file(WEIGHTS + tail)
    fresh = BinWeights().read(path, blueprint(MODEL))
    assert fresh.tensors["a.weight"].tolist() == [[1, 3], [2, 4]]
    assert fresh.tensors["norm.running_var"].tolist() == [9, 10]
    assert (fresh.epoch, fresh.step, fresh.optimizer_state) == (0, 0, {})

    going_on = BinWeights().read(path, blueprint(f"[model] | continue_train = true\n{MODEL}"))
    assert (going_on.epoch, going_on.step) == ((2, 7) if TRAILER in tail else (0, 0))
    state = going_on.optimizer_state["norm.weight"]
    assert state["step"] == going_on.step
    assert state["exp_avg_sq"].tolist() == ([114, 115] if MOMENTS in tail else [0, 0])


def test_layers_may_be_frozen_after_the_file_was_saved(blueprint, file):
    frozen = blueprint(MODEL, overrides={"a.trainable": False})
    weights = BinWeights().read(file(WEIGHTS + b"adam" + MOMENTS + TRAILER), frozen)
    assert weights.tensors["norm.bias"].tolist() == [13, 14]


def test_any_other_size_is_refused_with_both_sizes(blueprint, file):
    model, whole = blueprint(MODEL), WEIGHTS + b"adam" + MOMENTS + TRAILER + bytes(9)

    @given(st.integers(0, len(whole)).filter(lambda size: size not in (56, 60, 68, 148)))
    def check(size):
        with pytest.raises(trainer.DataError, match=rf"has {size} bytes.* 56 for the 14 weights"):
            BinWeights().read(file(whole[:size]), model)

    check()


@pytest.mark.parametrize("floats", [1, 2, 3, 23])
def test_the_weights_of_a_slightly_larger_model_are_not_taken_for_a_tail(blueprint, file, floats):
    with pytest.raises(trainer.DataError, match="is no tag or trailer"):
        BinWeights().read(file(WEIGHTS + np.full(floats, 0.5, "<f4").tobytes()), blueprint(MODEL))


@pytest.mark.parametrize(
    ("first", "last", "places"),
    [
        ("", "", "mid mid last last"),
        ("", "trainable = false", "first first mid mid"),
        ("trainable = false", "trainable = false", "first first mid mid"),
        ("trainable = false", "", "first first mid mid last last"),
        ("", "disable_bias = true", "first mid mid last"),
        ("", "distribute = true", "first first mid mid last last"),
    ],
)
def test_where_shared_weights_stand(blueprint, first, last, places):
    graph = blueprint(
        f"{INPUT}[first] | {DENSE}\n{first}\n[mid] | {DENSE}\n"
        f"[last] | {DENSE} | shared_from = first\n{last}"
    ).graph
    assert [slot.node.name for slot in slots_of(graph)] == places.split()


def test_a_distributed_layers_own_copy_warns_both_ways(load, file, tmp_path):
    text = f"{INPUT}[a] | {DENSE}\n[b] | {DENSE} | shared_from = a | distribute = true"
    with pytest.warns(trainer.TrainerWarning, match="differing copies of a.bias, a.weight"):
        model = load(text, weights=file(WEIGHTS[:48]))
    with pytest.warns(trainer.TrainerWarning, match=r"\[b\] NNTrainer ignores shared_from"):
        model.export(tmp_path / "out.bin")
    assert (tmp_path / "out.bin").read_bytes() == 2 * WEIGHTS[24:48] + bytes(8)


def test_conv1d_has_a_bias_in_the_file_even_if_it_has_none(load, file, tmp_path):
    text = f"{INPUT}[c] | type = conv1d | filters = 1 | kernel_size = 2 | disable_bias = true"
    with pytest.warns(trainer.TrainerWarning, match="c.bias is not zero"):
        model = load(text, weights=file(WEIGHTS[:12]))
    assert model.predict(np.ones((1, 2))).item() == 3
    with pytest.warns(trainer.TrainerWarning, match="conv1d ignores disable_bias"):
        model.export(tmp_path / "out.bin")
    assert (tmp_path / "out.bin").read_bytes() == WEIGHTS[:8] + bytes(4 + 8)


def test_a_plugins_layer_is_stored_as_its_state_dict(load, file):
    class Custom(Layer):
        name = "custom"

        def build(self, inputs):
            return nn.Linear(2, 3)

    model = load(f"{INPUT}[c] | type = custom", plugins=[Custom], weights=file(WEIGHTS[:36]))
    assert model.weights["c.weight"].tolist() == [[1, 2], [3, 4], [5, 6]]
    assert model.weights["c.bias"].tolist() == [7, 8, 9]


def test_a_block_starts_from_the_bin_of_its_own_file(load, write, file):
    write(f"{INPUT}[a] | {DENSE}", "part.ini")
    file(WEIGHTS[:24])
    model = load(f"{INPUT}[p] | type = block | source = part.ini | weights = weights.bin")
    assert model.weights["p/a.bias"].tolist() == [5, 6]
