"""What `init` decides about a table's columns, and what it points out."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets

import trainer
from trainer_data.commands.survey.markers import find_markers

FAULTS = Path(__file__).parents[2] / "faults"
ROWS = 400
RANDOM = np.random.default_rng(0)
AMOUNT, NOISE = RANDOM.normal(size=(2, ROWS))
CLASSES = RANDOM.integers(3, size=ROWS)
AGES = RANDOM.integers(18, 86, size=ROWS)


@pytest.fixture
def init(run):
    """Runs `init` on these columns and one of noise, and gives what it printed."""

    def init(y=AMOUNT, *options, config="t.ini", **columns):
        pd.DataFrame({"noise": NOISE, **columns, "y": y}).to_csv("t.csv", index=False)
        return run("init", "t.csv", "--label", "y", "--output", config, *options)

    return init


def train_set(config="t.ini"):
    return trainer.load(config).blueprint.settings.data_sets["train_set"]


def cycle(*values):
    return np.resize(values, ROWS)


@pytest.mark.parametrize(
    ("name", "cells", "key"),
    [
        ("CustomerID", RANDOM.permutation(ROWS) * 7, "id"),
        ("order", [f"A-{n}" for n in range(ROWS)], "id"),
        ("remark", [f"note number {n}" for n in range(ROWS)], "ignore"),
        ("userId", np.arange(ROWS) % 250, "categorical"),
        ("Postal Code", cycle(10115, 80331), "categorical"),
        ("branch", cycle("00123", "45000"), "categorical"),
        ("branch", cycle(*(f"{n:02}" for n in range(1, 13))), "categorical"),
        ("hours", cycle("07", "7", "12", "30"), None),
        ("visits", cycle("<5", *map(str, range(5, 60))), "categorical"),
        ("day", cycle(20240304, 20231231), "dates"),
        ("product", [f"p{n % 300}" for n in range(ROWS)], None),
        ("lines_of_code", AGES, None),
        ("paid", AGES, None),
        ("income", cycle(20240304, 20239999), None),
        ("joined", pd.date_range("2020-01-01", periods=ROWS), None),
    ],
)
def test_a_column_is_listed_only_if_its_cells_would_mislead(init, name, cells, key):
    init(**{name: cells})
    keys = train_set().model_dump(include={"id", "ignore", "categorical", "dates"})
    assert [listing for listing, names in keys.items() if names] == ([key] if key else [])


@pytest.mark.parametrize(
    ("file", "found"), [("mostly_numeric_codes", '"kids" (4)'), ("postal_codes", '"zip" (4)')]
)
def test_codes_are_categories(run, file, found):
    assert found in run("init", FAULTS / f"{file}.csv", "--label", "y", "--output", "t.ini")


@pytest.mark.parametrize("config", ["t.ini", "t.toml"])
@pytest.mark.parametrize("name", ["a; b # c", 'x, "y"', "[z]", "${x}", "end\\", "model", "数"])
def test_mixed_labels_of_any_name_get_a_head_each(init, run, config, name):
    columns = {name: cycle("a,b", "A,b", "c;#"), f"{name} id {name}": np.arange(ROWS)}
    assert "regression and 2 classes" in init(AMOUNT, "--label", name, config=config, **columns)
    model = trainer.load(config, strict=True)
    (_, labels), *_ = model.data.for_training()[0].batches(ROWS)
    assert [len(label.unique()) for label in labels] == [len(labels[0]), 2]
    assert train_set(config).id


def test_a_folder_of_parquet_parts_is_a_table(run):
    Path("parts").mkdir()
    for part in range(2):
        pd.DataFrame({"x": NOISE, "y": AMOUNT}).to_parquet(f"parts/{part}.parquet")
    assert "800 samples" in run("init", "parts", "--label", "y", "--output", "t.ini")


def test_a_marker_is_pointed_out_and_its_key_settles_it(run):
    command = "init", FAULTS / "sentinel.csv", "--label", "gas", "--output", "t.ini", "--force"
    assert "missing_values = -200" in run(*command)
    printed = run(*command, "--set", "train_set.missing_values=-200")
    assert "173 samples" in printed
    assert "lies apart" not in printed


@pytest.mark.parametrize(
    ("values", "added", "markers"),
    [
        (AGES, [99, 99], [99]),
        (AGES, [-1, -1, -1, 998, 999], [-1, 998, 999]),
        (AMOUNT, [-999], [-999]),
        (AMOUNT, [365243] * 3, [365243]),
        (CLASSES, [-9, -9], [-9]),
        (np.arange(97), [97, 98, 99, 99], []),
        (AGES - 18, [-1], []),
        (AGES, [0] * 50, []),
        (np.exp(2 * AMOUNT), [], []),
        (cycle(9, 19, 49, 99), [], []),
    ],
)
def test_markers_are_told_from_amounts(values, added, markers):
    assert sorted(find_markers(np.array([*values, *added], float))) == markers


@pytest.mark.parametrize(
    ("label", "column"),
    [
        (AMOUNT, AMOUNT + NOISE / 100),
        (AMOUNT, -np.exp(3 * AMOUNT)),
        (AMOUNT, np.where(NOISE > 0, AMOUNT, np.nan)),
        (AMOUNT, np.where(AMOUNT > 0.5, "dear", "cheap")),
        (AMOUNT[AGES], [f"shop {age}" for age in AGES]),
        (CLASSES, CLASSES + NOISE / 20),
        (AGES % 3, [f"shop {age}" for age in AGES]),
        (CLASSES, np.where(CLASSES == 2, AMOUNT, np.nan)),
        (CLASSES, np.where(NOISE > -1, CLASSES + AMOUNT / 20, np.nan)),
        (CLASSES, np.where(NOISE > 0, np.array(["p", "q", "r"])[CLASSES], "NA")),
        (AMOUNT, np.where(NOISE > 0, AMOUNT + AGES / 2000, np.nan)),
        (AMOUNT, np.where(NOISE > 0, np.where(AMOUNT > 0.5, "dear", "cheap"), "")),
        (CLASSES, np.where((CLASSES == 2) & (NOISE > 0), AMOUNT, np.nan)),
        (CLASSES, np.where((CLASSES == 2) & (NOISE > 0), np.nan, AMOUNT)),
        (AGES % 4, np.where(AGES % 2, AMOUNT, np.nan)),
        (AMOUNT, np.where((AMOUNT > 0) | (np.arange(ROWS) == AMOUNT.argmin()), AGES, np.nan)),
        (AMOUNT.clip(0), np.where((AMOUNT > 0) & (NOISE > -1), AGES, np.nan)),
    ],
)
def test_a_column_that_gives_the_label_away_is_named_and_kept(init, label, column):
    printed = init(label, later=column)
    assert printed.count("away") == printed.count('"later" gives the label "y" away') == 1
    assert not train_set().ignore


@pytest.mark.parametrize("label", [AMOUNT, CLASSES, np.arange(ROWS) < 3, np.sort(CLASSES)])
def test_many_values_or_a_good_feature_are_no_leak(init, label):
    many = [f"v{n}" for n in RANDOM.integers(600, size=ROWS)]
    assert "warning" not in init(label, many=many, good=label + NOISE / 2)


@pytest.mark.parametrize("label", [AMOUNT, AMOUNT.clip(0), CLASSES, AGES > 82])
@pytest.mark.parametrize("filled", [AGES % 2 == 0, AGES == 20, AGES != 20])
def test_gaps_that_say_little_are_no_leak(init, label, filled):
    assert "away" not in init(label, gappy=np.where(filled, NOISE, np.nan))


def test_a_label_of_many_padded_codes_is_classes(init):
    assert "30 classes" in init(cycle(*(f"{n:02}" for n in range(30))))


@pytest.mark.parametrize(
    ("odd", "usual", "key"),
    [
        (["unknown", "?", "Not_Stated"], ["yes", "no"], "missing_values"),
        (["99"], ["yes", "no"], "missing_values"),
        (["-1"], ["0", "1"], "missing_values"),
        (["-9", "99"], ["0", "1"], "missing_values"),
        (["8", "9"], ["1", "2"], "missing_values"),
        (["99"], ["10", "20", "30"], "missing_values"),
        (["Y", "N", "Yes"], ["yes", "no"], "rename_classes"),
        (["Y"], ["yes", "no", "maybe"], "rename_classes"),
        (["1", "FALSE"], ["yes", "no"], "rename_classes"),
        (["M"], ["male", "female"], "rename_classes"),
        (["Lodz, PL", "cafe"], ["Łódź, PL", "café"], "rename_classes"),
    ],
)
def test_doubtful_classes_are_named_and_the_advice_settles_them(init, odd, usual, key):
    label = cycle(*usual * 8, *odd)
    printed = init(label)
    assert printed.count("warning") == 1
    advice = re.search(f"set {key} = (.*), in the config", printed)[1]
    printed = init(label, "--force", "--set", f"train_set.{key}={advice}")
    assert f"{len(usual)} classes" in printed
    assert "counts as a class" not in printed


@pytest.mark.parametrize(
    "classes",
    ["-1 0 1", "-2 -1 0 1 2", "4 6 8", "0 1 2 3 4 5 6 7 9", "known unknown", "none some all",
     "+ - 0", "A AA B Baa", "A B AB O", "T F N", "C R Ruby", "a á e é", "かき がき",
     "1 2 3 4 7", "-6 -2 0 1 2"],
)  # fmt: skip
def test_classes_that_are_meant_get_no_warning(init, classes):
    assert "warning" not in init(cycle(*classes.split()))


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "diabetes"])
def test_clean_tables_get_no_warning(run, name):
    getattr(datasets, f"load_{name}")(as_frame=True).frame.to_csv("t.csv", index=False)
    assert "warning" not in run("init", "t.csv", "--label", "target", "--output", "t.ini")


@pytest.mark.parametrize(
    ("name", "cells", "key"),
    [
        ("sold", pd.date_range("2020-01-01", periods=ROWS)[::-1], "time"),
        ("year", np.sort(AGES) + 1900, "time"),
        ("patient_id", AGES, "group"),
        ("farm", [f"farm {n // 20}" for n in range(ROWS)], "group"),
        ("born", pd.to_datetime(AGES, unit="D"), None),
        ("colour", [f"colour {age}" for age in AGES], None),
    ],
)
def test_groups_and_time_are_pointed_to_and_not_set(init, name, cells, key):
    printed = init(**{name: cells})
    assert [k for k in ("time", "group") if f"{k} = {name}" in printed] == ([key] if key else [])
    assert (train_set().time, train_set().group) == ((), None)
