from pathlib import Path

import numpy as np
import pandas as pd
import pytest

CONFIG = """
[params]
width = 8
[model]
epochs = 4
batch_size = 64
loss = cross
[optimizer]
type = adam
learning_rate = 0.02
[train_set]
type = csv
path = rows.csv
label = kind
features = size, colour
id = name
validation_split = 0.25
{keys}
[hidden]
type = columns
unit = ${{width}}
activation = relu
[out]
type = fully_connected
unit = 2
activation = softmax
{more}
"""


@pytest.fixture
def rows(cli):
    """One colour is in one row only, and a quarter of the rows are of the kind `b`."""
    numbers = np.arange(60)
    frame = pd.DataFrame({"name": [f"r{n}" for n in numbers], "shop": numbers % 7, "day": numbers})
    frame["kind"] = np.where(numbers % 4, "a", "b")
    frame["size"] = (frame.kind == "a") + np.random.default_rng(0).normal(0, 0.3, 60)
    frame["colour"] = ["rare", *["red", "blue"] * 29, "red"]
    frame.to_csv("rows.csv", index=False)
    return frame


@pytest.fixture
def config(rows):
    def write(more="", keys=""):
        Path("m.ini").write_text(CONFIG.format(keys=keys, more=more), encoding="utf-8")
        return "m.ini"

    return write
