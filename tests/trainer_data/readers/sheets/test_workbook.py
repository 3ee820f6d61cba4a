from datetime import date, datetime
from pathlib import Path

import pytest

from trainer import DataError, TrainerWarning
from trainer_data.encoders.cells import Cells
from trainer_data.readers.table_file import TableFile
from trainer_data.readers.tables import open_table

pytest.importorskip("python_calamine")
openpyxl = pytest.importorskip("openpyxl")


def save(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save("t.xlsx")
    return TableFile(Path("t.xlsx"))


def test_a_report_is_read_with_its_types_and_without_its_trimmings():
    rows = [
        ["Sales in 2024"],
        [],
        ["zip", "day", "price", "sold", "open"],
        ["01234", date(2024, 1, 2), 1.125, 3, True],
        ["04321", datetime(2024, 1, 3, 8, 30), "#DIV/0!", 4, False],
        ["09999", None, 2.5, "n/a", True],
        ["Total", None, 3.625, 7],
        ["Source: our books"],
    ]
    with pytest.warns(TrainerWarning, match="line 7 is a total|line 8 is a note"):
        table = open_table(save(report=[[None, *row] for row in rows]))
    assert table.names == rows[2]
    assert table.text("zip").to_pylist() == ["01234", "04321", "09999"]
    times = [datetime(2024, 1, 2), datetime(2024, 1, 3, 8, 30), None]
    assert table.typed_times("day").to_pylist() == times
    assert table.typed_numbers("price").to_pylist() == [1.125, None, 2.5]
    assert table.text("sold").to_pylist() == ["3", "4", ""]
    assert table.text("open").to_pylist() == ["true", "false", "true"]
    assert table.locate(1) == "t.xlsx:5"


def test_a_number_among_text_is_never_taken_for_thousands():
    table = open_table(save(one=[["x", "y"], [1.125, 1], ["2,5", 2], ["3,5", 3]]))
    assert Cells(table, ["x"], None).numbers("x").tolist() == [1.125, 2.5, 3.5]
    assert table.text("x").to_pylist() == ["1.125", "2,5", "3,5"]


def test_sheet_chooses_among_several():
    file = save(old=[["a"], [1]], New=[["b"], [2]])
    assert open_table(file._replace(sheet="new")).names == ["b"]
    with pytest.warns(TrainerWarning, match="the sheets old, New, and the first is read"):
        assert open_table(file).names == ["a"]
    with pytest.raises(DataError, match=r'no sheet "other"\. Set sheet to one of old, New'):
        open_table(file._replace(sheet="other"))


def test_an_empty_or_broken_workbook_is_refused():
    with pytest.raises(DataError, match="is empty"):
        open_table(save(blank=[]))
    Path("t.xlsx").write_text("a,b\n1,2\n")
    with pytest.raises(DataError, match="cannot be read as an Excel workbook"):
        open_table(TableFile(Path("t.xlsx")))
