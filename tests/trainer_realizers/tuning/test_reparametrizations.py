import copy

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import save_file
from torch import nn
from torch.nn import functional
from torch.nn.utils.parametrizations import spectral_norm

import trainer

SETTINGS = """
[model] | loss = mse | batch_size = 8 | epochs = 3
[optimizer] | type = sgd | learning_rate = 0.1
"""
DENSE = "[a] | type = fully_connected | input_shape = 5 | unit = 3"
LAYERS = {
    "dense": "input_shape = 5 | type = fully_connected | unit = 3 | norm = batch",
    "conv": "input_shape = 2:4:4 | type = conv2d | filters = 3 | kernel_size = 2",
    "transposed": "input_shape = 2:4:4 | type = conv2dtranspose | filters = 3 | kernel_size = 2",
    "embedding": "input_shape = 4 | type = embedding | in_dim = 5 | out_dim = 3",
    "attention": "input_layers = x, x, x | type = multi_head_attention | num_heads = 2",
    "lstm": "type = lstm | unit = 3 | bidirectional = true | return_sequences = true",
    "gru": "type = gru | unit = 3",
    "rnn": "type = rnn | unit = 3",
    "large": "input_shape = 64 | type = fully_connected | unit = 64",
}
every_layer = pytest.mark.parametrize("layer", LAYERS)


def config(layer, key=""):
    source = "" if "input_shape" in LAYERS[layer] else "[x] | type = input | input_shape = 1:3:4\n"
    return f"{SETTINGS}{source}[a] | {LAYERS[layer]} | {key}"


def data(model):
    random, (x,), (y,) = np.random.default_rng(0), model.blueprint.inputs, model.blueprint.outputs
    return random.integers(3, size=(8, *x.shape)).astype("float32"), random.random(
        (8, *y.shape), "float32"
    )


def changed_by_training(model, *arrays):
    before = copy.deepcopy(model.weights)
    model.fit(*arrays, quiet=True)
    return {name for name, weight in model.weights.items() if not torch.equal(weight, before[name])}


def assert_adapts(model, base):
    """It starts as `base`, trains only its factors, and exports weights that fit `base`."""
    x, y = data(base)
    torch.testing.assert_close(
        model.for_export().weights, base.for_export().weights, atol=0, rtol=0
    )
    np.testing.assert_allclose(model.predict(x), base.predict(x), atol=1e-6)
    factors = model.weights.keys() - base.weights.keys()
    changed = changed_by_training(model, x, y)
    assert changed and changed <= factors
    assert not np.allclose(model.predict(x), base.predict(x), atol=1e-7, rtol=0)
    merged = model.for_export()
    assert merged.weights.keys() <= base.weights.keys()
    np.testing.assert_allclose(merged.predict(x), model.predict(x), atol=1e-5)
    return factors, changed


@every_layer
def test_lora_starts_from_trained_weights(layer, load, tmp_path):
    base = load(config(layer))
    base.fit(*data(base), out=tmp_path / "run", quiet=True)
    factors, changed = assert_adapts(
        load(config(layer, "lora = 2"), weights=tmp_path / "run"), base
    )
    matrices = [name for name, weight in base.weights.items() if weight.dim() > 1]
    assert changed == factors == {f"{name}_lora_{part}" for name in matrices for part in "ab"}


def test_lora_on_a_block_starts_from_its_weights(load, tmp_path):
    base = load(config("dense"), "base.ini")
    base.fit(*data(base), out=tmp_path / "run", quiet=True)
    block = f"{SETTINGS}[b] | type = block | source = base.ini | weights = run"
    assert_adapts(load(f"{block} | lora = 2"), load(block))


def test_lora_trains_as_a_loop_by_hand_does(load):
    model = load(f"{SETTINGS}{DENSE} | lora = 2 | lora_scale = 1.5")
    (x, y), w = map(torch.tensor, data(model)), copy.deepcopy(model.weights)
    a, b = w["a.weight_lora_a"].requires_grad_(), w["a.weight_lora_b"].requires_grad_()
    optimizer = torch.optim.SGD([a, b], 0.1)
    for _ in range(3):
        optimizer.zero_grad()
        output = functional.linear(x, w["a.weight"], w["a.bias"]) + 1.5 * x @ a.T @ b.T
        functional.mse_loss(output, y).backward()
        optimizer.step()
    model.fit(x, y, quiet=True)
    torch.testing.assert_close(model.weights, w)


HUB_MODELS = {
    "ResNet": {"embedding_size": 4, "hidden_sizes": [4], "depths": [1]},
    "ViT": {
        "hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8,
        "image_size": 8, "patch_size": 4,
    },
}  # fmt: skip


@pytest.mark.parametrize("family", HUB_MODELS)
def test_lora_on_a_hub_model(family, load, tmp_path):
    settings = getattr(transformers, f"{family}Config")(**HUB_MODELS[family])
    transformers.AutoModel.from_config(settings).save_pretrained(tmp_path / "tiny")
    text = f"{SETTINGS}[net] | type = pretrained | model = tiny | input_shape = 3:8:8"
    base, model = load(text), load(f"{text} | lora = 2")
    factors, _ = assert_adapts(model, base)
    assert not [name for name in factors if "cls_token" in name or "position" in name]
    x, y = data(base)
    model.fit(x, y, out=tmp_path / "run", quiet=True)
    np.testing.assert_array_equal(trainer.load(tmp_path / "run").predict(x), model.predict(x))


