import numpy as np
import pytest
import torch

SETTINGS = """
[model] | loss = mse | batch_size = 4 | epochs = 2
[optimizer] | type = adamw | weight_decay = 0.1 | learning_rate = 0.1
[x] | type = input | input_shape = 3
"""
DATA = np.random.default_rng(0).normal(size=(2, 8, 3))


def changed_by_training(model):
    before = {name: weight.clone() for name, weight in model.weights.items()}
    model.fit(*DATA, quiet=True)
    return {name for name, weight in model.weights.items() if not torch.equal(weight, before[name])}


@pytest.mark.parametrize(
    ("key", "moving"),
    [("freeze = true", set()), ("trainable = false", {"b/bn.running_mean", "b/bn.running_var"})],
)
def test_only_freeze_fixes_statistics(key, moving, load, write):
    write("[fc] | type = fully_connected | unit = 3\n[bn] | type = batch_normalization", "part.ini")
    model = load(f"""{SETTINGS}
        [first] | type = fully_connected | unit = 3 | disable_bias = true
        [b] | type = block | source = part.ini | {key}
    """)
    assert changed_by_training(model) == {"first.weight", *moving}
    assert bool(model.blueprint.notes) == bool(moving)


def test_freeze_switches_dropout_off(load):
    module = load(SETTINGS + "[d] | type = dropout | dropout_rate = 0.9 | freeze = true").module
    x = torch.rand(9, 3)
    assert torch.equal(module.train()(x), x)


def test_tied_weights_are_one_parameter_with_a_summed_gradient(
    load, assert_same_function, tmp_path
):
    model = load(f"""{SETTINGS}
        [a] | type = fully_connected | unit = 3 | disable_bias = true | activation = tanh
        [b] | type = fully_connected | unit = 3 | disable_bias = true | shared_from = a
        distribute = true
    """)
    (weight,) = model.module.parameters()
    by_hand = lambda x: (x @ weight.T).tanh() @ weight.T  # noqa: E731
    assert_same_function(torch.rand(2, 3), model.module, [weight], by_hand, [weight])
    assert changed_by_training(model) == {"a.weight"}


def test_tied_weights_must_agree(mistakes):
    text = "".join(f"[{n}] | type = fully_connected | unit = 2 | shared_from = a\n" for n in "ab")
    assert "[b] cannot share a.weight with a" in mistakes(SETTINGS + text)


@pytest.mark.parametrize(("name", "hint"), [("aa", ""), ("b", ' "b" uses those of "a".')])
def test_sharing_with_nothing_is_pointed_out(name, hint, mistakes):
    pairs = (("a", "a"), ("b", "a"), ("c", name))
    text = "".join(
        f"[{n}] | type = fully_connected | unit = 3 | shared_from = {s}\n" for n, s in pairs
    )
    message = mistakes(SETTINGS + text, strict=True)
    assert message.endswith(
        f'[c] shares with nothing: no other section has the weights "{name}".{hint}'
    )
