import csv
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import trainer
from trainer_data.commands.predicting.tables import Output, Predictions, write_csv

TWO_OUTPUTS = """
[a]
type = input
input_shape = 2
[file]
type = fully_connected
unit = 1
[other]
type = fully_connected
unit = 2
input_layers = a
"""


def rows_in(path):
    with Path(path).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def written(*outputs, names=()):
    keys = {"sample": np.array(names, object)} if names else {}
    write_csv(Predictions(outputs, keys), Path("p.csv"))
    return rows_in("p.csv")


def test_every_format_holds_the_models_predictions(linear, run):
    Path("t.csv").write_text("x,kind\n-5,low\n5,high\n-4,low\n")
    linear(1, 2, model="epochs = 40", type="csv", path="t.csv", label="kind").fit(out="run")
    for suffix in ("csv", "npy", "npz"):
        assert "Wrote 3 predictions" in run("predict", "run", "t.csv", "--output", f"p.{suffix}")
    expected, rows = trainer.load("run").predict([[-5], [5], [-4]]), rows_in("p.csv")
    assert list(rows[0]) == ["prediction", "probability_high", "probability_low"]
    assert [row["prediction"] for row in rows] == ["low", "high", "low"]
    assert_array_equal(np.float32([row["probability_low"] for row in rows]), expected[:, 1])
    assert_array_equal(np.load("p.npy"), expected)
    assert_array_equal(np.load("p.npz")["out"], expected)


def test_regression_comes_back_in_the_labels_units(linear, run):
    Path("t.csv").write_text("x,a,b\n" + "".join(f"{x},{9000 + 100 * x},{-x}\n" for x in range(9)))
    keys = {"type": "csv", "path": "t.csv", "label": "a, b", "standardize": "true"}
    linear(1, 2, "mse", model="epochs = 80", **keys).fit(out="run", quiet=True)
    run("predict", "run", "t.csv", "--output", "p.csv")
    assert_allclose(float(rows_in("p.csv")[8]["prediction_a"]), 9800, atol=20)


@pytest.mark.parametrize(
    ("name", "cell"),
    [(name, f"'{name}") for name in ("=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\tx")]
    + [(name, name) for name in ("-1", "+1", "-0.5", "-", "+", "a=b", 'say "hi", twice')],
)
def test_names_stay_text_in_a_spreadsheet(name, cell):
    (row,) = written(Output("out", np.array([[1.0, 0.0]]), "classes", [name, "z"]), names=[name])
    assert (row["sample"], row["prediction"], row[f"probability_{name}"]) == (cell, cell, "1")


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        (Output("o", np.array([[2.5]]), "values"), {"prediction": "2.5"}),
        (
            Output("o", np.array([[0.75]]), "flags", ["no", "yes"]),
            {"prediction": "yes", "probability_no": "0.25", "probability_yes": "0.75"},
        ),
        (
            Output("o", np.array([[0.75, 0.25]]), "flags", labels=["a", "b"]),
            {"prediction_a": "1", "probability_a": "0.75", "prediction_b": "0"},
        ),
        (
            Output("o", np.array([[[0.75, 0.25], [0, 1]]]), "classes"),
            {"prediction_0": "0", "prediction_1": "1", "probability_0_1": "0.25"},
        ),
    ],
)
def test_columns_follow_the_task(output, expected):
    assert written(output)[0].items() >= expected.items()


def test_several_outputs_keep_their_names(run):
    Path("two.ini").write_text(TWO_OUTPUTS)
    np.save("x.npy", np.ones((3, 2)))
    warning, _ = run("predict", "two.ini", "x.npy", "--output", "p.npz").splitlines()
    assert "has untrained weights" in warning
    assert {name: a.shape for name, a in np.load("p.npz").items()} == {
        "file": (3, 1),
        "other": (3, 2),
    }
    run("predict", "two.ini", "x.npy", "--output", "p.csv")
    assert list(rows_in("p.csv")[0])[:2] == ["file/prediction", "other/prediction_0"]
    assert "Use .npz" in run("predict", "two.ini", "x.npy", "--output", "p.npy", status=2)


@pytest.mark.parametrize(
    ("source", "output", "message"),
    [
        ("t.csv", "t.csv", "is the input"),
        ("t.csv", "p.xlsx", "Those are: .csv, .npy, .npz"),
        ("gone.csv", "p.csv", "cannot read gone.csv"),
        ("t.csv", "p.csv", "needs an input_shape of 1:1:1"),
    ],
)
def test_a_refusal_leaves_the_files_as_they_were(run, source, output, message):
    before = {"two.ini": TWO_OUTPUTS, "t.csv": "x\n1\n", "p.csv": "earlier"}
    for name, text in before.items():
        Path(name).write_text(text)
    assert message in run("predict", "two.ini", source, "--output", output, status=2)
    assert {path.name: path.read_text() for path in Path().iterdir()} == before
