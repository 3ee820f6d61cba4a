import json
import os
import pickle
import shutil
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file

import trainer
from trainer_realizers.pretrained import translation
from trainer_realizers.pretrained.file_named import FileNamed

MODEL = """
[model] | loss = cross | batch_size = 4
[optimizer] | type = adam
[image] | type = input | input_shape = 3:16:16
[base] | type = pretrained | model = tiny | {}
"""
HEAD = "[classes] | type = fully_connected | unit = 2 | activation = softmax"
IMAGES, LABELS = np.random.default_rng(0).random((8, 3, 16, 16), "float32"), np.arange(8) % 2
#: Made by release 0.1.0 with transformers 5.0.0. Beside each are its predictions after its one
#: epoch, and after resuming to the third.
OLD_RUNS = Path(__file__).with_name("transformers_5_0_runs")
SMALL_IMAGES = np.random.default_rng(0).random((8, 3, 4, 4), "float32")

TOKENS = {
    "hidden_size": 8,
    "intermediate_size": 8,
    "image_size": 16,
    "patch_size": 8,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
}
SWIGLU = {**TOKENS, "use_swiglu_ffn": True}
SWIN = {"image_size": 16, "embed_dim": 4, "depths": [2], "num_heads": [2], "window_size": 2}
SEGFORMER = {"num_encoder_blocks": 1, "depths": [1], "hidden_sizes": [4], "sr_ratios": [2]}
HIERA = {
    "embed_dim": 4,
    "image_size": [16, 16],
    "depths": [1, 1],
    "num_heads": [1, 2],
    "num_query_pool": 1,
    "masked_unit_size": [2, 2],
}


@pytest.fixture
def saved(tmp_path):
    """Saves a model as `tiny`. No weight has its starting value, so that losing one shows."""

    def save(name, settings):
        torch.manual_seed(0)
        kind = getattr(transformers, name)
        model = kind(kind.config_class(**settings)).eval().requires_grad_(False)
        for weight in model.parameters():
            weight += 0.2 * torch.randn_like(weight)
        model.save_pretrained(tmp_path / "tiny")
        return model

    return save


@pytest.fixture
def resnet(tmp_path):
    config = transformers.ResNetConfig(embedding_size=4, hidden_sizes=[4, 8], depths=[1, 1])
    model = transformers.ResNetForImageClassification(config).eval()
    model.save_pretrained(tmp_path / "tiny")
    return model.resnet


def features(load, keys=""):
    return load(MODEL.format(keys).replace("loss = cross", "")).module(torch.from_numpy(IMAGES))


def test_it_gives_the_pooled_features(resnet, load):
    torch.testing.assert_close(
        features(load), resnet(torch.from_numpy(IMAGES)).pooler_output.flatten(1)
    )


@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("ViT", TOKENS),
        ("DeiT", TOKENS),
        ("IJepa", TOKENS),
        ("Beit", {**TOKENS, "use_relative_position_bias": True}),
        ("Beit", {**TOKENS, "use_mean_pooling": False}),
        ("Data2VecVision", {**TOKENS, "use_shared_relative_position_bias": True}),
        ("Hiera", HIERA),
        ("Swin", SWIN),
        ("Segformer", SEGFORMER),
        ("Segformer", {**SEGFORMER, "reshape_last_stage": False}),
        ("Cvt", {"embed_dim": [4, 4, 4], "num_heads": [1, 1, 1], "depth": [1, 2, 3]}),
    ],
)
def test_it_gives_what_the_models_own_head_reads(family, settings, saved, load):
    model, read = saved(f"{family}ForImageClassification", settings), []
    ours = features(load)
    head = model.layernorm if family == "Cvt" else model.classifier
    head.register_forward_pre_hook(lambda _, inputs: read.extend(inputs))
    model(torch.from_numpy(IMAGES))
    torch.testing.assert_close(ours, read[0].flatten(1))


def test_a_masked_autoencoder_sees_the_whole_image(saved, load):
    model = saved("ViTMAEForPreTraining", TOKENS).vit
    model.config.mask_ratio = 0.0
    ours = features(load)
    torch.testing.assert_close(ours, model(torch.from_numpy(IMAGES)).last_hidden_state[:, 0])
    assert torch.equal(ours, features(load))


def test_an_unknown_model_without_a_pooler_needs_a_choice(saved, load, mistakes, blueprint):
    model = saved("VitDetModel", {**TOKENS, "pretrain_image_size": 16})
    assert "a vitdet model has no pooler. Say which" in mistakes(MODEL.format("") + HEAD)
    assert "8:2:2, which has no first_token" in mistakes(MODEL.format("features = first_token"))
    expected = model(torch.from_numpy(IMAGES)).last_hidden_state.mean((2, 3))
    torch.testing.assert_close(features(load, "features = mean"), expected)
    layer = blueprint(MODEL.format("features = mean") + HEAD).graph["base"].layer
    assert not layer.pure_in_inference


