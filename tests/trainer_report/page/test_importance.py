import html

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator
from sklearn.inspection import permutation_importance as reference
from sklearn.metrics import log_loss, r2_score

from trainer.api import Callback
from trainer_report.page import importance

MARKUP = "<b>kind</b>"
CONFIG = """
[model] | epochs = 3 | batch_size = 50 | [optimizer] | type = adam | learning_rate = 0.03
[callbacks.keep_best] | [callbacks.noting]
[train_set] | type = csv | path = t.csv | label = y, size | standardize = true
[valid_set] | type = csv | path = t.csv | label = y, size
{inputs}
[a] | type = fully_connected | unit = 2 | [y] | type = cross_softmax
[b] | type = fully_connected | unit = 1 | input_layers = x | [size] | type = mse
"""
ONE_HOT = "[x] | type = input | input_shape = 5"
TWICE = """[p] | type = columns | unit = 8 | [q] | type = columns | unit = 8 | features = strong
[x] | type = concat | axis = 3 | input_layers = p, q"""


@pytest.fixture
def table(tmp_path):
    random = np.random.default_rng(0)
    strong, idle, noise = random.normal(size=(3, 600)).round(3)
    kind = random.choice(list("abc"), 600)
    size = 2 * strong + 2 * (kind == "b") + noise
    columns = {"idle": idle, MARKUP: kind, "strong": strong, "y": (size > 1) * 1, "size": size}
    pd.DataFrame(columns).to_csv(tmp_path / "t.csv", index=False)
    return pd.DataFrame(columns)


@pytest.fixture
def train(load, table, tmp_path):
    def run(config):
        found = {}

        class Noting(Callback):
            name = "noting"

            def on_end(self, run):
                found.update(importance.permutation_importance(run))

        model = load(config, plugins=[Noting])
        model.fit(out=tmp_path / "run", quiet=True)
        return model, found

    return run


class Fitted(BaseEstimator):
    def fit(self, x, y):
        return self


@pytest.mark.parametrize("inputs", [ONE_HOT, TWICE], ids=["one-hot", "in two inputs"])
def test_it_is_that_of_scikit_learn_within_its_noise(train, table, tmp_path, inputs):
    model, found = train(CONFIG.format(inputs=inputs))

    def score(_, x, y):
        predicted = model.predict(x)
        return {
            "y": -log_loss(y["y"], predicted["y"]),
            "size": r2_score(y["size"], predicted["size"]),
        }

    x, y = table.iloc[:, :3], table.iloc[:, 3:]
    expected = reference(Fitted(), x, y, scoring=score, n_repeats=10, random_state=0)
    for output in ("y", "size"):
        rises = dict(zip(x, expected[output].importances_mean, strict=True))
        assert [effect.column for effect in found[output].effects] == ["strong", MARKUP, "idle"]
        for column, rise, error in found[output].effects:
            assert rise == pytest.approx(rises[column], abs=2 * error)
            assert column == "idle" or error < rise / 5
    page = (tmp_path / "run/report.html").read_text(encoding="utf-8")
    assert html.escape(MARKUP) in page
    assert MARKUP not in page
    assert "size: Importance of the columns" in page
    assert page.index("<h2>size</h2>") < page.index("<dt>validation rmse</dt>")
    assert page.count("validation rmse") == 1


def test_each_step_of_a_window_is_shuffled(train):
    _, found = train(
        """
        [model] | epochs = 10 | batch_size = 50 | loss = mse | [callbacks.noting]
        [optimizer] | type = adam | learning_rate = 0.05
        [train_set] | type = csv | path = t.csv | label = size | features = idle, strong
        window = 3 | horizon = 0 | validation_split = 0.5 | standardize = true
        [x] | type = input | input_shape = 1:3:2 | [f] | type = flatten
        [y] | type = fully_connected | unit = 1
        """
    )

    strong, idle = found["y"].effects
    assert (strong.column, strong.rise > 0.5, abs(idle.rise) < 0.05) == ("strong", True, True)


def test_the_budget_takes_fewer_rows(train, monkeypatch):
    monkeypatch.setattr(importance, "_BUDGET", 5e5)

    _, found = train(CONFIG.format(inputs=ONE_HOT))

    assert found["y"].shuffles == 1
    assert 30 <= found["y"].rows < 300


def test_a_model_that_is_too_costly_is_not_tried(load, table, tmp_path, monkeypatch):
    monkeypatch.setattr(importance, "_BUDGET", 1)
    model = load(CONFIG.format(inputs=ONE_HOT).replace(" | [callbacks.noting]", ""))

    model.fit(out=tmp_path / "run", quiet=True)

    assert "would take too long" in (tmp_path / "run/report.html").read_text(encoding="utf-8")