@pytest.mark.parametrize(
    ("text", "reference"),
    [
        (SETTINGS + DENSE + " | ", lambda: nn.Linear(5, 3)),
        (config("conv"), lambda: nn.Conv2d(2, 3, 2)),
        (config("transposed"), lambda: nn.ConvTranspose2d(2, 3, 2)),
    ],
    ids=["dense", "conv", "transposed"],
)
def test_spectral_norm_trains_as_torchs_does(text, reference, load):
    model, theirs = load(text + "spectral_norm = true"), spectral_norm(reference())
    names = {"bias": "a.bias", "parametrizations.weight.original": "a.weight"}
    names |= {f"parametrizations.weight.0._{part}": f"a.weight_{part}" for part in "uv"}
    theirs.load_state_dict({name: model.weights[ours] for name, ours in names.items()})
    x, y = map(torch.tensor, data(model))
    optimizer = torch.optim.SGD(theirs.parameters(), 0.1)
    for _ in range(3):
        optimizer.zero_grad()
        functional.mse_loss(theirs(x), y).backward()
        optimizer.step()
    model.fit(x, y, quiet=True)
    torch.testing.assert_close(model.weights, {names[n]: w for n, w in theirs.state_dict().items()})
    for _ in range(15):
        settled = theirs(x)
    torch.testing.assert_close(torch.tensor(model.predict(x)), settled)


def test_spectral_norm_fits_averaged_weights(load):
    model = load("""
        [model] | loss = cross | epochs = 10 | batch_size = 32
        [optimizer] | type = adam | learning_rate = 0.01
        [callbacks.ema]
        [a] | type = fully_connected | input_shape = 32 | unit = 64 | activation = relu
        spectral_norm = true
        [out] | type = fully_connected | unit = 3 | activation = softmax
    """)
    x = np.random.default_rng(0).normal(size=(512, 32)).astype("float32")
    y = x[:, :3].argmax(1)
    model.fit(x, y, quiet=True)
    stored = copy.deepcopy(model.weights)
    merged = model.for_export()
    assert torch.linalg.matrix_norm(merged.weights["a.weight"], 2) == pytest.approx(1, abs=0.02)
    np.testing.assert_allclose(merged.predict(x), model.predict(x), atol=1e-6)
    torch.testing.assert_close(model.weights, stored, rtol=0, atol=0)


def test_spectral_norm_iterates_once_for_each_slice(load):
    text = f"{SETTINGS}[a] | {LAYERS['large']} | spectral_norm = true"
    still = {"optimizer.learning_rate": 0}
    sliced = load(text, overrides=still | {"model.epochs": 1, "model.micro_batch": 2})
    whole = load(text, overrides=still | {"model.epochs": 4})
    for model in (sliced, whole):
        assert "a.weight_u" in changed_by_training(model, *data(model))
    torch.testing.assert_close(sliced.weights, whole.weights)


@pytest.mark.parametrize("layer", ["embedding", "attention", "lstm", "gru"])
def test_spectral_norm_fits_itself_to_loaded_weights(layer, load, tmp_path):
    base = load(config(layer))
    save_file({n: torch.randn_like(w) for n, w in base.weights.items()}, tmp_path / "w.safetensors")
    model = load(config(layer, "spectral_norm = true"), weights=tmp_path / "w.safetensors")
    merged, (x, _) = model.for_export(), data(base)
    norms = [torch.linalg.matrix_norm(w, 2).item() for w in merged.weights.values() if w.dim() > 1]
    assert norms == pytest.approx([1] * len(norms), abs=0.05)
    np.testing.assert_allclose(merged.predict(x), model.predict(x), atol=1e-6)


def test_spectral_norm_leaves_zeros_behind(load):
    model = load(
        f"{SETTINGS}{DENSE} | spectral_norm = true | weight_initializer = zeros",
        overrides={"model.epochs": 30},
    )
    model.fit(*data(model), quiet=True)
    norm = torch.linalg.matrix_norm(model.for_export().weights["a.weight"], 2)
    assert norm.item() == pytest.approx(1, abs=0.1)


def test_they_resume_and_export(assert_resumes, assert_exports, load):
    text = f"{SETTINGS}{DENSE} | spectral_norm = true | lora = 2 | drop_path = 0.2 | dropout = 0.2"
    model = load(text)
    assert_resumes(text, *data(model))
    model.fit(*data(model), quiet=True)
    assert_exports(model, data(model)[0])


def test_lora_is_refused_on_top_of_another(mistakes, write):
    write("[fc] | type = fully_connected | unit = 2 | lora = 1", "part.ini")
    block = "[b] | type = block | source = part.ini | input_shape = 3 | lora = 2"
    assert "lora is set on a block around this section too" in mistakes(block)
    assert "lora_rank cannot be combined with lora" in mistakes(
        f"{DENSE} | lora = 1 | lora_rank = 1"
    )
