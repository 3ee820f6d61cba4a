import json
from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn import metrics
from sklearn.dummy import DummyClassifier

import trainer
from trainer.api import Metric

START = """
[model] | epochs = 1 | batch_size = 32 | [optimizer] | type = sgd
[x] | type = input | input_shape = {shape}
"""
CLASSES = (
    START.format(shape=2) + "[h] | type = fully_connected | unit = 3 | [y] | type = cross_softmax\n"
)
VALUES = CLASSES.replace("cross_softmax", "mse")
random = np.random.default_rng(0)
X = random.normal(size=(90, 2)).astype("float32")
Y = np.r_[random.choice(3, 60, p=[0.2, 0.7, 0.1]), random.choice(3, 30, p=[0.6, 0.2, 0.2])]
TRAIN, TEST = slice(60), slice(60, None)


def baselines(figures):
    return {n.removeprefix("baseline_"): x for n, x in figures.items() if n.startswith("baseline_")}


class Items(torch.utils.data.Dataset):
    def __len__(self):
        return 60

    def __getitem__(self, row):
        return X[row], Y[row]


class Flow(torch.utils.data.IterableDataset):
    def __iter__(self):
        return zip(X[TRAIN], Y[TRAIN], strict=True)


@pytest.mark.parametrize(
    ("data", "overrides"),
    [
        ((X[TRAIN], Y[TRAIN]), {}),
        ((X[TRAIN], np.eye(3)[Y[TRAIN]]), {}),
        ((Items(),), {}),
        ((Flow(),), {}),
        ((X[TRAIN], Y[TRAIN]), {"h.ensemble": 3}),
    ],
    ids=["numbers", "one-hot", "Dataset", "stream", "ensemble"],
)
def test_of_classes_it_is_the_prior_of_the_training_rows(load, tmp_path, data, overrides):
    load(CLASSES, overrides=overrides).fit(*data, out=tmp_path / "run", quiet=True)

    figures = trainer.load(tmp_path / "run").evaluate(X[TEST], Y[TEST])

    dummy = DummyClassifier().fit(X[TRAIN], Y[TRAIN])
    assert baselines(figures) == pytest.approx(
        {
            "loss": metrics.log_loss(Y[TEST], dummy.predict_proba(X[TEST])),
            "accuracy": dummy.score(X[TEST], Y[TEST]),
            "auc": 0.5,
            "recall": 1 / 3,
        }
    )


@pytest.mark.parametrize("standardize", [False, True])
def test_of_values_it_is_the_mean_of_the_latest_training_rows(load, tmp_path, standardize):
    y = 500 + X @ [[1, 20, 3], [4, 5, 60]]
    np.savez(tmp_path / "d.npz", x=X[TEST], y=y[TEST])
    model = load(f"{VALUES}[train_set] | type = npz | path = d.npz | standardize = {standardize}")
    model.fit(quiet=True)
    model.fit(X[TRAIN], y[TRAIN], quiet=True)

    found = baselines(model.evaluate(X[TEST], y[TEST]))

    errors = y[TEST] - y[TRAIN].mean(0)
    loss = np.mean((errors / (y[TEST].std(0) if standardize else 1)) ** 2)
    expected = {"loss": loss, "mae": abs(errors).mean(), "rmse": np.mean(errors**2) ** 0.5}
    assert found == pytest.approx(expected, 1e-4)


def test_weights_of_0_leave_rows_out(load):
    model, weights = load(CLASSES), np.sign(np.arange(90) % 3)
    model.fit(X, Y, sample_weight=weights, quiet=True)

    found = baselines(model.evaluate(X, Y, sample_weight=weights))

    shares = np.bincount(Y[weights > 0]) / 60
    assert found["accuracy"] == pytest.approx(shares.max())
    assert found["loss"] == pytest.approx(np.average(-np.log(shares[Y]), weights=weights))


@pytest.mark.parametrize(("config", "y"), [(CLASSES, Y), (VALUES, X @ np.ones((2, 3)))])
def test_a_weighted_loss_has_none(load, config, y):
    model, weights = load(config), np.where(np.arange(90) == 89, 9, 1)
    model.fit(X, y, sample_weight=weights, quiet=True)

    weighted, plain = (baselines(model.evaluate(X, y, sample_weight=w)) for w in (weights, None))

    assert plain.pop("loss") > 0
    assert weighted == pytest.approx(plain)


