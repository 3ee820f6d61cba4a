from pathlib import Path

import numpy as np
import pyarrow.csv
import pyarrow.parquet
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import trainer
from trainer import ConfigError, DataError, TrainerWarning

HOMES = "Floor area,city,kind\n10,Rome,house\n20,Oslo,flat\n60,Rome,flat\n"
ENCODED = [[10, 0, 1], [20, 1, 0], [60, 0, 1]]


@pytest.fixture
def table(linear):
    def load(text, shape="3", units=2, loss="cross_softmax", **keys):
        Path("t.csv").write_text(text, encoding="utf-8")
        return linear(
            shape, units, loss, **{"type": "csv", "path": "t.csv", "label": "kind", **keys}
        )

    return load


@pytest.fixture
def training_rows(rows_of):
    return lambda model: rows_of(model.data.for_training()[0])


def test_categories_become_flags_and_classes_numbers(table, training_rows):
    model = table(HOMES)
    inputs, labels = training_rows(model)
    assert_array_equal(inputs, ENCODED)
    assert labels.ravel().tolist() == [1, 0, 0]
    assert model.classes == ["flat", "house"]


@pytest.mark.parametrize("path", ["t.parquet", "t.tsv"])
def test_parquet_and_tsv_give_what_csv_gives(table, training_rows, path):
    model = table(HOMES, path=path)
    content = pyarrow.csv.read_csv("t.csv")
    content = content.set_column(1, "city", content["city"].dictionary_encode())
    pyarrow.parquet.write_table(
        content.append_column("__index_level_0__", [[5, 7, 9]]), "t.parquet"
    )
    Path("t.tsv").write_text(HOMES.replace(",", "\t"))
    assert_array_equal(training_rows(model)[0], ENCODED)


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"shape": 3, "features": "CITY, floor_area"}, [0, 1, 10]),
        ({"shape": 1, "ignore": "city"}, [10]),
        ({"shape": 5, "categorical": "floor area"}, [1, 0, 0, 0, 1]),
        ({"shape": "1:3:1"}, [10, 0, 1]),
    ],
)
def test_keys_choose_the_columns(table, training_rows, keys, expected):
    assert training_rows(table(HOMES, **keys))[0][0].ravel().tolist() == expected


def test_a_pandas_index_is_no_feature_and_a_name_may_hold_a_comma(table, training_rows):
    model = table(',x,"Weight, kg"\n0,5,70\n1,6,80\n', 1, 1, "mse", label="Weight, kg")
    inputs, labels = training_rows(model)
    assert (inputs.ravel().tolist(), labels.ravel().tolist()) == ([5, 6], [70, 80])


def test_a_run_matches_columns_by_name_without_its_training_file(table):
    model = table(HOMES, standardize="true")
    model.fit(out="run", quiet=True)
    Path("t.csv").unlink()
    Path("new.csv").write_text(" CITY ;note;floor_area\nrome;x;10\nOslo;y;20,0\nBern;z;5\n")
    with pytest.warns(TrainerWarning, match='new.csv:4: "Bern" in the column "CITY" is not in'):
        predicted = trainer.load("run").predict("new.csv")
    assert_allclose(predicted, model.predict(np.array([*ENCODED[:2], [5, 0, 0]])), rtol=1e-6)


def test_only_training_rows_are_learnt_from(table):
    text = "x,city,y\n1,a,0\n3,b,0\n,a,0\n1000,c,0\n"
    keys = {"window": 1, "horizon": 0, "validation_split": 0.25, "missing": "mean"}
    with pytest.warns(TrainerWarning, match='"c" in the column "city"'):
        model = table(text, 3, 1, "mse", label="y", standardize="true", **keys)
        learnt = model.data.preprocessing()
    x, city = learnt.fitted["features"]
    assert (x["mean"], city["categories"]) == (2, ["a", "b"])
    assert np.ravel(learnt.inputs["in"].mean).tolist() == [2, 0, 0]


def test_each_column_is_standardized_whatever_the_shape(table):
    model = table("a,b,c,d,kind\n0,10,20,30,x\n2,12,22,32,y\n", "1:2:2", standardize="true")
    assert np.ravel(model.data.preprocessing().inputs["in"].mean).tolist() == [1, 11, 21, 31]


GAPS = "x,city,kind\n1,a,p\nNA,b,q\n5,,q\n3,b,q\n9,a,\n"


@pytest.mark.parametrize(
    ("policy", "expected"),
    [("mean", [[1, 1, 0], [3, 0, 1], [5, 0, 0], [3, 0, 1]]), ("drop", [[1, 1, 0], [3, 0, 1]])],
)
def test_missing_values_follow_the_policy(table, training_rows, policy, expected):
    with pytest.warns(TrainerWarning, match=f"{5 - len(expected)} of 5 samples are left out"):
        assert_array_equal(training_rows(table(GAPS, missing=policy))[0], expected)


def test_predict_never_drops_a_row(table):
    model = table(HOMES, missing="drop")
    Path("new.csv").write_text("floor area,city\n1,Rome\n,Oslo\n")
    with pytest.raises(DataError, match=r"new.csv:3: .* missing = mean"):
        model.predict("new.csv")


