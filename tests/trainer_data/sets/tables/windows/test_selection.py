"""Windows for a plain input, with the keys `time` and `series` and without."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from trainer.api import TrainerWarning

FAULTS = Path(__file__).parents[3] / "faults"


@pytest.fixture
def windowed(linear):
    def windowed(name, label, **keys):
        return linear(
            "1:5:1", 1, "mse", type="csv", path=FAULTS / name, label=label, window=5, **keys
        )

    return windowed


def test_newest_first_is_learnt_forwards(windowed, rows_of, run):
    model = windowed("newest_first.csv", "level", time="date")
    levels = pd.read_csv(FAULTS / "newest_first.csv").level[::-1].to_numpy(np.float32)
    windows, labels = rows_of(model.data.for_training()[0])
    np.testing.assert_array_equal(windows[-1].ravel(), levels[-6:-1])
    np.testing.assert_array_equal(labels.ravel(), levels[5:])
    run("predict", "model.ini", FAULTS / "newest_first.csv", "--output", "p.csv")
    assert pd.read_csv("p.csv").date.tolist() == ["2023-05-01"]


def test_each_shop_has_its_own_windows_and_last_days(windowed, rows_of, run):
    keys = {"time": "date", "series": "shop", "validation_split": 0.1, "standardize": True}
    model = windowed("several_series.csv", "sold", **keys)
    shops = [
        rows.sold.to_numpy()
        for _, rows in pd.read_csv(FAULTS / "several_series.csv").groupby("shop")
    ]
    (windows, _), (_, held_back) = map(rows_of, model.data.for_training())
    expected = np.array([sold[start : start + 5] for sold in shops for start in range(31)])
    np.testing.assert_allclose(windows.reshape(-1, 5), expected, 1e-6)
    np.testing.assert_allclose(held_back.ravel(), np.ravel([sold[36:] for sold in shops]), 1e-6)
    moments = model.data.preprocessing().inputs["in"]
    np.testing.assert_allclose(np.ravel(moments), [expected.mean(), expected.std()], 1e-6)
    naive = np.mean([np.abs(np.diff(sold[35:])) for sold in shops])
    assert model.evaluate()["naive_mae"] == pytest.approx(naive, 1e-5)
    run("predict", "model.ini", FAULTS / "several_series.csv", "--output", "p.csv")
    assert pd.read_csv("p.csv").shop.tolist() == ["north", "south", "west"]


def test_no_window_spans_the_gap(windowed):
    with pytest.warns(TrainerWarning, match=r"gaps_in_time.csv:42: .* gap of 260 steps of 1 day"):
        train, _ = windowed("gaps_in_time.csv", "level", time="date").data.for_training()
    assert len(train) == 2 * 35


@pytest.mark.parametrize(
    ("name", "label", "message"),
    [
        ("newest_first.csv", "level", ":3: .* is earlier than the row above"),
        ("several_series.csv", "sold", ":42: .* another series"),
        ("gaps_in_time.csv", "level", ":42: .* gap of 260 steps"),
    ],
)
def test_window_alone_takes_the_rows_as_they_come_and_warns(
    windowed, rows_of, name, label, message
):
    with pytest.warns(TrainerWarning, match=f"{message}.* time = date"):
        train, _ = windowed(name, label, features=label).data.for_training()
    np.testing.assert_allclose(
        rows_of(train)[1].ravel(), pd.read_csv(FAULTS / name)[label][5:], 1e-6
    )


def test_rows_after_the_last_label_are_the_future(linear, days, run):
    days([1, 2, 3, 4, np.nan, np.nan])
    linear(
        "1:2:1", 1, "mse", type="csv", path="t.csv", label="y", window=2, time="day", missing="mean"
    )
    run("predict", "model.ini", "t.csv", "--output", "p.csv")
    assert pd.read_csv("p.csv").day.tolist() == ["2024-01-05"]