def test_a_pooler_without_weights_is_refused(saved, load):
    model = saved("ViTForMaskedImageModeling", TOKENS).vit
    with pytest.raises(trainer.ConfigError, match=r"lacks the weights pooler.* features = first"):
        features(load)
    expected = model(torch.from_numpy(IMAGES)).last_hidden_state[:, 0]
    torch.testing.assert_close(features(load, "features = first_token"), expected)


@pytest.mark.parametrize(
    ("name", "settings"), [("ViTModel", TOKENS), ("Dinov2Model", SWIGLU), ("SwinModel", SWIN)]
)
def test_weights_are_named_as_in_the_models_file(name, settings, saved, load, tmp_path):
    saved(name, settings)
    ours = load(MODEL.format("") + HEAD).weights
    ours = {key.removeprefix("base.model."): w for key, w in ours.items() if "base." in key}
    stored = load_file(tmp_path / "tiny/model.safetensors")  # Older ones hold fixed indices too.
    torch.testing.assert_close(ours, {key: w for key, w in stored.items() if w.is_floating_point()})


def test_a_step_is_that_of_transformers(saved, load):
    theirs = saved("Dinov2Model", SWIGLU).requires_grad_()
    config = MODEL.format("").replace("cross", "mse").replace("adam", "sgd | learning_rate = 0.5")
    model, images, targets = load(config), torch.from_numpy(IMAGES[:4]), torch.ones(4, 8)
    model.fit(images, targets, quiet=True)
    torch.nn.functional.mse_loss(theirs(images).pooler_output, targets).backward()
    torch.optim.SGD(theirs.parameters(), 0.5).step()
    torch.testing.assert_close(model.module(images), theirs(images).pooler_output)


@pytest.mark.parametrize("name", ["dinov2", "ijepa"])
def test_a_run_made_with_transformers_5_0_predicts_and_resumes(name, tmp_path):
    run = shutil.copytree(OLD_RUNS / name, tmp_path / "run")
    before, after = np.load(OLD_RUNS / f"{name}.npy")
    model = trainer.load(run, overrides={"model.epochs": 3})
    np.testing.assert_allclose(model.predict(SMALL_IMAGES), before, atol=1e-6)
    model.fit(SMALL_IMAGES, LABELS, out=run, resume=True, quiet=True)
    np.testing.assert_allclose(trainer.load(run).predict(SMALL_IMAGES), after, atol=1e-5)


def test_a_head_is_not_put_on_other_features_than_its_own(load, tmp_path):
    run, config = OLD_RUNS / "ijepa", MODEL.replace("16:16", "4:4")
    (tmp_path / "tiny").mkdir()
    shutil.copy(run / "included/0-config.json", tmp_path / "tiny/config.json")
    with pytest.raises(trainer.DataError, match=r"missing: base\.features_are_mean"):
        load(config.format("") + HEAD, weights=run)
    model = load(config.format("features = first_token") + HEAD, weights=run)
    np.testing.assert_allclose(model.predict(SMALL_IMAGES), np.load(f"{run}.npy")[0], atol=1e-6)


def test_a_new_run_keeps_its_corrected_features(saved, load, tmp_path):
    saved("IJepaModel", TOKENS)
    model = load(MODEL.format("") + HEAD)
    model.fit(IMAGES, LABELS, out=tmp_path / "run", quiet=True)
    reopened = trainer.load(tmp_path / "run")
    np.testing.assert_array_equal(reopened.predict(IMAGES), model.predict(IMAGES))


@pytest.mark.parametrize(
    ("name", "settings"), [("Dinov2Model", SWIGLU), ("CLIPVisionModel", TOKENS)]
)
def test_weights_under_the_inner_names_load(name, settings, saved, load):
    theirs, images = saved(name, settings), torch.from_numpy(IMAGES)
    model = load(MODEL.format("") + HEAD)
    module = pickle.loads(pickle.dumps(model.layers.module_for(model.blueprint.graph["base"])))
    for weight in theirs.parameters():
        weight *= 2
    module.load_state_dict(theirs.state_dict(prefix="model."))
    torch.testing.assert_close(module(images).flatten(1), theirs(images).pooler_output)


def test_a_transformers_that_joins_weights_is_translated(monkeypatch):
    def revert(network, weights):
        query, key = weights["weight"].chunk(2, dim=1)
        return {"query": query, "key": key, "shift": weights["bias"]}

    monkeypatch.setattr(translation, "revert_weight_conversion", revert)
    network = torch.nn.Linear(4, 3)
    inner, to_files = dict(network.state_dict()), translation.translation_to_files(network)
    torch.testing.assert_close(to_files(inner), revert(network, inner))
    torch.testing.assert_close(to_files.reversed()(to_files(inner)), inner)


def test_a_transformers_that_transposes_weights_is_refused(monkeypatch):
    def revert(network, weights):
        return {**weights, "weight": weights["weight"].T}

    monkeypatch.setattr(translation, "revert_weight_conversion", revert)
    with pytest.raises(trainer.ConfigError, match="rearranges weight in a way"):
        translation.translation_to_files(torch.nn.Linear(3, 3))


