"""Gzip, JSON Lines and folders of Parquet parts."""

import gzip
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet
import pytest

from trainer import DataError
from trainer_data.readers.table_file import TableFile
from trainer_data.readers.tables import open_table
from trainer_data.sets.kinds import Csv, Dir

LINES = '{"x": 1.5, "kind": "a"}\n\n{"kind": "b", "x": 2}\n{"kind": "c"}\n'


def columns_of(path):
    table = open_table(TableFile(Path(path)))
    return {name: table.text(name).to_pylist() for name in table.names}


def save_part(path, **columns):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    pyarrow.parquet.write_table(pa.table(columns), path)


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.csv", "x,kind\n1.5,a\n2,b\n,c\n"),
        ("t.TSV", "x\tkind\n1.5\ta\n2\tb\n\tc\n"),
        ("t.jsonl", LINES),
        ("t.ndjson", "\ufeff" + LINES.replace("\n", "\r\n")),
        ("t.jsonl", LINES.replace("2", '"2"')),
    ],
)
def test_every_format_gives_the_same_cells(name, text, packed):
    path = Path(f"{name}.gz" if packed else name)
    path.write_bytes(gzip.compress(text.encode()) if packed else text.encode())
    assert Csv.reads(path)
    assert columns_of(path) == {"x": ["1.5", "2", ""], "kind": ["a", "b", "c"]}


def test_a_gzip_file_that_is_cut_short_is_refused():
    Path("t.csv.gz").write_bytes(gzip.compress(b"a,b\n1,2\n" * 50)[:-9])
    with pytest.raises(DataError, match="not a whole gzip file"):
        columns_of("t.csv.gz")


def test_json_lines_are_flattened_and_know_their_lines():
    Path("t.jsonl").write_text('\n{"user": {"age": 30}}\n\n{"user": {"age": 41}}\n')
    assert columns_of("t.jsonl") == {"user.age": ["30", "41"]}
    assert open_table(TableFile(Path("t.jsonl"))).locate(1) == "t.jsonl:4"


@pytest.mark.parametrize("line", ['{"x": 1', "[1, 2]", "x,y"])
def test_a_line_that_is_no_object_is_named(line):
    Path("t.jsonl").write_text(f"{LINES}{line}\n")
    with pytest.raises(DataError, match=r"t\.jsonl:5: this line is not one JSON object"):
        columns_of("t.jsonl")


def test_parts_come_in_order_with_their_partitions_and_all_their_columns():
    save_part("t/shop=north/part-10.parquet", x=[2.5], late=["new"])
    save_part("t/shop=north/part-2.parquet", x=[1])
    save_part("t/shop=south%20end/part-0.snappy.parquet", x=[3])
    save_part("t/_temporary/part-0.parquet", x=[99])
    Path("t/_SUCCESS").touch()
    Path("t/shop=north/.part-2.parquet.crc").touch()
    shops = ["north", "north", "south end"]
    assert columns_of("t") == {"x": ["1", "2.5", "3"], "shop": shops, "late": ["", "new", ""]}


def test_a_folder_is_a_table_or_images():
    save_part("t/part-0.parquet", x=[1])
    assert (Csv.reads(Path("t")), Dir.reads(Path("t"))) == (True, False)
    Path("t/cats").mkdir()
    Path("t/cats/one.png").touch()
    assert (Csv.reads(Path("t")), Dir.reads(Path("t"))) == (False, True)


def test_parts_that_are_not_one_table_are_refused():
    save_part("t/a.parquet", x=[1])
    save_part("t/b.parquet", x=["one"])
    with pytest.raises(DataError, match="do not make one table"):
        columns_of("t")
    Path("t/_delta_log").mkdir()
    with pytest.raises(DataError, match="Delta table"):
        columns_of("t")


def test_json_times_stay_as_they_are_written():
    time = "2024-01-01T14:00:00+02:00"
    Path("t.jsonl").write_text(f'{{"x": 1, "at": "{time}", "job": {{"end": "{time}"}}}}\n')
    assert list(columns_of("t.jsonl").items()) == [
        ("x", ["1"]),
        ("at", [time]),
        ("job.end", [time]),
    ]


@pytest.mark.parametrize("number", [2**63 + 1, 10**25 + 1, -(2**63) - 1])
def test_json_integers_keep_every_digit(number):
    Path("t.jsonl").write_text(f'{{"user": {{"id": {number}}}}}\n{{"user": {{"id": 7}}}}\n')
    assert columns_of("t.jsonl") == {"user.id": [str(number), "7"]}
