from datetime import UTC, date, datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from trainer import DataError
from trainer_data.readers.frames import as_arrow, column_names
from trainer_data.readers.tables import Table


def table_of(given):
    return Table("given", as_arrow(given, (), header=True), str)


@pytest.mark.parametrize(
    "given",
    [
        [{"x": 1.5, "city": "Oslo"}, {"city": "Rome", "x": 2}],
        {"x": np.array([1.5, 2]), "city": ("Oslo", "Rome")},
        {"x": pd.Series([1.5, 2], [7, 3]), "city": pa.array(["Oslo", "Rome"])},
        np.array([(1.5, "Oslo"), (2, "Rome")], [("x", "f4"), ("city", "U8")]),
        np.array([(1.5, b"Oslo"), (2, b"Rome")], [("x", "f8"), ("city", "S8")]),
        pa.record_batch({"x": [1.5, 2], "city": ["Oslo", "Rome"]}),
    ],
)
def test_records_of_every_form_are_the_same_table(given):
    table = table_of(given)
    assert column_names(given) == table.names == ["x", "city"]
    assert table.typed_numbers("x").to_pylist() == [1.5, 2]
    assert table.text("city").to_pylist() == ["Oslo", "Rome"]


def test_a_dict_of_single_values_is_one_row():
    content = as_arrow({"x": np.float32(2), "city": "Oslo", "gap": None}, (), header=True)
    assert content.to_pylist() == [{"x": 2, "city": "Oslo", "gap": None}]


def test_absent_keys_are_missing_and_mixed_values_are_text():
    noon = datetime(2024, 1, 2, 12)
    table = table_of([{"a": 1, "t": date(2024, 1, 1)}, {"a": "3+", "t": noon}, {"a": np.nan}])
    assert table.text("a").to_pylist() == ["1", "3+", ""]
    assert table.text("t").to_pylist() == ["2024-01-01", "2024-01-02 12:00:00", ""]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"a": [1, 2], "b": 3}, '"a" has 2 values, and "b" has 1'),
        ([{"a": 1}, [2]], "record 2 is a list"),
        ({"a": {0: 5, 1: 6}}, '"a" holds a dict'),
    ],
)
def test_records_that_are_no_table_are_refused(given, message):
    with pytest.raises(DataError, match=message):
        table_of(given)


def test_the_types_of_pandas_keep_their_values_and_gaps():
    columns = {
        "kind": pd.Categorical(["b", None], ["a", "b"]),
        "count": pd.array([7, None], "Int64"),
        "flag": pd.array([True, None], "boolean"),
        "when": pd.to_datetime(["2024-01-01T12:00+01:00", None]),
    }
    table = table_of(pd.DataFrame(columns))
    texts = [table.text(name).to_pylist() for name in ("kind", "count", "flag")]
    assert texts == [["b", ""], ["7", ""], ["true", ""]]
    assert table.typed_times("when").to_pylist() == [datetime(2024, 1, 1, 11, tzinfo=UTC), None]
    assert table.typed_times("count") is None


@pytest.mark.skipif(int(pa.__version__.split(".")[0]) < 18, reason="Arrow casts them from 18 on")
def test_string_views_as_polars_has_them_are_text():
    words = pa.array(["a", "b"], pa.string_view())
    kinds = pa.DictionaryArray.from_arrays(pa.array([1, None], pa.uint32()), words)
    table = table_of(pa.table({"word": words, "kind": kinds}))
    assert [table.text(name).to_pylist() for name in table.names] == [["a", "b"], ["b", ""]]
