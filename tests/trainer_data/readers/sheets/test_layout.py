import pytest

from trainer import DataError

ROWS = ["a,v,y", "59,0.5,p", "63,7.5,q", "15,1.5,p", "43,8.5,q"]
CLEAN = "\n".join(ROWS) + "\n"
BODY = CLEAN.removeprefix("a,v,y\n")


@pytest.mark.parametrize(
    "text",
    [
        "Report,,\nExported,2024-01-02,\n" + CLEAN,
        "Station,North\nHeight,12\n\n" + CLEAN,
        "a,v,y\n" + BODY.replace("\n", ",\n"),
        "a,v,y\n" + BODY.replace("\n", ",,,\n"),
        "a,v,y,\n" + BODY,
        "".join(f'"{row}"\r\n' for row in ROWS),
        "\ufeff" + "".join(f'"{row.replace(",", ";")}"\n' for row in ROWS),
        "Title\n" + "".join(f'"{row}";;\n' for row in ROWS),
        "".join(f'"{row}"\n' for row in ROWS).replace("p", '""p""'),
        "".join(f"  {row.replace(',', '   ')} \n" for row in ROWS),
        "# made by hand\n" + CLEAN.replace(",", " ").replace("63 ", "63 \t "),
    ],
)
def test_layouts_that_leave_no_doubt_are_read_without_a_word(read, text):
    assert read(text) == (ROWS, "")


def test_a_separator_at_the_end_does_not_hide_semicolons(read):
    assert read("a;b\n1,5;2;\n2,5;3;\n3,5;4;\n")[0] == ["a,b", "1,5,2", "2,5,3", "3,5,4"]


def test_a_spare_separator_in_one_row_is_named(read):
    rows, said = read(CLEAN.replace("7.5,q", "7.5,q,"))
    assert rows == ROWS
    assert "t.csv:3: unlike most rows" in said


@pytest.mark.parametrize(
    "cells",
    [
        ["full name", "Ann Lee", "Bob Ray"],
        ["net sum", "1 234", "2 345"],
        ["level", "5 m", "6 m"],
        ['"Weight, kg"', '"1,5"', '"2,5"'],
        ["level", '"1,5"', '"2,5"', '"3,5"'],
        ["place", '"Paris, TX"', '"Rome, GA"', '"Troy, NY"'],
        ["tags", '"a,b"', '"c,d"', '"e,f"'],
    ],
)
def test_a_single_column_stays_one(read, cells):
    rows, _ = read("\n".join(cells))
    assert rows == [cell.strip('"') for cell in cells]


def test_two_spaces_among_single_ones_hold_an_empty_cell(read):
    assert read("a b c\n1  3\n4 5 6\n", separator="space")[0] == ["a,b,c", "1,,3", "4,5,6"]


@pytest.mark.parametrize("separator", ", \t")
@pytest.mark.parametrize("names", [("1", "2", "5", "7"), ("Fiat 128", "Volvo", "Audi", "Saab")])
def test_row_names_as_r_writes_them_are_left_out(read, names, separator):
    rows = [f'"{name}",{row}' for name, row in zip(names, ROWS[1:], strict=True)]
    text = "\n".join(['"a","v","y"', *rows]).replace(",", separator)
    rows, said = read(text)
    assert rows == ROWS
    assert "row_names = true" in said
    assert read(text, row_names=True) == (ROWS, "")


def test_decimal_commas_without_quotes_are_not_taken_for_row_names(read):
    with pytest.raises(DataError, match=r"t.csv:2: this row has 3 cells.*row_names"):
        read("x,y\n7,5,a\n3,25,b\n9,5,a\n")


@pytest.mark.parametrize(
    "notes",
    [
        "Source: our survey\n",
        "\nSource: our survey,,\nAll rights reserved,,\n",
        "Source: our survey, 2024\n",
        "(4 rows)\n",
        "Made by Ann, Bob, Cy, and Di\n",
    ],
)
def test_notes_below_the_table_are_named_and_left_out(read, notes):
    rows, said = read(CLEAN + notes)
    assert rows == ROWS
    assert f"t.csv:{7 if notes[0].isspace() else 6}:" in said
    assert read(CLEAN + notes, skip_lines="6-") == (ROWS, "")


@pytest.mark.parametrize("last", ["28,,", ",,q", "NA,,"])
def test_a_last_row_with_missing_cells_is_a_sample(read, last):
    assert read(CLEAN + last) == ([*ROWS, last], "")


@pytest.mark.parametrize("end", ["28,10.5\n", "28\n", "Source: ours\n28,10.5,q\n"])
def test_a_row_that_is_cut_short_or_amid_samples_is_refused(read, end):
    with pytest.raises(DataError, match=r"t.csv:6: this row has .*skip_lines = 6"):
        read(CLEAN + end)


def test_skipped_lines_may_hold_anything(read):
    text = 'The 5" model,"2024,draft\n' + CLEAN.replace("15,", '"oops\n15,')
    assert read(text, skip_lines="1, 5") == (ROWS, "")


def test_a_remark_is_a_sample_where_the_other_rows_are_as_empty(read):
    rows = ["subject,y", "Hello,", "Lunch,", "Re: lunch,"]
    assert read("\n".join(rows)) == (rows, "")
