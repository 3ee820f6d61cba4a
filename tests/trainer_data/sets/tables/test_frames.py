from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from trainer import DataError, TrainerWarning

pytestmark = pytest.mark.filterwarnings("error::trainer.TrainerWarning")

HOMES = "city,Floor area,age,kind\nRome,10,5,house\nOslo,20,,flat\n,60,1,flat\nRome,30,3,house\n"
ENCODED = np.array([[0, 1, 10, 5], [1, 0, 20, 3], [0, 0, 60, 1], [0, 1, 30, 3]])


@pytest.fixture
def table(linear):
    def load(text, shape, **keys):
        Path("t.csv").write_text(text)
        model = linear(shape, 2, **{"type": "csv", "path": "t.csv", "label": "kind", **keys})
        model.fit(quiet=True)
        return model

    return load


@pytest.fixture
def model(table):
    return table(HOMES, 4, missing="mean")


@pytest.fixture
def homes(model):
    return pd.read_csv("t.csv")


@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame.iloc[:, ::-1],
        lambda frame: frame.rename(columns={"Floor area": "floor_area"}),
        lambda frame: frame.assign(note=[1, "a", None, object()]),
        lambda frame: frame.set_index(["city", "kind"]),
        lambda frame: frame.set_axis([9, 3, 3, 1]),
        lambda frame: frame.astype("category"),
        lambda frame: frame.astype({"age": "Sparse[float]"}),
        lambda frame: frame.assign(age=[5, None, "1", 3.0]),
        lambda frame: frame.convert_dtypes(),
        lambda frame: pa.Table.from_pandas(frame.iloc[:, ::-1]),
        lambda frame: {"in": frame.iloc[:, ::-1]},
        lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
        lambda frame: pd.get_dummies(frame, columns=["city"]),
    ],
)
def test_a_frame_gives_what_its_file_gives(model, homes, change):
    assert_array_equal(model.predict(change(homes)), model.predict(ENCODED))
    assert model.evaluate(change(homes)) == model.evaluate("t.csv")


def test_polars(model):
    polars = pytest.importorskip("polars")
    frame = polars.read_csv("t.csv").cast({"city": polars.Categorical})
    for same in (frame[:, ::-1], frame.to_dummies("city"), polars.DataFrame(ENCODED, orient="row")):
        assert_array_equal(model.predict(same), model.predict(ENCODED))


def test_fit_takes_the_label_from_its_column(table, homes):
    first, second = (table(HOMES, 4, missing="mean") for _ in range(2))
    first.fit("t.csv", quiet=True)
    second.fit(homes.iloc[:, ::-1], quiet=True)
    assert_array_equal(first.predict(ENCODED), second.predict(ENCODED))


@pytest.mark.parametrize("names", [["a", "c"], ["a", "x"], ["x", "kind"], ["x"]])
def test_a_missing_column_is_named(table, names):
    model = table("b,a,kind\n1,2,0\n3,4,1\n", 2)
    with pytest.raises(DataError, match='the DataFrame has no column "b"'):
        model.predict(pd.DataFrame(1, range(2), names))


def test_a_wrong_cell_is_located(model, homes):
    with pytest.raises(DataError, match='DataFrame, row 2: "old" in the column "age"'):
        model.predict(homes.assign(age=[1, "old", 2, 3]))


def test_columns_without_names_go_by_position(model):
    assert_array_equal(model.predict(pd.DataFrame(ENCODED)), model.predict(ENCODED))


@pytest.mark.parametrize("names", [list("abcd"), ["in_oslo", "in_rome", "Floor area", "age"]])
def test_columns_of_other_names_go_by_position_with_a_warning(model, names):
    with pytest.warns(TrainerWarning, match="lacks city.* by position"):
        found = model.predict(pd.DataFrame(ENCODED, columns=names))
    assert_array_equal(found, model.predict(ENCODED))


def test_flags_of_other_names_must_leave_the_numbers_in_place(model):
    with pytest.raises(DataError, match='no column "city"'):
        model.predict(pd.DataFrame(ENCODED, columns=["Floor area", "age", "in_oslo", "in_rome"]))


def test_a_file_without_a_header_and_its_frame_agree(table):
    model = table("0,1,2\n1,3,5\n", 2, header=False, label=1)
    frame = pd.read_csv("t.csv", header=None)
    for same in (frame, frame[[2, 1]], pd.DataFrame([[1, 2], [3, 5]])):
        assert_array_equal(model.predict(same), model.predict("t.csv"))


def test_a_series_is_cut_into_windows(table):
    model = table("x,kind\n1,0\n2,1\n4,0\n8,1\n", "1:2:2", window=2)
    assert_array_equal(model.predict(pd.read_csv("t.csv")), model.predict("t.csv"))
