import json
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import trainer

AMOUNTS = [Decimal("1.625"), Decimal("2.250"), Decimal("13.125")]
COLUMNS = [
    pa.array(AMOUNTS, pa.decimal128(5, 3)),
    pa.array(AMOUNTS, pa.decimal128(38, 18)),
    pa.array(AMOUNTS, pa.decimal256(60, 30)),
    pa.array(np.array(AMOUNTS, "f2")),
    pa.array(np.array(AMOUNTS, "f8")).dictionary_encode(),
]


def save(path="t.parquet", **columns):
    pyarrow.parquet.write_table(pa.table(columns), path)
    return {"type": "csv", "path": path}


@pytest.mark.parametrize("column", COLUMNS, ids=lambda column: str(column.type))
def test_typed_numbers_ignore_the_decimal_mark_of_text(linear, rows_of, column):
    keys = save(x=column, text=["1,5", "2,5", "3,5"], y=column)
    inputs, labels = rows_of(linear(2, 1, "mse", label="y", **keys).data.for_training()[0])
    assert inputs.tolist() == [[1.625, 1.5], [2.25, 2.5], [13.125, 3.5]]
    assert labels.ravel().tolist() == AMOUNTS


def test_whole_decimals_are_class_numbers(linear, rows_of):
    keys = save(x=[1, 2, 3], y=pa.array(map(Decimal, "301"), pa.decimal128(38, 18)))
    _, labels = rows_of(linear(1, 4, label="y", **keys).data.for_training()[0])
    assert labels.ravel().tolist() == [3, 0, 1]


def test_booleans_are_categories_or_flags(linear, rows_of):
    keys = save(x=[True, False], a=[True, True], b=[False, True])
    model = linear(2, 2, "cross_sigmoid", label="a, b", **keys)
    inputs, labels = rows_of(model.data.for_training()[0])
    assert (inputs.tolist(), labels.reshape(2, 2).tolist()) == ([[0, 1], [1, 0]], [[1, 0], [1, 1]])


@pytest.mark.filterwarnings("error")
def test_a_typed_value_finds_its_category_in_any_spelling(linear):
    Path("t.csv").write_text("zip,dose,day,y\n007,1.50,2020-01-01,1\n010,0.25,2020-01-02,2\n")
    model = linear(6, 1, "mse", type="csv", path="t.csv", label="y", categorical="zip, dose")
    save(zip=[7, 10], dose=[1.5, 0.25], day=np.array(["2020-01-01", "2020-01-02"], "M8[ms]"))
    model.fit(quiet=True)
    assert_array_equal(model.predict("t.parquet"), model.predict("t.csv"))


def test_init_takes_decimals_for_amounts(run):
    amounts = [Decimal(1000 + 37 * row) / 1000 for row in range(30)]
    save(x=amounts, y=amounts[::-1], flag=[True, False] * 15)
    words = "--label", "y", "--output", "a.ini", "--set", "train_set.decimal=comma"
    assert "30 samples of 2 columns, regression" in run("init", "t.parquet", *words)
    model = trainer.load("a.ini")
    assert 1 < model.data.preprocessing().fitted["columns"][0]["learnt"]["centre"] < 2


def test_a_run_that_learnt_decimals_as_text_goes_on_reading_them_so(linear):
    keys = save(x=COLUMNS[0], y=[1, 2, 3])
    linear(1, 1, "mse", label="y", decimal="comma", **keys).fit(out="run", quiet=True)
    stored = json.loads(Path("run/preprocessing.json").read_text())
    del stored["fitted"]["typed"]
    Path("run/preprocessing.json").write_text(json.dumps(stored))
    model = trainer.load("run")
    assert_allclose(model.predict("t.parquet"), model.predict(np.array([1625, 2250, 13125])))
