"""The samples of a forecaster. Each value tells which series and day it is from."""

import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import trainer
from trainer.api import ConfigError, DataError, TrainerWarning
from trainer_data.network.series.layers import NO_LABEL

SPLIT = "series = shop | window = 5 | forecast = 3 | season = 1 | validation_split = 0.2"
EFFECTS = """
    [known] | type = columns | rows = both | unit = 1
    [smooth] | type = smoothing | input_layers = past, known
"""


def write_shops(days_by_shop):
    rows = [(f"s{s}", day, 1000 * s + day) for s, own in enumerate(days_by_shop) for day in own]
    frame = pd.DataFrame(rows, columns=["shop", "day", "y"]).sample(frac=1, random_state=0)
    frame.to_csv("t.csv", index=False)
    return frame


def windows_and_labels(feed):
    ((inputs, (labels,)),) = feed.batches(len(feed))
    return inputs[0].numpy(), np.where(labels == NO_LABEL, np.nan, labels).reshape(len(feed), -1)


@given(absent=st.lists(st.sets(st.integers(10, 25), max_size=4), min_size=1, max_size=3))
def test_no_window_crosses_a_series_or_a_gap_or_sees_validation(forecaster, absent):
    shops = [sorted({*range(40 + 5 * shop)} - gone) for shop, gone in enumerate(absent)]
    write_shops(shops)
    with warnings.catch_warnings(action="ignore"):
        train, valid = map(windows_and_labels, forecaster(SPLIT).data.for_training())

    for steps in np.hstack(train), np.hstack(valid):
        counted = steps - np.arange(8)
        np.testing.assert_array_equal(np.nanmin(counted, 1), np.nanmax(counted, 1))
        assert (np.abs(np.diff(np.isnan(steps).astype(int))).sum(1) <= 2).all()
    held = [1000 * s + day for s, own in enumerate(shops) for day in own[-round(len(own) / 5) :]]
    assert np.unique(valid[1]).tolist() == held
    assert not np.isin(np.hstack(train), held).any()


def test_short_gaps_may_be_missing_values(forecaster):
    write_shops([[0, 1, 2, 4, 5, 20, 21, 22, 24]])
    model = forecaster("window = 5 | forecast = 1 | max_gap = 1")
    with pytest.warns(TrainerWarning, match="gap of 14 steps"):
        windows, labels = windows_and_labels(model.data.for_training()[0])
    np.testing.assert_array_equal(labels.ravel(), [4, 5, 24])
    np.testing.assert_array_equal(windows[1:], [[0, 1, 2, np.nan, 4], [np.nan, 20, 21, 22, np.nan]])


def test_a_series_that_is_too_short_is_named_and_the_others_train(forecaster):
    frame = write_shops([range(40), range(2), range(6)])
    model = forecaster(SPLIT)
    with pytest.warns(TrainerWarning, match='the series "s1": too short'):
        model.fit(quiet=True)
    with pytest.warns(TrainerWarning, match='"s1": the forecast rests on fewer than 3'):
        assert model.predict(frame)[:, 0] == pytest.approx([40, 1002, 2006], abs=2)


def test_nothing_of_validation_changes_the_weights_or_what_is_learnt(forecaster, days):
    random, results = np.random.default_rng(0), []
    y, price = random.uniform(1, 2, (2, 50))
    for factor in (1, 100):
        late = np.where(np.arange(50) < 40, 1, factor)
        days(y * late, price=price * late)
        keys = "window = 9 | forecast = 3 | validation_split = 0.2 | known = price"
        model = forecaster(keys, past="scaling = series", layers=EFFECTS)
        model.fit(quiet=True)
        weights = {name: weight.tolist() for name, weight in model.weights.items()}
        results.append((weights, model.data.preprocessing().fitted))
    assert results[0] == results[1]


def test_the_figures_are_the_textbook_ones(forecaster, days):
    y = np.random.default_rng(0).uniform(1, 9, 40)
    frame = days(y)
    model = forecaster("window = 16 | forecast = 8 | validation_split = 0.2")
    model.fit(quiet=True)
    past, true, scale = y[:32], y[32:], np.abs(y[7:32] - y[:25]).mean()
    guesses = {
        "": model.predict(frame[:32])[0],
        "naive_": past[-1],
        "seasonal_naive_": np.resize(past[-7:], 8),
    }
    figures = model.evaluate()
    for name, guess in guesses.items():
        assert figures[f"{name}mae"] == pytest.approx(np.abs(guess - true).mean(), 1e-5)
        assert figures[f"{name}mase"] == pytest.approx(figures[f"{name}mae"] / scale, 1e-5)
    assert figures["baseline_mase"] == min(figures["naive_mase"], figures["seasonal_naive_mase"])


