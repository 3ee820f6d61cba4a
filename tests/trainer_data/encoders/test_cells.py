from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trainer import DataError, TrainerWarning
from trainer_data.encoders.cells import Cells
from trainer_data.readers.tables import Table


def cells_of(separator=",", decimal=None, **columns):
    table = Table(Path("t.csv"), pa.table(columns), lambda row: f"t.csv:{row + 2}", separator)
    return Cells(table, list(columns), decimal)


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (["1234.5", "-2", "+3", "1e-3", ".5"], [1234.5, -2, 3, 0.001, 0.5]),
        (["1234,5", "-2", "0,125", "1,5E2"], [1234.5, -2, 0.125, 150]),
        (["1,234.5", "1,000", "1'000"], [1234.5, 1000, 1000]),
        (["1.234,5", "1.000", "1\xa0000"], [1234.5, 1000, 1000]),
        (["$1,200.50", "-$3", "4 $"], [1200.5, -3, 4]),
        (["12%", "\N{MINUS SIGN}0.5 %"], [0.12, -0.005]),
        (["1", "", "NA", "n/a", "?", "NaN"], [1, *[np.nan] * 5]),
    ],
)
def test_numbers_as_spreadsheets_write_them(written, expected):
    np.testing.assert_array_equal(cells_of(x=written).numbers("x"), expected)


@settings(max_examples=50)
@given(st.lists(st.integers(-(10**9), 10**9), min_size=1), st.booleans(), st.booleans())
def test_formatted_numbers_come_back(cents, grouped, comma):
    written = [format(amount / 100, ",.2f" if grouped else ".2f") for amount in cents]
    written = [text.translate(str.maketrans(",.", ".,")) if comma else text for text in written]
    assert cells_of(x=written).numbers("x").tolist() == [amount / 100 for amount in cents]


def test_one_column_shows_the_decimal_mark_of_the_others():
    assert cells_of(";", a=["1.250"], b=["0,5"]).numbers("a") == [1250]
    assert cells_of(";", a=["1,250"], b=["0.5"]).numbers("a") == [1250]


def test_a_comma_that_could_be_either_is_refused_until_decimal_says():
    with pytest.raises(DataError, match=r't.csv:3: "1,250" in the column "x".*decimal = comma'):
        cells_of(x=["7", "1,250"])
    assert cells_of(decimal="comma", x=["1,250"]).numbers("x") == [1.25]
    assert cells_of(decimal="point", x=["1,250"]).numbers("x") == [1250]


def test_a_point_that_could_be_either_gets_a_warning_among_semicolons():
    with pytest.warns(TrainerWarning, match="may mean thousands"):
        assert cells_of(";", x=["1.250"]).numbers("x") == [1.25]


@pytest.mark.parametrize("stray", ["about 3", "3,5", "€3", "0x10", "1e39"])
def test_a_stray_cell_is_named_and_does_not_make_categories(stray):
    cells = cells_of(x=["$1.5" if "€" in stray else "1.5", stray, "2.5"])
    assert cells.holds_numbers("x")
    with pytest.raises(DataError, match=f't.csv:3: "{stray}" in the column "x" is'):
        cells.numbers("x")


def test_words_that_look_the_same_are_the_same():
    distinct, codes = cells_of(x=["é", "e\u0301", "a  b", "a b", "3", "3.0", "+1"]).words("x")
    assert [distinct[code] for code in codes] == ["é", "é", "a b", "a b", "3", "3", "+1"]


@pytest.mark.parametrize(
    "cell", ["inf", "-Infinity", "∞", "#DIV/0!", "#WERT!", "#¡VALOR!", "#ЧИСЛО!"]
)
def test_infinities_and_spreadsheet_errors_are_missing(cell):
    assert cells_of(x=["1.5", cell]).empty("x", among_numbers=True).tolist() == [False, True]


def test_a_typed_infinity_is_missing():
    np.testing.assert_array_equal(cells_of(x=[1.5, -np.inf]).numbers("x"), [1.5, np.nan])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("written", "mark"),
    [
        (["1", "a"], None),
        (["1,5"], "comma"),
        (["1.234", "2.345"], "point"),
        (["9", "0.125"], "point"),
    ],
)
def test_the_mark_that_was_found_is_known(written, mark):
    assert cells_of(x=written).decimal == mark


@pytest.mark.parametrize("written", [["900", "1.007"], ["1.007", "1.234.567"]])
def test_points_that_look_like_thousands_get_a_warning_among_commas(written):
    with pytest.warns(TrainerWarning, match='"1.007" .* may mean thousands'):
        cells_of(x=written)


@pytest.mark.parametrize(("doubtful", "other"), [("1.007", "0.5"), ("1,007", "0,5")])
def test_thousands_are_named_though_another_column_shows_the_mark(doubtful, other):
    with pytest.warns(TrainerWarning, match=f't.csv:3: "{doubtful}" .* may mean thousands'):
        assert cells_of(a=[other] * 2, x=["900", doubtful]).numbers("x").tolist() == [900, 1.007]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("third", ["2.5", "1500"])
def test_a_column_that_shows_it_has_no_thousands_is_not_named(third):
    assert cells_of(a=["0.5"] * 3, x=["900", "1.007", third]).decimal == "point"
