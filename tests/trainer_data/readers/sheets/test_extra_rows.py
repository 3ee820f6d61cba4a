import numpy as np
import pytest

HEADER = "shop,width,area"
ROWS = ["Ash,5.5,40", "Elm,2.25,18", "Oak,3.5,15", "Fir,7.75,32", "Yew,1,20"]


def text(*rows):
    return "\n".join(rows) + "\n"


@pytest.mark.parametrize(
    ("rows", "line"),
    [
        ([*ROWS, "Total,20,125"], 7),
        ([*ROWS, "Grand Total,,125"], 7),
        ([*ROWS, "Summe,4,125"], 7),
        ([*ROWS, "Total,20,125", "Average,4,25"], 7),
        ([*ROWS, "Total,20,125", "Source: our books,,"], 7),
        (["Total,20,125", *ROWS], 2),
        ([*ROWS[:2], "North total,7.75,58", *ROWS[2:], "South total,12.25,67", "Total,20,125"], 4),
        ([*ROWS[:4], "Subtotal,19,105", ROWS[4], "Subtotal,1,20"], 6),
        ([*ROWS, ",20,125"], 7),
        ([*ROWS, ",,125"], 7),
        ([",20,125", *ROWS], 2),
        ([*ROWS[:2], ",7.75,58", *ROWS[2:], ",12.25,67"], 4),
        ([*ROWS[:2], ",7.75,58", *ROWS[2:], ",12.25,67", ",20,125"], 4),
        ([*ROWS[:2], ",7.75,58", *ROWS[2:], ",12.25,67", "Total,20,125"], 4),
        (["North total,7.75,58", *ROWS[:2], "South total,12.25,67", *ROWS[2:]], 2),
        (["Total,20,125", ",7.75,58", *ROWS[:2], ",12.25,67", *ROWS[2:]], 2),
        (["North total,7.75,58", *ROWS[:2], "South total,12.25,67", *ROWS[2:], "Sum,20,125"], 2),
        ([*ROWS, "Total,20,125", "Mean,4,25", "Count,5,5", "Min,1,15", "Max,7.75,40"], 7),
        ([*ROWS, "Count,5,5", "Std dev,2.67,10.6", "Total,20,125"], 7),
        ([*ROWS, "Total,20,125", "Keskiarvo,4,25", "n,5,5"], 7),
        ([*ROWS, ",20,125", ",4,25", ",5,5"], 7),
        ([*ROWS, "Min,1,15", "Max,7.75,40"], 7),
        ([*ROWS, "Source: survey,,", "Confidential,,"], 7),
        ([*ROWS, "Source:survey,,"], 7),
        ([*ROWS, "Source:,survey,"], 7),
        ([*ROWS, ",,Source: survey"], 7),
        ([*ROWS, "出典\N{FULLWIDTH COLON}調査,,"], 7),
        ([*ROWS, "※速報値,,"], 7),
        ([*ROWS, "All figures are provisional,,"], 7),
        ([",m,m2", *ROWS], 2),
        (["name,[m],[1/s]", *ROWS], 2),
        ([",m,", *ROWS], 2),
        (["Ticker,ZZZ,ZZZ", "Date,,", *ROWS], 2),
        ([*ROWS[:2], HEADER, *ROWS[2:]], 4),
        ([*ROWS[:2], "\ufeff" + HEADER, *ROWS[2:]], 4),
    ],
)
def test_a_row_that_is_no_sample_is_named_and_left_out(read, rows, line):
    found, said = read(text(HEADER, *rows))
    assert found == [HEADER, *ROWS]
    assert f"t.csv:{line}: line {line} is" in said
    assert read(text(HEADER, *rows), keep_lines="1-") == ([HEADER, *rows], "")


@pytest.mark.parametrize(
    "rows",
    [
        [*ROWS[:2], "Total,4.5,30", *ROWS[2:]],
        ["Total,1,2", "Ash,1,1", "Elm,1,2", "Total,2,3", "Total,5,1", "Oak,2,2", "Total,1,7"],
        [*ROWS, "Total Wine,4.5,30"],
        ["Ivy,,", *ROWS, "Box,,"],
        [*ROWS, "Box Elder,,"],
        [*ROWS, "Max,7.75,40"],
        [*ROWS, "Count Basie,4.5,30"],
        [",4.5,30", *ROWS, ",6,35"],
        ["Ash,1,", "Elm,2,", ",3,"],
        ["Ash,1,", "Elm,-1,", "Oak,1,", "Fir,-1,", "Yew,1,", ",1,"],
        ["chr1:5,1,2", "chr1:9,3,4", "chr2:7,5,7", "chr3:2,,"],
        ["Ivy,n/a,#DIV/0!", *ROWS],
        ["Ivy,wide,12", *ROWS],
        ["Ivy,<0.5,>99", *ROWS],
        ["Ivy,lost,lost", *ROWS, "Box,lost,lost"],
        [f"s{power},{2**power},{2**power}" for power in range(14)],
    ],
)
def test_a_sample_that_looks_like_something_else_stays(read, rows):
    assert read(text(HEADER, *rows)) == ([HEADER, *rows], "")


def test_a_last_row_called_total_that_is_none_stays_and_is_named(read):
    rows = [HEADER, *ROWS, "Total,4.5,30"]
    found, said = read(text(*rows))
    assert found == rows
    assert "line 7 is named like a total" in said
    assert read(text(*rows), keep_lines="7") == (rows, "")


@pytest.mark.parametrize("seed", range(20))
def test_of_random_tables_only_the_total_goes_whatever_it_is_called(read, seed):
    random = np.random.default_rng(seed)
    shape = random.integers(30, 80), random.integers(1, 4)
    values = random.lognormal(3, random.uniform(0.1, 1), shape).round(random.integers(3))
    mark, name = random.choice([".", ","]), random.choice(["", "Yhteensä", "TOTAL"])

    def row(name, figures):
        return ";".join([name, *(f"{figure:.2f}".replace(".", mark) for figure in figures)])

    lines = [";".join(["item", *"abc"[: shape[1]]]), *(row("x", figures) for figures in values)]
    expected = [line.replace(";", ",") for line in lines]
    assert read(text(*lines)) == (expected, "")
    assert read(text(*lines, row(name, values.sum(axis=0))))[0] == expected


def test_a_shop_called_total_is_part_of_the_total(read):
    rows = [HEADER, *ROWS, "Total,4.5,30"]
    assert read(text(*rows, "Total,24.5,155"))[0] == rows


def test_a_row_below_the_total_that_is_no_statistic_stays_and_is_named(read):
    found, said = read(text(HEADER, *ROWS, "Total,20,125", "Target,30,140"))
    assert found == [HEADER, *ROWS, "Target,30,140"]
    assert "line 8 stands below the total" in said


def test_subtotals_without_names_are_found_in_a_large_table(read):
    groups = np.random.default_rng(0).integers(1, 99, (120, 100))
    samples = [[f"x,{figure}" for figure in group] for group in groups]
    lines = [line for n, own in enumerate(samples) for line in [*own, f",{groups[n].sum()}"]]
    found, _ = read(text("item,a", *lines, f",{groups.sum()}"))
    assert found[1:] == [line for own in samples for line in own]


@pytest.mark.parametrize("seed", range(20))
def test_small_numbers_beside_missing_names_are_no_subtotals(read, seed):
    random = np.random.default_rng(seed)
    names = random.choice(["a", "b", ""], random.integers(15, 40))
    rows = ["kind,y", *(f"{name},{random.integers(-1, 3)}" for name in names)]
    assert read(text(*rows)) == (rows, "")