@pytest.mark.parametrize(
    ("labels", "units", "loss", "classes", "numbers"),
    [
        ("2 0 2", 4, "cross_softmax", ["0", "1", "2", "3"], [2, 0, 2]),
        ("10 9 1.0", 3, "cross_softmax", ["1", "9", "10"], [2, 1, 0]),
        ("+1 -1 +1", 1, "cross_sigmoid", ["-1", "+1"], [1, 0, 1]),
        ("yes no no", 1, "mse", ["no", "yes"], [1, 0, 0]),
        ("0.25 1 0", 1, "cross_sigmoid", [], [0.25, 1, 0]),
        ("7 8 7", 1, "mse", [], [7, 8, 7]),
    ],
)
def test_the_output_decides_what_labels_mean(
    table, training_rows, labels, units, loss, classes, numbers
):
    model = table("x,kind\n" + "".join(f"1,{word}\n" for word in labels.split()), 1, units, loss)
    assert training_rows(model)[1].ravel().tolist() == numbers
    assert model.classes == classes


SERIES = "x,y\n" + "".join(f"{t},{10 * t}\n" for t in range(8))


def test_windows_predict_the_next_row_and_the_last_ones_validate(table, rows_of):
    model = table(SERIES, "1:3:2", 1, "mse", label="y", window=3, validation_split=0.4)
    (inputs, labels), (_, held_back) = map(rows_of, model.data.for_training())
    assert inputs[1, 0].tolist() == [[1, 10], [2, 20], [3, 30]]
    assert (labels.ravel().tolist(), held_back.ravel().tolist()) == ([30, 40, 50], [60, 70])
    assert model.data.read_file(Path("t.csv"), labelled=False).names == list("456789")


def test_a_window_never_holds_its_own_label_or_bridges_a_dropped_row(table, training_rows):
    keys = {"label": "y", "window": 3, "horizon": 0, "missing": "drop"}
    with pytest.warns(TrainerWarning, match="3 of 6 samples"):
        inputs, labels = training_rows(table(SERIES.replace("3,", ","), "3:1", 1, "mse", **keys))
    assert inputs[..., 0].tolist() == [[0, 1, 2], [4, 5, 6], [5, 6, 7]]
    assert labels.ravel().tolist() == [20, 60, 70]


def test_a_test_set_takes_its_keys_from_the_training_set(table):
    more = "[test_set]\ntype = csv\npath = t.csv\n"
    assert (
        table(SERIES, "1:3:2", 1, "mse", label="y", window=3, more=more).evaluate()["samples"] == 5
    )


@pytest.mark.parametrize("key", ["ignore = city", "features = city", "categorical = floor area"])
def test_a_test_set_cannot_choose_other_features(table, key):
    model = table(HOMES, more=f"[test_set]\ntype = csv\npath = t.csv\n{key}\n")
    with pytest.raises(ConfigError, match="differs from the columns"):
        model.evaluate()


@pytest.mark.parametrize(
    ("text", "keys", "message"),
    [
        (GAPS, {}, 't.csv:3: the column "x" has no value'),
        (HOMES.replace("20", "2O"), {}, 't.csv:3: "2O" in the column "Floor area" is not a number'),
        (HOMES, {"label": "knid"}, 'no column "knid". Did you mean "kind"'),
        (HOMES, {"shape": 2}, r"input_shape of 1:1:3, .* city \(2 categories\)"),
        (HOMES, {"units": 3}, r"has 2 classes \(flat, house\), .* has 3 units"),
        (HOMES, {"units": 1}, "a softmax needs a unit for each class"),
        (HOMES, {"features": "kind"}, "is the label, so it cannot be a feature"),
        (HOMES, {"features": "city", "ignore": "kind"}, "features or ignore, not both"),
        (HOMES, {"horizon": 2}, "horizon needs a window"),
        (HOMES, {"window": 3}, "has 3 rows, and one sample takes 4"),
        (HOMES, {"encoding": "hex"}, "not a known text encoding"),
        (HOMES, {"path": "gone.csv"}, "cannot read .*gone.csv: No such file"),
        ("x,x,kind\n1,2,a\n", {}, 'more than one column "x"'),
    ],
)
def test_mistakes_name_their_cause(table, text, keys, message):
    with pytest.raises((ConfigError, DataError), match=message):
        table(text, **keys).fit(quiet=True)


def test_an_unknown_class_is_named_with_its_line(table):
    Path("other.csv").write_text(HOMES + "5,Rome,tent\n")
    with pytest.raises(DataError, match=r'other.csv:5: "tent" .* classes: flat, house'):
        table(HOMES).evaluate("other.csv")


def test_a_model_that_has_seen_no_table_takes_columns_in_order(linear):
    model = linear(2, 2, type="npz", path="absent.npz")
    Path("named.csv").write_text("b,a\n1,2\n")
    assert_array_equal(model.predict("named.csv"), model.predict([[1, 2]]))
    Path("bare.csv").write_text("1,2\n3,4\n")
    with pytest.raises(DataError, match="Add a first row of column names"):
        model.predict("bare.csv")
