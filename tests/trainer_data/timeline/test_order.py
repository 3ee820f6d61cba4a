"""Which rows follow which, through the samples that a forecaster is given."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from trainer.api import DataError, TrainerWarning

KEYS = "window = 4 | forecast = 2 | season = 1"


def forecast(run, model, path="t.csv"):
    model.fit(out="run", quiet=True)
    run("predict", "run", path, "--output", "p.csv")
    return pd.read_csv("p.csv", dtype=str).drop(columns="prediction").to_dict("list")


@pytest.mark.parametrize(
    ("times", "following"),
    [
        ({"day": [f"{d}.01.2024" for d in range(26, 32)]}, ["2024-02-01", "2024-02-02"]),
        ({"day": [f"2023-{m:02}" for m in range(7, 13)]}, ["2024-01-01", "2024-02-01"]),
        ({"day": range(202307, 202313)}, ["2024-01-01", "2024-02-01"]),
        ({"day": range(20240226, 20240230)}, ["2024-03-01", "2024-03-02"]),
        ({"day": [f"2023 Q{q}" for q in range(1, 5)]}, ["2024-01-01", "2024-04-01"]),
        ({"day": [20232, 20233, 20234, 20241]}, ["2024-04-01", "2024-07-01"]),
        ({"day": range(202349, 202353)}, ["2024-01-01", "2024-01-08"]),
        ({"day": [f"2020-W{week}" for week in range(50, 54)]}, ["2021-01-04", "2021-01-11"]),
        ({"day": range(1990, 2020, 5)}, ["2020", "2025"]),
        ({"day": [2023, 2023.25, 2023.5, 2023.75]}, ["2024", "2024.25"]),
        (
            {"day": [f"2024-01-01 {h}:30" for h in range(19, 23)]},
            ["2024-01-01 23:30:00", "2024-01-02 00:30:00"],
        ),
    ],
)
def test_the_next_times_follow_in_any_spelling(run, forecaster, times, following):
    pd.DataFrame(times).assign(y=lambda frame: frame.index)[::-1].to_csv("t.csv", index=False)
    assert forecast(run, forecaster(KEYS)) == {"day": following}


@pytest.mark.parametrize(
    ("times", "following"),
    [
        (
            {"Year": 2023, "Month": ["Sep", "Oct", "November", "Dec"]},
            {"Year": ["2024", "2024"], "Month": ["1", "2"]},
        ),
        (
            {"fiscal_year": 2020, "week": range(49, 53)},
            {"fiscal_year": ["2020", "2021"], "week": ["53", "1"]},
        ),
        (
            {"day": "2024-01-01", "hour": range(19, 23)},
            {"day": ["2024-01-01", "2024-01-02"], "hour": ["23", "0"]},
        ),
        (
            {"day": "2024-01-01", "clock": ["9:00", "9:30", "10:00", "10:30"]},
            {"day": ["2024-01-01", "2024-01-01"], "clock": ["11:00:00", "11:30:00"]},
        ),
    ],
)
def test_a_time_may_be_spread_over_columns(run, forecaster, times, following):
    pd.DataFrame({**times, "y": [1, 2, 3, 4]}).to_csv("t.csv", index=False)
    model = forecaster(KEYS, overrides={"train_set.time": list(times)})
    assert forecast(run, model) == following


def test_holidays_and_one_saturday_leave_a_market_its_business_days(run, forecaster, recwarn):
    times = pd.bdate_range("2024-03-18", "2024-04-12").drop(["2024-03-29", "2024-04-01"])
    times = times.union([*pd.bdate_range("2023-10-01", "2024-03-15"), pd.Timestamp("2024-01-20")])
    pd.DataFrame({"day": times, "y": 1.0}).to_csv("t.csv", index=False)
    assert forecast(run, forecaster(KEYS)) == {"day": ["2024-04-15", "2024-04-16"]}
    assert not [each for each in recwarn if each.category is TrainerWarning]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (
            "1,1\n2,1\n3,1\n2,1\n5,1\n",
            r't.csv:5: "2" .* repeats the time of .*t.csv:3\. .* series = ',
        ),
        (
            "".join(f"2024-0{m}-{d},1\n" for m in range(1, 7) for d in ("01", "15")),
            "no whole number",
        ),
        ("1,1\n2,1\n,1\n4,1\n", r"t.csv:4: .* is no time"),
        ("0,1\n1,1\n2,1\n3.6,1\n5.2,1\n6.2,1\n", "no whole number of steps"),
    ],
)
def test_times_that_give_no_order_are_named(forecaster, rows, message):
    Path("t.csv").write_text("day,y\n" + rows)
    with pytest.raises(DataError, match=message):
        forecaster(KEYS).fit()


def test_a_file_with_another_step_is_not_taken_for_the_same(forecaster, days):
    frame = days(np.arange(30.0))
    model = forecaster(KEYS)
    model.fit(quiet=True)
    with pytest.raises(DataError, match="no whole number of steps of 1 day"):
        model.predict(frame.assign(day=pd.date_range("2024", periods=30, freq="h")))
    with pytest.raises(DataError, match="not like the times in training"):
        model.predict(frame.assign(day=range(30)))


def test_each_series_keeps_its_own_weekday(run, forecaster):
    weeks = {shop: pd.date_range("2024", periods=6, freq="W-MON") for shop in "abcde"}
    weeks["f"] = pd.date_range("2024", periods=6, freq="W-THU")
    frames = (pd.DataFrame({"shop": shop, "day": own, "y": 1}) for shop, own in weeks.items())
    pd.concat(frames).to_csv("t.csv", index=False)
    following = forecast(run, forecaster(f"{KEYS} | series = shop"))["day"]
    assert following[-4:] == ["2024-02-12", "2024-02-19", "2024-02-15", "2024-02-22"]


def test_one_row_is_forecast_by_the_step_of_training(run, forecaster, days):
    days(np.arange(9.0))[:1].to_csv("one.csv", index=False)
    assert forecast(run, forecaster(KEYS), "one.csv") == {"day": ["2024-01-02", "2024-01-03"]}


def test_a_fiscal_year_may_not_start_in_january(forecaster):
    pd.DataFrame({"FY": 2024, "month": range(1, 13), "y": 1}).to_csv("t.csv", index=False)
    with pytest.warns(TrainerWarning, match='"FY" is taken to start with month 1'):
        forecaster(KEYS, overrides={"train_set.time": "FY, month"}).data.for_training()
