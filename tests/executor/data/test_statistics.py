"""`scale` and `standardize` are part of the model, and learn from the training rows alone."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from trainer.executor.data import statistics

PASSING_THROUGH = """
[model] | loss = mse | tensor_format = {layout}
[in] | type = input | input_shape = {shape}
[out] | type = identity
[train_set] | type = npz | path = d.npz | validation_split = 0.25 | {key}
"""


@pytest.mark.parametrize(
    ("shape", "layout", "axes"),
    [
        ((5,), "NCHW", (0,)),
        ((4, 5), "NCHW", (0, 1)),
        ((3, 4, 5), "NCHW", (0, 2, 3)),
        ((3, 4, 5), "NHWC", (0, 1, 2)),
    ],
)
def test_standardize_matches_numpy(load, tmp_path, monkeypatch, shape, layout, axes):
    monkeypatch.setattr(statistics, "_VALUES_AT_A_TIME", 20)
    x, y = np.random.default_rng(0).normal(1000, 5, (2, 12, *shape)).astype(np.float32)
    x, y = (np.moveaxis(a, 1, -1) if layout == "NHWC" else a for a in (x, -y))
    np.savez(tmp_path / "d.npz", x=x, y=y)
    written = ":".join(map(str, shape))
    model = load(PASSING_THROUGH.format(shape=written, layout=layout, key="standardize = true"))
    rows = model.data.for_training()[0].rows.numpy()

    def moments(values, over):
        known = values[rows].astype(float)
        return known.mean(over, keepdims=True), known.std(over, keepdims=True)

    (x_mean, x_deviation), (y_mean, y_deviation) = moments(x, axes), moments(y, axes)
    expected = (x - x_mean) / x_deviation * y_deviation + y_mean
    assert_allclose(model.predict(x), expected, atol=1e-3)


def test_a_constant_feature_is_not_divided_by_zero(load, tmp_path):
    np.savez(tmp_path / "d.npz", x=np.full((4, 2), 0.1), y=np.full((4, 2), 7))
    model = load(PASSING_THROUGH.format(shape=2, layout="NCHW", key="standardize = true"))
    assert_allclose(model.predict([[0.1, 1.1]]), [[7, 8]])


def test_scale_is_inside_the_module_and_needs_no_data(load):
    model = load(PASSING_THROUGH.format(shape=2, layout="NCHW", key="scale = 0.5"))
    assert model.module(torch.tensor([[2.0, 6.0]])).tolist() == [[1, 3]]


@pytest.mark.parametrize("key", ["standardize = true", "scale = 0.01"])
def test_an_autoencoder_predicts_in_the_units_of_its_input(load, tmp_path, key):
    x = np.random.default_rng(0).normal(100, 5, (8, 3))
    np.savez(tmp_path / "d.npz", x=x)
    text = "[x] | type = input | input_shape = 3 | [same] | type = identity\n"
    text += "[out] | type = mse | input_layers = same, x\n"
    model = load(f"{text}[train_set] | type = npz | path = d.npz | {key}")
    model.fit(quiet=True)
    for predicting in (model, model.for_export()):
        assert_allclose(predicting.predict(x), x, rtol=1e-5)
