"""Scaling, smoothing and quantiles, on series whose forecast is plain to see."""

import numpy as np
import onnxruntime
import pytest
import torch

from trainer.api import ConfigError
from trainer_data.network.series.scaling_torch import Quantiles, ScaleWindow, Unscale
from trainer_data.network.series.smoothing_torch import Smoothing

NAN = float("nan")


def column(values):
    return torch.tensor(values, dtype=torch.float32).view(1, 1, -1, 1)


@pytest.mark.parametrize("power", [None, 0, 0.3, 1])
@pytest.mark.parametrize(
    "values",
    [[1, 5, 2], [NAN, 3e12, 1e12], [1e-9, 2e-9, NAN], [-4, 0, 3], [7, 7, 7], [0, 0, 0], [NAN] * 3],
)
def test_scaling_is_undone_and_has_a_gradient(power, values):
    layer, x = ScaleWindow(power), column(values)
    scaled, present, scaling = layer(x)
    restored = Unscale(None)(scaled, scaling)
    torch.testing.assert_close(restored[present > 0], x[~x.isnan()], rtol=1e-4, atol=1e-6)
    assert restored.isfinite().all()
    if power is None:
        assert torch.autograd.grad(restored.sum(), layer.weight)[0].isfinite().all()


@pytest.mark.parametrize("absent", [[], [0, 1, 2, 3, 4], [29]])
def test_a_line_with_a_season_goes_on(absent):
    steps = np.arange(39)
    y = 0.5 * steps + np.array([3, -1, 0, -2])[steps % 4]
    present = np.isin(steps[:30], absent, invert=True)
    layer = Smoothing(30, 9, [4])
    with torch.no_grad():  # All of the drift and of the season, and no blur.
        layer.weight[[7, 10, 11]] = torch.tensor([20.0, 20, -20])
        forecast = layer(column(y[:30] * present), column(present))
    np.testing.assert_allclose(forecast.flatten(), y[30:], atol=0.15 if absent else 1e-3)


def test_an_effect_leaves_the_window_and_joins_the_forecast():
    effect = np.random.default_rng(0).normal(size=13)
    forecast = Smoothing(10, 3, [])(column(2 + effect[:10]), column([1] * 10), column(effect))
    np.testing.assert_allclose(forecast.detach().flatten(), 2 + effect[10:], atol=1e-5)


def test_quantiles_never_cross():
    layer, random = Quantiles([0.05, 0.2, 0.5, 0.6, 0.99], 4, 1), torch.Generator().manual_seed(0)
    layer.weight.data = torch.randn(6, generator=random) / 20
    edges = layer(column([1, 2, 3, 4]), column([0, 1, 3]), column([1, 1, 1]))[0, 0]
    assert (edges.diff() > 0).all()
    assert edges[:, 2].tolist() == [1, 2, 3, 4]


def test_onnxruntime_gives_the_same_forecast(forecaster, days):
    frame = days(10 + np.sin(np.arange(30.0)))
    model = forecaster("window = 40 | forecast = 3", end="quantiles = 0.1, 0.9 | at_least = 0")
    model.fit(quiet=True)
    model.export("m.onnx")
    window = np.r_[[NAN] * 10, frame.y].astype(np.float32)[None]
    exported = onnxruntime.InferenceSession("m.onnx").run(None, {"past": window})
    for theirs, ours in zip(exported, model.predict(frame).values(), strict=True):
        np.testing.assert_allclose(theirs, ours, 1e-4)


@pytest.mark.parametrize(
    ("keys", "options", "message"),
    [
        ("window = 9", {}, "keys window and forecast"),
        ("window = 7 | forecast = 2 | season = 7", {}, "longer than a step, and than each season"),
        ("window = 9 | forecast = 2 | horizon = 2", {}, "takes no horizon"),
        ("window = 9 | forecast = 2 | standardize = true", {}, "takes no standardize"),
        ("window = 9 | forecast = 2 | known = price", {}, "known needs a section"),
        ("window = 9 | forecast = 2", {"layers": ""}, "a value for each of 2 steps"),
        ("window = 9 | forecast = 2", {"end": "quantiles = 0.9, 0.1"}, "rising numbers"),
    ],
)
def test_check_needs_no_data_to_find_mistakes(forecaster, keys, options, message):
    with pytest.raises(ConfigError, match=message):
        forecaster(keys, **options)