@pytest.mark.parametrize("frozen", [True, False])
def test_the_run_works_without_the_source(frozen, resnet, load, tmp_path):
    model = load(MODEL.format(f"freeze = {frozen}") + HEAD)
    model.fit(IMAGES, LABELS, out=tmp_path / "run", quiet=True)
    stored = {f"base.model.{name}": tensor for name, tensor in resnet.state_dict().items()}
    same = [torch.equal(w, stored[name]) for name, w in model.weights.items() if name in stored]
    assert same
    assert all(same) == frozen
    shutil.rmtree(tmp_path / "tiny")
    np.testing.assert_array_equal(
        trainer.load(tmp_path / "run").predict(IMAGES), model.predict(IMAGES)
    )


def test_pickled_weights_are_refused(resnet, load, tmp_path):
    (tmp_path / "tiny/model.safetensors").unlink()
    torch.save(resnet.state_dict(), tmp_path / "tiny/pytorch_model.bin")
    with pytest.raises(trainer.ConfigError, match=r"\[base\] cannot load .*safetensors"):
        load(MODEL.format("") + HEAD)


def test_a_config_cannot_name_pickled_weights(resnet, load, tmp_path):
    torch.save(resnet.state_dict(), tmp_path / "tiny/adapter_model.bin")
    path = tmp_path / "tiny/config.json"
    settings = {**json.loads(path.read_text()), "transformers_weights": "adapter_model.bin"}
    path.write_text(json.dumps(settings))
    with pytest.raises(trainer.ConfigError, match="only safetensors files are read"):
        load(MODEL.format("") + HEAD)


def test_the_hub_is_not_asked_to_convert_pickled_weights(resnet, load, tmp_path, monkeypatch):
    def download(filenames, **options):
        return [str(tmp_path / "tiny/config.json")] if filenames == ["config.json"] else None

    convert = mock.Mock(return_value=(None, "main", False))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)  # Nothing is sent.
    monkeypatch.setattr("transformers.utils.hub.cached_files", download)
    monkeypatch.setattr("transformers.modeling_utils.auto_conversion", convert)
    monkeypatch.setattr("transformers.modeling_utils.is_offline_mode", lambda: False)
    monkeypatch.delenv("DISABLE_SAFETENSORS_CONVERSION", raising=False)
    with pytest.raises(trainer.ConfigError, match=r"no model\.safetensors.* are a pickle"):
        load(MODEL.format("").replace("tiny", "someone/pickled") + HEAD)
    convert.assert_not_called()
    assert "DISABLE_SAFETENSORS_CONVERSION" not in os.environ


def test_a_timm_model_names_the_extra(write, mistakes, monkeypatch):
    monkeypatch.setitem(sys.modules, "timm", None)
    settings = {"architecture": "resnet18", "num_classes": 1000, "pretrained_cfg": {}}
    write(json.dumps(settings), "tiny/config.json")
    assert 'needs the "timm" extra' in mistakes(MODEL.format("") + HEAD)


def test_statistics_can_be_frozen_under_the_names_of_the_files():
    renaming = translation.Translation({"0.running_mean": "norm.running_mean"}, (), ())
    module = FileNamed(torch.nn.Sequential(torch.nn.BatchNorm1d(2)), renaming).train()
    module.norm.eval()
    module(input=torch.rand(3, 2))
    assert not module.norm.running_mean.any()
    module.train()(input=torch.rand(3, 2))
    assert module.norm.running_mean.all()


@pytest.mark.parametrize("name", ["ResNetModel", "ViTModel"])
def test_preprocess_applies_the_models_own_statistics(saved, load, mistakes, tmp_path, name):
    convolutions = {"embedding_size": 4, "hidden_sizes": [4], "depths": [1]}
    model = saved(name, TOKENS if name == "ViTModel" else convolutions)
    mean, deviation = [0.2, 0.4, 0.6], [0.5, 0.3, 0.1]
    own = {"image_mean": mean, "image_std": deviation, "size": {"height": 16, "width": 16}}
    (tmp_path / "tiny/preprocessor_config.json").write_text(json.dumps(own))
    text = MODEL.replace("3:16:16", "1:8:8").format("preprocess = true").replace("loss = cross", "")
    grey = torch.tensor(IMAGES[:, :1, :8, :8])
    pixels = (
        torch.nn.functional.interpolate(grey, 16, mode="bilinear") if name == "ViTModel" else grey
    )
    pixels = (pixels - torch.tensor(mean).view(3, 1, 1)) / torch.tensor(deviation).view(3, 1, 1)
    expected = model(pixels).pooler_output.flatten(1)
    np.testing.assert_allclose(load(text).predict(255 * grey), expected, atol=1e-4)
    assert "raw = true" in mistakes(
        f"{text}[train_set] | type = dir | path = . | standardize = true"
    )
