import json
import re
from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn import metrics

from trainer.api import Metric
from trainer_metrics.classification import Recall
from trainer_metrics.ranking import Auc

MODEL = """
[model] | loss = cross | epochs = 10 | batch_size = 50 | [optimizer] | type = adam
learning_rate = 0.05 | [x] | type = input | input_shape = 2 | [y] | type = fully_connected
"""
SOFTMAX, SIGMOID = "unit = 2 | activation = softmax\n", "unit = 1 | activation = sigmoid\n"
X = np.random.default_rng(0).normal(size=(400, 2)).round(3)
IS_RARE = X[:, 0] + np.random.default_rng(1).normal(size=400) > 1.4


def test_a_model_that_finds_no_fault_is_shown_up(cli, write):
    table = Path(__file__).parent / "faults" / "rare_class.csv"
    data = f"type = csv | path = {table} | label = fault\n"
    write(f"{MODEL}{SIGMOID}[train_set] | validation_split = 0.2 | {data}[test_set] | {data}")

    trained = cli(
        "train",
        "model.ini",
        "--out",
        "run",
        "--set",
        "y.weight_initializer=zeros",
        "--set",
        "model.epochs=2",
    )

    shown = cli("eval", "run").out
    assert "accuracy 0.9730 (does not beat the baseline 0.9730)" in shown
    assert "recall 0.0000 (does not beat the baseline 0.0000)" in shown
    assert re.search(r"auc \S+ \(.*?baseline 0.5000\)", shown)
    assert shown in trained.out
    assert re.search(r"validation  loss .* accuracy \S+ \(does not beat", trained.err)
    assert "does not beat the baseline" in Path("run/report.html").read_text(encoding="utf-8")
    as_json = cli("eval", "run", "--json")
    assert json.loads(as_json.out)["baseline_accuracy"] == pytest.approx(0.973)
    assert as_json.err == shown


@pytest.mark.parametrize("ending", [SOFTMAX, SIGMOID], ids=["softmax", "sigmoid"])
@pytest.mark.parametrize("rare", [0, 1])
def test_the_rare_class_is_the_positive_one(load, ending, rare):
    names = "recall, precision, auc, average_precision"
    model, y = load(MODEL + ending, overrides={"model.metrics": names}), rare == IS_RARE
    model.fit(X, y.astype(int), quiet=True)

    figures, second = model.evaluate(X, y.astype(int)), model.predict(X)[:, -1].astype(float)

    scores = second if rare else 1 - second
    assert 0 < figures["recall"] == metrics.recall_score(IS_RARE, scores > 0.5)
    assert figures["precision"] == metrics.precision_score(IS_RARE, scores > 0.5)
    assert figures["auc"] == pytest.approx(metrics.roc_auc_score(IS_RARE, scores))
    precision = metrics.average_precision_score(IS_RARE, scores)
    assert figures["average_precision"] == pytest.approx(precision)


@pytest.mark.filterwarnings("error")
def test_rows_without_the_rare_class_have_no_recall(load):
    model = load(MODEL + SOFTMAX)
    model.fit(X, 1 - IS_RARE, quiet=True)

    figures = model.evaluate(X[~IS_RARE], np.ones((~IS_RARE).sum()))

    assert np.isnan([figures["recall"], figures["auc"]]).all()
    assert figures["baseline_accuracy"] == 1


@pytest.mark.parametrize(
    ("task", "shares", "rows", "expected"),
    [
        ("classes", [0.4, 0.6], 1, []),
        ("classes", [2 / 3, 1 / 3], 1, ["auc", "recall"]),
        ("classes", [0.5, 0.5, 1e-7], 1, []),
        ("classes", [0.9, 0.1], 4096, ["recall"]),
        ("classes", [0.5] + [0.005] * 100, 1, ["recall"]),
        ("classes", [0.5] + [0.005] * 100, 16, []),
        ("classes", [np.nan, np.nan], 1, []),
        ("flags", [0.5, 0.9], 1, ["auc", "recall"]),
        ("flags", [0.1] * 8, 8, []),
    ],
)
def test_which_labels_get_them_by_default(task, shares, rows, expected):
    means = torch.tensor(shares).expand(1, rows, -1)

    assert [m.name for m in (Auc(), Recall()) if m.matters_for(task, means)] == expected


@pytest.mark.parametrize(("y", "is_shown"), [(IS_RARE, True), (X[:, 0] > 0, False)])
def test_a_plugin_s_metric_can_be_a_default_for_some_labels(load, y, is_shown):
    class Alarms(Metric):
        name = "alarms"
        default_for = ("flags",)

        def matters_for(self, task, means):
            return bool(means.max() < 0.3)

        def measure(self, predictions, labels, task):
            return predictions.sum()

    model = load(MODEL + SIGMOID, plugins=[Alarms])

    last = model.fit(X, y, validation=(X, y), quiet=True).epochs[-1]

    assert [f"valid_{name}" in last for name in ("alarms", "auc", "recall")] == [is_shown] * 3
