import csv
import gzip
import io
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trainer import DataError
from trainer_data.encoders.cells import Cells
from trainer_data.readers.sheets import delimited
from trainer_data.readers.table_file import TableFile
from trainer_data.readers.tables import open_table

CLEAN = 'size,city,kind\n1.5,"Paris, Nord",a\n2,Zürich,b\n'
ROWS = [["1.5", "Paris, Nord", "a"], ["2", "Zürich", "b"]]


def opened(content, **keys):
    Path("t.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    return open_table(TableFile(path=Path("t.csv"), **keys))


def columns_of(table):
    return {name: table.text(name).to_pylist() for name in table.names}


def rows_of(table):
    return [list(row) for row in zip(*columns_of(table).values(), strict=True)]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.rstrip(),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n,,\n  \n"),
        "Sales in 2024\n\n" + CLEAN,
        "Sales in 2024,,\n,,\n" + CLEAN,
        "# made on Monday, by hand\r\n\r\n" + CLEAN,
        "size;city;kind\n1.5;Paris, Nord;a\n2;Zürich;b\n",
        "sep=;\nsize;city;kind\n1.5;Paris, Nord;a\n2;Zürich;b\n",
        "size\tcity\tkind\n1.5\tParis, Nord\ta\n2\tZürich\tb\n",
        'size, city, kind\n1.5, "Paris, Nord" , a\n2, Zürich, b\n',
    ],
)
def test_ways_of_saving_give_the_same_cells(text):
    table = opened(text)
    assert table.names == ["size", "city", "kind"]
    assert rows_of(table) == ROWS


def test_semicolons_win_where_commas_split_as_evenly():
    table = opened("Weight, kg;kind\n1,5;a\n2,5;b\n")
    assert columns_of(table) == {"Weight, kg": ["1,5", "2,5"], "kind": ["a", "b"]}


def test_a_single_column_may_have_decimal_commas():
    assert columns_of(opened("level\n1,5\n-2,25\n")) == {"level": ["1,5", "-2,25"]}


def test_a_file_without_a_header_has_numbered_columns():
    table = opened("1 a\n2 b\n", header=False, separator="space")
    assert columns_of(table) == {"1": ["1", "2"], "2": ["a", "b"]}


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_has_to_be_named(encoding):
    with pytest.raises(DataError, match=r"not UTF-8 text.*encoding"):
        opened(CLEAN.encode(encoding))
    assert rows_of(opened(CLEAN.encode(encoding), encoding=encoding)) == ROWS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2\n\n3\n4,5\n", "t.csv:4: this row has 1 cell, and the header on line 1 has 2"),
        ('a,b\n1,"x\ny"\n3,4,5\n6,7\n', "t.csv:4: this row has 3 cells"),
        ('a,b\n1,x\n2,"y\n3,z\n', "t.csv:3: a quote is opened and not closed"),
        ('a,b\n1,"x\n2,y\n3,"z\n', "t.csv:2: a quote is opened and not closed"),
        ("a,b\n\n", "no rows below its header"),
        (" \n", "is empty"),
    ],
)
def test_a_broken_file_is_named_with_its_line(text, message):
    with pytest.raises(DataError, match=message):
        opened(text)


def test_lines_count_titles_empty_rows_and_cells_of_several_lines():
    text = opened('Title\n\na,b\n1,"x\ny"\n,\n\n2,z\n')
    assert [text.locate(row) for row in range(2)] == ["t.csv:4", "t.csv:8"]


@settings(max_examples=100)
@given(
    st.lists(st.lists(st.text('ab1 ,;"\né', max_size=5), min_size=3, max_size=3), max_size=5),
    st.sampled_from(",;\t"),
)
def test_what_the_csv_module_writes_comes_back(rows, separator):
    file = io.StringIO()
    csv.writer(file, delimiter=separator).writerows([["x", "y", "z"], ["1", "2", "3"], *rows])
    expected = [[cell.strip() for cell in row] for row in rows if "".join(row).strip()]
    table = opened(file.getvalue(), keep_lines=(range(1, 200),))  # Some rows read like notes.
    assert rows_of(table) == [["1", "2", "3"], *expected]


@settings(max_examples=300)
@given(st.text('a1,;" \t\r\n#\x1c\xa0', max_size=20))
def test_any_text_gives_rows_that_have_lines_or_a_data_error(content):
    try:
        table = opened(content)
    except DataError as error:
        assert str(error).startswith("t.csv")
    else:
        assert len({table.locate(row) for row in range(table.rows)}) == table.rows


def test_a_title_that_could_be_the_header_is_named_and_can_be_marked():
    with pytest.raises(DataError, match="If line 1 is a title, start it with #"):
        opened("Survey,2024\nsize,city,kind\nS,Oslo,a\nS,Rome,b\n")
    assert rows_of(opened("#Survey,2024\n" + CLEAN)) == ROWS


@pytest.mark.filterwarnings("ignore::trainer.TrainerWarning")
@pytest.mark.parametrize("end", ["", "Source: us\n", "late,oops,1,x\n"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_large_file_is_read_in_blocks_to_the_same_cells(monkeypatch, end, pack):
    random = np.random.default_rng(0)
    rows = [
        f"k{random.integers(3)},{random.normal():.3f},{row:04},{random.choice(['', 'NA', ' 1.50'])}"
        for row in range(300)
    ]
    rows[150], rows[200], rows[250] = ",,,", "k0,#N/A,0200,", "k0, inf,0250,"
    content = pack("\n".join(["\ufeffTitle", "kind,x,code,dose", *rows, end]).encode())
    whole = opened(content)
    monkeypatch.setattr(delimited, "_KEPT_BYTES", 0)
    monkeypatch.setattr(delimited, "_BLOCK_BYTES_PER_COLUMN", 200)
    table = opened(content)
    assert (table.plain_numbers("x") is None) == ("oops" in end)
    for name in table.names:
        np.testing.assert_array_equal(*(Cells(t, [name], None).parse(name) for t in (table, whole)))
    assert columns_of(table) == columns_of(whole)
    assert table.locate(298) == "t.csv:302"


def test_a_large_file_that_changes_is_not_read_again(monkeypatch):
    monkeypatch.setattr(delimited, "_KEPT_BYTES", 0)
    table = opened("x\n1.5\n2.5\n")
    Path("t.csv").write_text("x\n7.5\n")
    with pytest.raises(DataError, match="has changed while it was being read"):
        table.text("x")