def test_under_class_weights_it_is_the_best_constant_for_the_unweighted_loss(load):
    model = load(CLASSES, overrides={"model.class_weight": "balanced"})
    model.fit(X, Y, quiet=True)

    figures = model.evaluate(X, Y)

    assert figures["loss"] == pytest.approx(metrics.log_loss(Y, model.predict(X)), 1e-4)
    assert figures["baseline_loss"] == pytest.approx(-np.log(np.bincount(Y)[Y] / 90).mean())


def test_padding_is_no_class(load):
    model = load(CLASSES.replace("input_shape = 2", "input_shape = 1:6:2 | pad_value = 0"))
    x, y = ([side[row : row + 1 + row % 3] for row in range(0, 90, 3)] for side in (X, Y))
    x[0], y[0] = X[:2], Y[:2]
    model.fit(x, y, quiet=True)

    found = baselines(model.evaluate(x, y))

    real = np.concatenate(y)
    shares = np.bincount(real) / len(real)
    assert found["accuracy"] == pytest.approx(shares.max())
    assert found["loss"] == pytest.approx(-np.log(shares[real]).mean())


def test_of_images_a_mean_for_each_channel_is_stored(load, tmp_path):
    layers = "[c] | type = conv2d | filters = 3 | kernel_size = 1, 1 | [y] | type = mse"
    model, images = load(START.format(shape="3:8:8") + layers), random.random((5, 3, 8, 8))

    model.fit(images, images, out=tmp_path / "run", quiet=True)

    stored = json.loads((tmp_path / "run/preprocessing.json").read_bytes())["label_means"]["y"]
    np.testing.assert_allclose(stored, images.mean((0, 2, 3)).reshape(3, 1, 1), 1e-6)


@pytest.mark.parametrize("classes", [3, 5000, 50_000])
def test_a_class_that_training_lacked_has_a_finite_loss(load, classes):
    model = load(CLASSES, overrides={"h.unit": classes})
    model.fit(X, Y % 2, quiet=True)

    assert 1 < model.evaluate(X, Y)["baseline_loss"] < 16


def test_a_loss_with_a_penalty_has_none(load):
    model = load(CLASSES, overrides={"h.weight_regularizer": "l2norm"})
    model.fit(X, Y % 2, quiet=True)

    assert list(baselines(model.evaluate(X, Y))) == ["accuracy"]


def test_each_of_several_outputs_is_named(load, capsys):
    second = "[g] | type = fully_connected | unit = 1 | input_layers = x | [size] | type = mse"
    model, y = load(CLASSES + second), {"y": Y % 2, "size": X[:, 0]}

    model.fit(X, y, validation=(X, y))

    figures, shown = model.evaluate(X, y), capsys.readouterr().err
    assert figures["rmse"] == figures["size/rmse"]
    assert figures["baseline_rmse"] == figures["baseline_size/rmse"] == pytest.approx(X[:, 0].std())
    total = figures["baseline_y/loss"] + figures["baseline_size/loss"]
    assert figures["baseline_loss"] == pytest.approx(total)
    assert shown.count("rmse") == shown.count("size/rmse") == 2


@pytest.mark.parametrize("fails_in", ["", "measure", "summarize"])
def test_a_plugin_s_metric_has_one_unless_it_fails_on_a_constant(load, fails_in):
    class Spread(Metric):
        name = "spread"

        def measure(self, predictions, labels, task):
            spread = (predictions - predictions[0]).abs().sum()
            assert spread or fails_in != "measure"
            return spread

        def summarize(self, total, samples):
            return 1 / float(total) if fails_in == "summarize" else float(total)

    model = load(CLASSES, plugins=[Spread], overrides={"model.metrics": "spread, accuracy"})
    model.fit(X, Y, quiet=True)

    figures = model.evaluate(X, Y)

    assert figures["spread"] > 0 < figures["baseline_accuracy"]
    assert figures.get("baseline_spread") == (None if fails_in else 0)


def test_a_run_without_one_gets_it_by_resuming(job, cli):
    job.train()
    path = Path(job.out, "preprocessing.json")
    before, stored = job.load(job.out).evaluate(), json.loads(path.read_bytes())
    del stored["label_means"]
    path.write_text(json.dumps(stored))

    assert job.load(job.out).evaluate() == {n: before[n] for n in ("loss", "accuracy", "samples")}
    assert job.train("--resume") == 0
    assert job.load(job.out).evaluate() == before
