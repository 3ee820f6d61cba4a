from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import trainer

CONFIG = """
[model]
batch_size = 16
{model}
[optimizer]
type = adam
learning_rate = 0.05
[in]
type = input
input_shape = {shape}
[flat]
type = flatten
[dense]
type = fully_connected
unit = {units}
[out]
type = {loss}
[train_set]
{keys}
"""


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def linear():
    """Writes and loads `model.ini`: one dense layer, with these keys in `[train_set]`."""

    def load(shape, units, loss="cross_softmax", *, model="", more="", **keys):
        lines = "".join(f"{key} = {value}\n" for key, value in keys.items())
        text = CONFIG.format(shape=shape, units=units, loss=loss, model=model, keys=lines + more)
        Path("model.ini").write_text(text, encoding="utf-8")
        return trainer.load("model.ini")

    return load


@pytest.fixture
def rows_of():
    """The inputs and the labels of all rows of a feed, as arrays."""
    return lambda feed: [side[0].numpy() for side in next(feed.batches(len(feed)))]


@pytest.fixture
def run(cli):
    """Runs a command that must end with `status`, and gives all that it printed."""

    def run(*words, status=0):
        result = cli(*words)
        assert result.status == status, result.err
        return result.out + result.err

    return run


@pytest.fixture
def shop():
    """Writes `shop.csv`, in which `sold` follows from a number, a category and a weekday."""
    random, rows = np.random.default_rng(0), 400
    frame = pd.DataFrame(
        {
            "key": [f"{row:04}" for row in range(rows)],
            "price": random.uniform(1, 9, rows).round(2),
            "town": random.choice(["Oslo", "Lima", "Pune"], rows),
            "day": pd.Timestamp("2023-01-01") + pd.to_timedelta(random.integers(0, 700, rows), "D"),
        }
    )
    frame["sold"] = 50 - 3 * frame.price + 10 * (frame.town == "Lima")
    frame["sold"] += 20 * (frame.day.dt.day_of_week >= 5)
    frame.loc[::10, "price"] = np.nan
    frame.to_csv("shop.csv", index=False)
    return frame


@pytest.fixture
def typed(load):
    """A model for `shop.csv`, with more keys in `[train_set]` and in its `columns` section."""

    def typed(keys="", row="", more="", epochs=1, **options):
        return load(
            f"""
            [model] | loss = mse | batch_size = 32 | epochs = {epochs}
            [optimizer] | type = adam | learning_rate = 0.01
            [train_set] | type = csv | path = shop.csv | label = sold | id = key
            standardize = true | {keys}
            [row] | type = columns | unit = 16 | activation = relu | {row}
            [out] | type = fully_connected | unit = 1 | {more}
            """,
            **options,
        )

    return typed


@pytest.fixture
def forecaster(load):
    """A model for `t.csv` that forecasts `y` by `day`, with more keys and sections."""

    def forecaster(keys="", past="", end="", layers="[smooth] | type = smoothing", **options):
        return load(
            f"""
            [model] | epochs = 1 | batch_size = 16
            [optimizer] | type = adam | learning_rate = 0.05
            [train_set] | type = csv | path = t.csv | label = y | time = day | {keys}
            [past] | type = history | {past}
            {layers}
            [ahead] | type = forecast | {end}
            """,
            **options,
        )

    return forecaster


@pytest.fixture
def days():
    """Writes `t.csv` with these values on the days from 2024-01-01, and gives it."""

    def days(y, **columns):
        frame = pd.DataFrame(
            {"day": pd.date_range("2024-01-01", periods=len(y)), "y": y, **columns}
        )
        frame.to_csv("t.csv", index=False)
        return frame

    return days
