"""`trainer init --forecast`, from the data to a forecast."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import trainer

FAULTS = Path(__file__).parents[2] / "faults"
DAYS = pd.date_range("2024-01-01", periods=30)


@pytest.fixture
def forecast(run):
    def forecast(path, label, steps, *options):
        run("init", path, "--label", label, "--forecast", steps, "--output", "t.ini")
        run("train", "t.ini", "--out", "run", *options)
        run("predict", "run", path, "--output", "p.csv")
        return pd.read_csv("p.csv")

    return forecast


def keys_for(run, frame, *options):
    frame.assign(y=np.sin(np.arange(len(frame)) ** 2)).to_csv("t.csv", index=False)
    run("init", "t.csv", "--label", "y", "--forecast", 2, "--output", "t.toml", *options)
    return trainer.load("t.toml", strict=True).blueprint.settings.data_sets["train_set"]


def test_growth_of_1_percent_a_step_goes_on(forecast, days):
    y = 100 * 1.01 ** np.arange(132)
    days(y[:120])
    np.testing.assert_allclose(forecast("t.csv", "y", 12, "--strict").prediction, y[120:], 0.005)


def test_newest_first_is_forecast_from_its_first_line(forecast):
    ((date, level),) = forecast(FAULTS / "newest_first.csv", "level", 1)[
        ["date", "prediction"]
    ].values
    assert (date, level) == ("2023-05-01", pytest.approx(219, abs=1.5))


def test_each_shop_has_a_forecast_and_a_chart(forecast):
    predicted = forecast(FAULTS / "several_series.csv", "sold", 2)
    assert list(predicted) == ["shop", "date", "prediction", "quantile_0.1", "quantile_0.9"]
    assert predicted.date.tolist() == ["2023-02-10", "2023-02-11"] * 3
    last = pd.read_csv(FAULTS / "several_series.csv").groupby("shop").sold.last()
    np.testing.assert_allclose(predicted.prediction, last[predicted.shop], 0.05)
    page = Path("run/report.html").read_text(encoding="utf-8")
    assert all(f"Forecast of {shop}" in page for shop in last.index)
    assert page.count('<polygon class="band"') == 3


def test_a_promotion_that_is_known_ahead_is_learnt(forecast, days):
    random = np.random.default_rng(0)
    promotion = np.r_[random.random(200) < 0.3, False, True, False]
    y = 50 + 20 * promotion + random.normal(size=203)
    days(np.r_[y[:200], [np.nan] * 3], promotion=promotion)
    predicted = forecast("t.csv", "y", 3)
    np.testing.assert_allclose(predicted.prediction, [50, 70, 50], atol=2)
    widths = predicted["quantile_0.9"] - predicted["quantile_0.1"]
    assert widths[0] == pytest.approx(2.56, rel=0.6)


def test_many_series_get_a_network_with_their_static_columns(forecast):
    index = pd.MultiIndex.from_product([range(200), range(60)], names=["item", "week"])
    frame = index.to_frame(index=False).assign(kind=lambda f: "k" + (f.item % 3).astype(str))
    frame.assign(y=frame.item + 5.0).to_csv("t.csv", index=False)
    predicted = forecast("t.csv", "y", 2, "--strict", "--set", "model.steps_per_epoch=2")
    assert "features = kind" in Path("t.ini").read_text()
    np.testing.assert_allclose(predicted.prediction, predicted.item + 5, 1e-3)


@pytest.mark.parametrize(
    ("columns", "time", "series"),
    [
        ({"note": "a", "when": DAYS}, ["when"], []),
        ({"store": np.repeat([7, 9], 30), "Date": [*DAYS, *DAYS]}, ["Date"], ["store"]),
        (
            {"a": np.repeat([1, 2], 30), "b": list("xy") * 30, "t": np.arange(60) // 2 % 15},
            ["t"],
            ["a", "b"],
        ),
        (
            {"year": np.arange(36) // 12 + 2000, "month": np.arange(36) % 12 + 1},
            ["year", "month"],
            [],
        ),
        ({"date": DAYS[:2].repeat(24), "hour": np.arange(48) % 24}, ["date", "hour"], []),
        ({"dteday": DAYS[:3].repeat(24), "hr": np.arange(72) % 24}, ["dteday", "hr"], []),
        (
            {"yr": np.arange(36) // 4 + 2000, "period": ["Q1", "Q2", "Q3", "Q4"] * 9},
            ["yr", "period"],
            [],
        ),
        ({"Year": range(1990, 2020)}, ["Year"], []),
        ({"x": np.arange(30) % 7}, [], []),
    ],
)
def test_the_time_and_the_series_are_found(run, columns, time, series):
    keys = keys_for(run, pd.DataFrame(columns))
    assert (list(keys.time), list(keys.series)) == (time, series)


def test_of_two_orders_the_user_chooses(run):
    frame = pd.DataFrame({"ordered": DAYS, "paid": DAYS[::-1], "y": 1})
    frame.to_csv("t.csv", index=False)
    printed = run("init", "t.csv", "--label", "y", "--forecast", 2, "--output", "t.ini", status=2)
    assert "any of ordered, paid could be the time" in printed
    assert keys_for(run, frame, "--set", "train_set.time=paid").time == ("paid",)


def test_a_time_that_is_there_twice_is_no_second_series(run):
    frame = pd.DataFrame({"day": [*DAYS, DAYS[3]], "kind": [*"a" * 30, "b"], "y": 1})
    frame.to_csv("t.csv", index=False)
    printed = run("init", "t.csv", "--label", "y", "--forecast", 2, "--output", "t.ini", status=2)
    assert re.search(r"t.csv:32: .* repeats the time of \S*t.csv:5", printed)


@pytest.mark.parametrize(("pattern", "seasons"), [([0], (1,)), ([0, 3, 9, 4, 1, 0], (6,))])
def test_a_season_is_found_without_a_calendar(run, pattern, seasons):
    y = np.resize(pattern, 200) + np.random.default_rng(0).normal(size=200).cumsum()
    pd.DataFrame({"step": range(200), "y": y}).to_csv("t.csv", index=False)
    run("init", "t.csv", "--label", "y", "--forecast", 2, "--output", "t.ini")
    assert trainer.load("t.ini").blueprint.settings.data_sets["train_set"].season == seasons


def test_a_season_that_is_seen_twice_is_kept(forecast):
    y = 100 + 50 * np.sin(np.arange(47) * np.pi / 6)
    months = pd.date_range("2020", periods=35, freq="MS")
    pd.DataFrame({"month": months, "y": y[:35]}).to_csv("t.csv", index=False)
    np.testing.assert_allclose(forecast("t.csv", "y", 12).prediction, y[35:], 0.05)


def test_rare_sales_have_a_median_of_0(forecast, days):
    days(np.random.default_rng(0).poisson(0.2, 300))
    predicted = forecast("t.csv", "y", 7)
    assert predicted.prediction.max() < 0.05
    assert predicted["quantile_0.9"].mean() > 0.5


def test_a_time_that_cannot_be_read_is_asked_for(run):
    pd.DataFrame({"year": ["1991/92", "1990/91"], "y": 1}).to_csv("t.csv", index=False)
    printed = run("init", "t.csv", "--label", "y", "--forecast", 2, "--output", "t.ini", status=2)
    assert '"1991/92" in the column "year" is no time' in printed


def test_series_that_follow_each_other_are_pointed_out(run, days):
    days(np.arange(40.0), shop=np.repeat(["a", "b"], 20))
    assert "series=shop" in run(
        "init", "t.csv", "--label", "y", "--forecast", 2, "--output", "t.ini"
    )


def test_a_series_that_is_too_short_to_validate_still_trains(forecast, days):
    days(np.arange(1.0, 9))
    assert len(forecast("t.csv", "y", 12)) == 12
