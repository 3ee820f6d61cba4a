"""Which data a model uses, and what it remembers of it."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import trainer
from trainer import ConfigError, DataError

MODEL = """
[model] | loss = cross | batch_size = 8
[optimizer] | type = sgd
[in] | type = input | input_shape = 3
[out] | type = fully_connected | unit = 2 | activation = softmax
[train_set] | type = npz | path = train.npz
"""
X, Y = np.random.default_rng(0).normal(50, 9, (20, 3)), np.arange(20) % 2


@pytest.fixture(autouse=True)
def files(tmp_path):
    np.savez(tmp_path / "train.npz", x=X, y=Y)
    np.savez(tmp_path / "other.npz", x=X[:7], y=Y[:7])


@pytest.mark.parametrize(
    ("keys", "samples"),
    [
        ("validation_split = 0.2", 4),
        ("[valid_set] | type = npz | path = other.npz", 7),
        ("validation_split = 0.2 | [test_set] | type = npz | path = other.npz", 7),
    ],
)
def test_evaluation_takes_the_test_set_before_the_validation_rows(load, keys, samples):
    assert load(MODEL + keys).evaluate()["samples"] == samples


def test_there_may_be_nothing_to_evaluate_on(load):
    with pytest.raises(ConfigError, match="nothing to evaluate on"):
        load(MODEL).evaluate()


def test_the_split_ignores_the_seed(load):
    models = [load(MODEL + "validation_split = 0.3", overrides={"model.seed": s}) for s in (1, 2)]
    first, second = (model.data.for_training()[1].rows for model in models)
    assert torch.equal(first, second)
    assert np.bincount(Y[first]).tolist() == [3, 3]


def test_arrays_replace_the_configs_data(load, tmp_path):
    (tmp_path / "train.npz").unlink()
    model = load(MODEL + "standardize = true")
    model.fit(X[:4], Y[:4], quiet=True)
    assert_allclose(model.data.preprocessing().inputs["in"].mean, X[:4].mean(0), rtol=1e-6)


def test_a_file_given_to_fit_replaces_the_configs_columns_and_classes(load, write):
    write("a,b,c,kind\n1,2,3,p\n1,2,3,q\n", "config.csv")
    model = load(MODEL.replace("npz | path = train.npz", "csv | path = config.csv | label = kind"))
    model.fit(write("d,e,f,kind\n1,2,3,r\n1,2,3,s\n", "given.csv"), quiet=True)
    assert model.classes == ["r", "s"]


def test_a_run_knows_its_validation_rows_and_predicts_without_its_data(load, tmp_path):
    model = load(MODEL + "validation_split = 0.2 | standardize = true")
    model.fit(out=tmp_path / "run", quiet=True)
    assert trainer.load(tmp_path / "run").evaluate() == model.evaluate()
    (tmp_path / "other.npz").replace(tmp_path / "train.npz")
    with pytest.raises(DataError, match="had 20 samples and now has 7"):
        trainer.load(tmp_path / "run").evaluate()
    (tmp_path / "train.npz").unlink()
    assert_allclose(trainer.load(tmp_path / "run").predict(X), model.predict(X))


def test_a_file_that_was_sorted_since_training_is_noticed(load, tmp_path):
    load(MODEL + "validation_split = 0.2").fit(out=tmp_path / "run", quiet=True)
    order = X[:, 0].argsort()
    np.savez(tmp_path / "train.npz", x=X[order], y=Y[order])
    with pytest.raises(DataError, match="sorted or changed"):
        trainer.load(tmp_path / "run").evaluate()
