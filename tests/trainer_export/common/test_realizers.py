import re

import numpy as np
import pytest

IMAGE = "[x] | type = input | input_shape = 2:5:4\n"
CONV = "type = conv2d | filters = 2 | kernel_size = 3 | padding = same"
NORM = "type = batch_normalization"


@pytest.fixture
def realized(shuffled):
    """The copy for export, which must predict the same, and leave the model as it was."""

    def realize(text):
        model = shuffled(text)
        x = np.random.default_rng(0).normal(size=(3, *model.blueprint.inputs[0].shape))
        before, copy = model.predict(x), model.for_export()
        np.testing.assert_allclose(copy.predict(x), before, rtol=1e-5, atol=1e-5)
        np.testing.assert_array_equal(model.predict(x), before)
        return copy

    return realize


def types(model):
    return [node.type for node in model.blueprint.graph.walk()]


@pytest.mark.parametrize(
    "layers",
    [
        f"[a] | {CONV} | [n] | {NORM}",
        f"[a] | {CONV} | disable_bias = true | [n] | {NORM} | epsilon = 0.5",
        f"[a] | {CONV} | groups = 2 | [n] | {NORM}",
        f"[a] | {CONV} | spectral_norm = true | lora = 1 | [n] | {NORM}",
        f"[a] | type = conv2dtranspose | filters = 3 | kernel_size = 2 | [n] | {NORM}",
        f"[a] | type = fully_connected | unit = 3 | [n] | {NORM} | axis = 3",
        f"[a] | type = fully_connected | unit = 3 | lora_rank = 2 | [n] | {NORM} | axis = 3",
        f"[a] | {CONV} | [d] | type = dropout | dropout_rate = 0.5 | [n] | {NORM}",
    ],
)
def test_batch_norm_is_folded(layers, realized):
    copy = realized(IMAGE + layers)
    assert list(copy.weights) == ["a.weight", "a.bias"]
    assert [port.name for port in copy.blueprint.outputs] == ["n"]


@pytest.mark.parametrize(
    "layers",
    [
        f"[a] | {CONV} | [n] | {NORM} | axis = 3",
        f"[a] | type = fully_connected | unit = 2 | [n] | {NORM}",
        f"[a] | {CONV} | activation = relu | [n] | {NORM}",
        f"[a] | {CONV} | [n] | {NORM} | [sum] | type = addition | input_layers = a, n",
    ],
    ids=["across the width", "across the channels", "after an activation", "with fan-out"],
)
def test_batch_norm_stays_where_folding_would_be_wrong(layers, realized):
    assert "batch_normalization" in types(realized(IMAGE + layers))


def test_folding_leaves_a_shared_weight_to_its_other_users(realized):
    copy = realized(f"{IMAGE}[a] | {CONV} | [n] | {NORM} | [b] | {CONV} | shared_from = a")
    assert types(copy) == ["input", "conv2d", "conv2d"]


def test_repeats_that_shared_their_weights_still_do(realized, write):
    write(f"[a] | {CONV} | [n] | {NORM}", "block.ini")
    copy = realized(
        f"{IMAGE}[b] | type = block | source = block.ini | repeat = 3 | share_weights = 1"
    )
    assert len(copy.weights) == 2
    assert types(copy).count("conv2d") == 3


def test_bodies_are_rewritten_too(realized, write):
    write(f"[a] | {CONV} | [n] | {NORM} | [d] | type = dropout", "block.ini")
    copy = realized("""
        [x] | type = input | input_shape = 2:5:4 | time_steps = 2
        [b] | type = block | source = block.ini | distribute = true
        [e] | type = dropout | dropout_rate = 0.5 | distribute = true
    """)
    assert not {"batch_normalization", "dropout"} & set(types(copy))


def test_lora_is_merged_with_each_user_s_own_scale(realized):
    lora = "type = fully_connected | unit = 4 | lora_rank = 2"
    copy = realized(f"{IMAGE}[a] | {lora} | [b] | {lora} | lora_alpha = 6 | shared_from = a")
    assert [list(node.weight_shapes) for node in copy.blueprint.graph][1:] == [
        ["weight", "bias"]
    ] * 2


def test_augmentation_is_dropped(realized):
    copy = realized(f"""{IMAGE}
        [f] | type = preprocess_flip
        [t] | type = preprocess_translate | random_translate = 0.2
    """)
    assert types(copy) == ["input"]


def test_graph_explains_them_on_request(cli, write):
    config = write(f"{IMAGE}[a] | {CONV} | [n] | {NORM} | [d] | type = dropout")
    assert "fold_batch_norm" not in cli("graph", config, "--explain").out
    lines = cli("graph", config, "--explain", "--stage", "export").out.splitlines()
    assert any(re.fullmatch(r"fold_batch_norm +n .*removed", line) for line in lines)
