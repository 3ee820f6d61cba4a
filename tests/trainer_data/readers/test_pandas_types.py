from datetime import datetime

import pandas as pd
import pyarrow as pa
import pytest

from trainer_data.readers.frames import as_arrow
from trainer_data.readers.tables import Table


def table_of(given):
    return Table("given", as_arrow(given, (), header=True), str)


@pytest.mark.parametrize("right", [True, False])
@pytest.mark.parametrize("edges", [[0, 5, 10], [0.5, 2.25, 10]])
def test_intervals_are_the_text_that_pandas_writes(edges, right):
    bands = pd.cut([1, 7, 99], edges, right=right)
    expected = [*map(str, bands.categories), ""]
    assert table_of(pd.DataFrame({"band": bands})).text("band").to_pylist() == expected
    assert table_of(pd.DataFrame({"x": bands.categories})).text("x").to_pylist() == expected[:2]


def as_categories(frame):
    pytest.importorskip("pyarrow", "25")  # Earlier ones take them only as text.
    return frame.astype("category")


@pytest.mark.parametrize("form", [pd.DataFrame, pa.table, as_categories])
@pytest.mark.parametrize(("freq", "start"), [("M", (5, 1)), ("Q", (4, 1)), ("W", (5, 13))])
def test_periods_are_their_first_moments(form, freq, start):
    frame = pd.DataFrame({"when": pd.PeriodIndex(["2024-05-15", None], freq=freq)})
    assert table_of(form(frame)).typed_times("when").to_pylist() == [datetime(2024, *start), None]


def test_a_period_is_known_by_its_metadata_where_pandas_is_not_loaded():
    keys = {"ARROW:extension:name": "pandas.period", "ARROW:extension:metadata": '{"freq": "M"}'}
    content = pa.table({"when": [13]}, pa.schema([pa.field("when", pa.int64(), metadata=keys)]))
    assert table_of(content).typed_times("when").to_pylist() == [datetime(1971, 2, 1)]
