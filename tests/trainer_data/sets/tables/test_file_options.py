import warnings
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest

from trainer import ConfigError, TrainerWarning
from trainer_data.encoders.cells import Cells
from trainer_data.readers.tables import open_table
from trainer_data.sets.kinds import Csv

FAULTS = Path(__file__).parents[2] / "faults"


def cells_of(path, **keys):
    table = open_table(Csv.parse({"path": Path(path), **keys}).file)
    return Cells(table, table.names, None)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("name", "keys", "column", "rows", "missing"),
    [
        ("two_cell_title.csv", {}, "v", 60, 0),
        ("trailing_commas.csv", {}, "v", 60, 0),
        ("whole_rows_quoted.csv", {}, "y", 80, 0),
        ("aligned_spaces.csv", {"header": False}, "3", 60, 0),
        ("aligned_spaces.csv", {"header": False, "separator": "space"}, "3", 60, 0),
        ("excel_errors.csv", {}, "b", 80, 2),
    ],
)
def test_files_that_leave_no_doubt(name, keys, column, rows, missing):
    cells = cells_of(FAULTS / name, **keys)
    assert (len(cells.table.names), cells.table.rows) == (3, rows)
    assert np.isnan(cells.numbers(column)).sum() == missing


@pytest.mark.parametrize(
    ("name", "rows", "message"),
    [
        ("total_row.csv", 80, "line 82 is a total.*keep_lines = 82"),
        ("footer.csv", 60, "footer.csv:62: .*skip_lines = 62-"),
        ("three_header_rows.csv", 80, "line 2 is a further row of the header.*lines: 3"),
        ("thousands_dots.tsv", 60, 'tsv:3: "1.007" .* may mean thousands. Set decimal'),
    ],
)
def test_files_of_which_something_is_said(name, rows, message):
    with pytest.warns(TrainerWarning, match=message):
        assert cells_of(FAULTS / name).table.rows == rows


def test_without_its_markers_gas_is_half_of_sensor():
    cells = cells_of(FAULTS / "sentinel.csv", missing_values=[-200])
    assert cells.markers == [-200]
    assert np.nanmax(np.abs(cells.numbers("gas") - cells.numbers("sensor") / 2)) < 0.5


def test_markers_match_by_value_or_as_words_in_any_column():
    Path("t.csv").write_text("x;kind\n-200,0;a\n1,5;UNKNOWN\nunknown;-200,00\n-999,9;b\n")
    cells = cells_of("t.csv", missing_values="-200, unknown, -999.9")
    np.testing.assert_array_equal(cells.numbers("x"), [np.nan, 1.5, np.nan, np.nan])
    assert cells.empty("kind", among_numbers=False).tolist() == [False, True, True, False]


def test_markers_match_typed_columns():
    columns = {"x": pa.array([-999.9, 1], pa.float32()), "n": pa.array([5, -200], pa.int16())}
    pyarrow.parquet.write_table(pa.table(columns), "t.parquet")
    cells = cells_of("t.parquet", missing_values="-200.0, -999.9")
    np.testing.assert_array_equal(list(map(cells.numbers, "xn")), [[np.nan, 1], [5, np.nan]])
    assert cells.words("n").distinct == ["5", ""]


def test_the_lines_of_one_file_are_not_skipped_in_another(linear):
    for name in ("train.csv", "other.csv"):
        Path(name).write_text("x,y\n1,2\n3,4\n5,6\n")
    more = "[valid_set]\ntype = csv\npath = other.csv\n"
    model = linear(1, 1, "mse", type="csv", path="train.csv", label="y", skip_lines=3, more=more)
    assert list(map(len, model.data.for_training())) == [2, 3]
    model.fit(quiet=True)
    assert [len(model.predict(name)) for name in ("train.csv", "other.csv")] == [2, 3]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        *(({"skip_lines": lines}, "neither a line") for lines in ("0", "5-3", "-2", "2 3", "x")),
        ({"skip_lines": ":5"}, "neither a line"),
        ({"skip_lines": "new.jsonl:5"}, "need a CSV file or a workbook"),
        ({"sheet": "Sales"}, "needs an .xlsx file"),
        ({"path": Path("t.parquet"), "keep_lines": "2"}, "need a CSV file or a workbook"),
    ],
)
def test_keys_that_could_do_nothing_are_refused(keys, message):
    with pytest.raises(ConfigError, match=message):
        Csv.parse({"path": Path("t.csv"), **keys})


def test_the_lines_of_a_file_on_the_command_line_follow_its_name(linear, run):
    Path("train.csv").write_text("x,y\n1,2\n3,4\n5,7\n")
    Path("new.csv").write_text("x,y\n1,2\noops,4\n5,6\n")
    linear(1, 1, "mse", type="csv", path="train.csv", label="y", skip_lines=2).fit(out="run")
    predict = "predict", "run", "new.csv", "--output", "p.csv"
    said = run(*predict, status=2)
    assert "set skip_lines = new.csv:3," in said
    assert "warning" not in said
    said = run(*predict, "--set", "train_set.skip_lines=3", status=2)
    assert "does not apply to new.csv. For that, write new.csv:3" in said
    assert "does nothing" in run(*predict, "--set", "train_set.skip_lines=old.csv:3", status=2)
    said = run(*predict, "--set", "train_set.skip_lines=2,new.csv:3")
    assert "Wrote 2 predictions" in said
    assert "warning" not in said


def test_the_advice_for_a_validation_file_can_be_followed(linear):
    Path("train.csv").write_text("x,y\n1,2\n3,4\n5,7\n")
    Path("other.csv").write_text("x,y\n1,2\n3,4\nTotal,6\n")
    keys = {"type": "csv", "path": "train.csv", "label": "y"}
    more = "[valid_set]\ntype = csv\npath = other.csv\n"
    with pytest.warns(TrainerWarning, match="other.csv:4 in skip_lines"):
        linear(1, 1, "mse", more=more, **keys).data.for_training()
    with warnings.catch_warnings(action="error"):
        model = linear(1, 1, "mse", more=more, skip_lines="other.csv:3-", **keys)
        assert list(map(len, model.data.for_training())) == [3, 1]
