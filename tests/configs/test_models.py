"""The models in `configs/` learn as they are."""

import pytest
import torch

import trainer


@pytest.fixture
def config(repository):
    return lambda name, **overrides: trainer.load(
        repository / "configs" / name, overrides=overrides
    )


@pytest.mark.parametrize(
    ("name", "accuracy"),
    [
        ("digits.ini", 0.97),
        ("sequence.ini", 0.95),
        ("transformer.ini", 0.9),
        ("custom_cell.ini", 0.95),
    ],
)
def test_it_learns(name, accuracy, config):
    assert config(name).fit(quiet=True)["valid_accuracy"][-1] >= accuracy


def test_resnet18_has_the_usual_size_and_learns(config):
    model = config("resnet18.toml", **{"model.epochs": 1})
    # The usual count for 10 classes and a 3x3 stem, less the weights for two more colours.
    assert sum(p.numel() for p in model.module.parameters()) == 11_173_962 - 2 * 9 * 64
    assert model.fit(quiet=True).train_loss[0] < 1


def test_fine_tuning_keeps_the_base(config, tmp_path):
    base = config("pretrain.ini")
    base.fit(out=tmp_path, quiet=True)
    tuned = config("finetune.ini", **{"params.run": tmp_path})
    assert tuned.fit(quiet=True)["valid_accuracy"][-1] >= 0.95
    kept = [name for name in base.weights if not name.startswith("classes")]
    assert all(torch.equal(base.weights[name], tuned.weights[f"base/{name}"]) for name in kept)


def test_the_vae_rebuilds_better_than_the_mean_image(config):
    model = config("vae.ini")
    model.fit(quiet=True)
    images = next(model.data.for_evaluation().batches(1000))[0][0]
    error = (torch.tensor(model.predict(images)) - images / 16).square().mean()
    assert error < (images / 16).var(0).mean() / 3


def test_the_student_and_both_tasks_learn(config):
    assert config("distill.ini").fit(quiet=True)["valid_accuracy"][-1] >= 0.94
    figures = config("multitask.ini").fit(quiet=True).epochs[-1]
    assert figures["valid_accuracy"] >= 0.96
    assert figures["valid_pixel/r2"] >= 0.8
