import numpy as np
import pytest
import torch
from torch.nn import functional

SETTINGS = """
[model] | batch_size = 8 | epochs = 3
[optimizer] | type = sgd | learning_rate = 0.1
[x] | type = input | input_shape = 3
"""
DENSE = "type = fully_connected | unit = 3"
X, Y = np.random.default_rng(0).normal(size=(2, 8, 3)).astype("float32")


def test_the_keys_train_as_a_loop_by_hand_does(load, write):
    write(f"[fc] | {DENSE} | norm = batch | learning_rate_scale = 0.5", "part.ini")
    model = load(
        f"""{SETTINGS}
        [b] | type = block | source = part.ini | learning_rate_scale = 0.4 | train_from_epoch = 2
        freeze_statistics = true
        [out] | {DENSE} | loss_weight = 3""",
        overrides={"model.loss": "mse"},
    )
    w = {name: weight.clone() for name, weight in model.weights.items()}
    trained = {name: w[name].requires_grad_() for name in w if "running" not in name}
    norm = [w[f"b/fc/norm.{n}"] for n in ("running_mean", "running_var", "weight", "bias")]
    for block_share in (0, 0.2, 0.2):
        hidden = functional.linear(torch.tensor(X), w["b/fc.weight"], w["b/fc.bias"])
        hidden = functional.batch_norm(hidden, *norm, eps=1e-3)
        loss = 3 * functional.mse_loss(hidden @ w["out.weight"].T + w["out.bias"], torch.tensor(Y))
        gradients = torch.autograd.grad(loss, list(trained.values()))
        for name, gradient in zip(trained, gradients, strict=True):
            w[name].data -= 0.1 * (block_share if name.startswith("b/") else 1) * gradient
    model.fit(X, Y, quiet=True)
    torch.testing.assert_close(model.weights, w)


@pytest.mark.parametrize(
    ("section", "key", "lack"),
    [
        ("type = sin", "learning_rate_scale = 0.1", "weights that train"),
        (f"{DENSE} | freeze = true", "learning_rate_scale = 0.1", "weights that train"),
        (f"{DENSE} | trainable = false", "train_from_epoch = 2", "weights that train"),
        (f"{DENSE} | norm = layer", "freeze_statistics = true", "batch statistics that move"),
        (f"{DENSE} | norm = batch | freeze = true", "freeze_statistics = true", "batch statistics"),
        (DENSE, "loss_weight = 0", "term of the loss"),
        ("type = block | source = part.ini", "lora = 2", "matrix that trains"),
        (f"{DENSE} | freeze = true", "lora = 2", "matrix that trains"),
        ("type = layer_normalization | axis = 2, 3", "spectral_norm = true", "matrix"),
    ],
)
def test_a_key_that_can_do_nothing_is_pointed_out(section, key, lack, mistakes, write):
    write("[n] | type = batch_normalization", "part.ini")
    text = f"{SETTINGS}[a] | {key} | {section}\n[b] | {DENSE}\n[error] | type = mse"
    (line,) = mistakes(text, strict=True).splitlines()
    assert f":11: [a] {key.split()[0]} does nothing: the section has no {lack}" in line


@pytest.mark.parametrize(
    "key",
    ["learning_rate_scale = 0.1", "train_from_epoch = 2", "freeze_statistics = true", "lora = 1"],
)
def test_sections_that_share_weights_must_agree(key, mistakes, blueprint):
    layer = f"{DENSE} | norm = batch"
    text = f"{SETTINGS}[a] | {layer} | {key}\n[b] | {layer} | shared_from = a"
    assert f"[a] shares weights with b, which needs the same {key.split()[0]}" in mistakes(text)
    assert not blueprint(f"{text} | {key}").warnings
