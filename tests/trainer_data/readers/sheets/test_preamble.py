import pytest

ROWS = ["a,v,y", "59,0.5,p", "63,7.5,q", "15,1.5,p", "43,8.5,q"]
COMMENTS = ["# Station 12", "#", "# one, two, three", "#Height,12", "# x; y"]


@pytest.mark.parametrize("count", [3, 30, 153, 3000])
@pytest.mark.parametrize("separator", ",;\t ")
def test_comments_may_be_many_and_hold_separators(read, count, separator):
    comments = (COMMENTS * count)[:count]
    lines = [*comments, *(row.replace(",", separator) for row in ROWS)]
    assert read("\n".join(lines)) == (ROWS, "")


@pytest.mark.parametrize("line", ["Some words", "key,value", "Some words,,"])
def test_a_long_description_is_named_and_left_out(read, line):
    text = "\n".join([*[line] * 300, *ROWS])
    rows, said = read(text)
    assert rows == ROWS
    assert "skip_lines = 1-300" in said
    assert read(text, skip_lines="1-300") == (ROWS, "")


@pytest.mark.parametrize("end", [[], ["red,7"], ["Source: ours"]])
def test_names_and_cells_may_start_like_comments(read, end):
    rows = ["#colour,v", *(f"#{number:06x},{number % 7}" for number in range(80))]
    found, _ = read("\n".join(["# Made by hand", *rows, *end]))
    assert found == rows + [row for row in end if "," in row]