def test_known_columns_are_needed_ahead_and_others_are_refused(forecaster, days):
    frame = days([*range(20), np.nan, np.nan], price=1.0, visits=2.0)
    keys = "window = 9 | forecast = 2 | known = price"
    model = forecaster(keys, layers=EFFECTS)
    model.fit(quiet=True)
    assert model.predict(frame.drop(columns="visits")).shape == (1, 2)
    for lacking in frame[:21], frame.assign(price=[*[1] * 21, np.nan]):
        with pytest.raises(DataError, match=r'"price" is known ahead, .* for day 2024-01-22'):
            model.predict(lacking)
    with pytest.raises(ConfigError, match='"visits" is not known ahead'):
        forecaster(keys, layers=EFFECTS, overrides={"known.features": "visits"})


def test_each_section_is_given_its_own_rows(forecaster, days):
    frame = days(np.arange(20.0), price=100.0 + np.arange(20), visits=200.0 + np.arange(20))
    layers = """
        [before] | type = columns | features = visits | unit = 1
        [now] | type = columns | features = visits | rows = last | unit = 1
        [next] | type = columns | rows = ahead | unit = 1
        [dates] | type = calendar | parts = weekday, day_of_year | unit = 1
        [all] | type = concat | input_layers = past, before, now, next, dates
        axis = 2 | flatten = true
        [dense] | type = fully_connected | unit = 2
    """
    model = forecaster("window = 3 | forecast = 2 | known = price", layers=layers)
    inputs = model.data.for_training()[0].only([0])[:].inputs
    weekdays = frame.day[3:5].dt.day_of_week.tolist()
    assert {name: x.flatten().tolist() for name, x in inputs.items()} == {
        "past": [0, 1, 2],
        "before": [200, 201, 202],
        "now": [202],
        "next": [103, 104],
        "dates": [weekdays[0], 3, weekdays[1], 4],
        "ahead": [7],
    }


def test_it_resumes_exactly_and_notices_changed_values(forecaster, days):
    y, keys = np.sin(np.arange(60.0)), "window = 16 | forecast = 3"
    days(y)
    whole = forecaster(keys, overrides={"model.epochs": 2})
    whole.fit(quiet=True)
    forecaster(keys).fit(out="run", quiet=True)
    resumed = trainer.load("run", overrides={"model.epochs": 2})
    resumed.fit(out="run", resume=True, quiet=True)
    assert resumed.weights["smooth.weight"].equal(whole.weights["smooth.weight"])
    days(2 * y)
    with pytest.raises(trainer.TrainerError, match="the training data"):
        forecaster(keys).fit(out="run", resume=True, quiet=True)


def test_memory_does_not_grow_with_the_window(forecaster):
    pd.DataFrame({"day": range(50_000), "y": 1.0}).to_csv("t.csv", index=False)
    model = forecaster("window = 1000 | forecast = 10")
    tracemalloc.start()
    model.data.for_training()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50_000 * 1000 * 4 / 10


def test_a_series_without_its_future_is_named_and_the_others_are_forecast(forecaster):
    frame = write_shops([range(23), range(20)]).assign(price=1.0)
    frame.loc[frame.day >= 20, "y"] = frame.loc[frame.day == 3, "price"] = np.nan
    frame.to_csv("t.csv", index=False)
    model = forecaster(f"{SPLIT} | known = price", layers=EFFECTS)
    with pytest.warns(TrainerWarning, match='"s1": no forecast. "price" .* shop s1, day 20'):
        assert model.predict(frame).shape == (1, 3)
    with pytest.raises(DataError, match="shop s0, day 22"):
        model.predict(frame.assign(price=frame.price.where(frame.day < 22)))


def test_the_floor_gives_way_to_a_window_below_it(forecaster, days):
    frame = days(np.full(20, -8.0))
    model = forecaster("window = 9 | forecast = 2", end="at_least = 0")
    np.testing.assert_allclose(model.predict(frame), -8, 1e-4)
    assert model.predict(frame.assign(y=np.arange(20.0)[::-1])).min() == 0


@pytest.mark.parametrize(
    ("y", "message"),
    [([*range(20), *[np.nan] * 9, 5], "fewer than 8 values"), (1e9 + np.arange(30), "float32")],
)
def test_a_doubtful_forecast_says_so(forecaster, days, y, message):
    frame = days(y)
    with pytest.warns(TrainerWarning, match=message):
        forecaster("window = 9 | forecast = 2").predict(frame)
