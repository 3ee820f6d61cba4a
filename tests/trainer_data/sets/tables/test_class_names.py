"""Spellings of a class, and labels that are likely none."""

from pathlib import Path

import pytest

import trainer
from trainer import ConfigError, DataError, TrainerWarning

FAULTS = Path(__file__).parents[2] / "faults"


def write(*labels):
    Path("t.csv").write_text("x,y\n" + "".join(f"{n / 2},{y}\n" for n, y in enumerate(labels)))
    return {"type": "csv", "path": "t.csv", "label": "y"}


def classes_of(model):
    model.data.for_training()
    return list(model.data.preprocessing().classes)


def test_init_merges_letter_case_and_a_written_config_does_not(run, linear):
    run("init", FAULTS / "label_case.csv", "--label", "y", "--output", "t.ini")
    assert trainer.load("t.ini").classes == ["no", "yes"]
    with pytest.warns(TrainerWarning, match="t.csv:4.*rename_classes = Yes -> yes"):
        assert classes_of(linear(1, 3, **write("yes", "no", "Yes"))) == ["Yes", "no", "yes"]


def test_init_keeps_short_names_apart(run):
    write(*["AA", "Aa", "aa"] * 4)
    assert "3 classes" in run("init", "t.csv", "--label", "y", "--output", "t.ini")


def test_init_merges_spellings_alike_in_several_labels(run):
    Path("t.csv").write_text("x,a,b\n" + "1.5,yes,Yes\n2,yes,Yes\n3,Yes,yes\n4,no,No\n" * 3)
    assert "2 classes and 2 classes" in run("init", "t.csv", "--label", "a,b", "--output", "t.ini")


def test_a_dash_is_named_and_missing_values_settles_it(run):
    command = "init", FAULTS / "dash_label.csv", "--label", "y", "--output", "t.ini", "--force"
    assert 'dash_label.csv:2: "-"' in run(*command)
    assert "missing_values = -" in run(*command)
    assert "2 classes" in run(*command, "--set", "train_set.missing_values=-")


@pytest.mark.filterwarnings("error::trainer.TrainerWarning")
@pytest.mark.parametrize("labels", [["+", "-"], ["none", "some"], ["type 1"] * 5 + ["type 11"]])
def test_classes_that_are_meant_get_no_warning(linear, labels):
    assert len(classes_of(linear(1, 2, **write(*labels)))) == 2


def test_a_mistyped_class_is_named(linear):
    keys = write(*["cat", "dog"] * 5, "dgo")
    with (
        pytest.warns(TrainerWarning, match="t.csv:12.*rename_classes = dgo -> dog"),
        pytest.raises(DataError, match=r'has 3 classes.*t.csv:12: "dgo"'),
    ):
        linear(1, 2, **keys).fit()
    assert classes_of(linear(1, 2, **keys, rename_classes="dgo -> dog")) == ["cat", "dog"]


def test_a_test_file_may_spell_the_classes_otherwise(run):
    run("init", FAULTS / "class_spelling.csv", "--label", "band", "--output", "t.ini")
    test_file, pairs = FAULTS / "class_spelling_test.csv", "high. -> high, low. -> low"
    run("train", "t.ini", "--out", "run", "--set", "model.epochs=20")
    assert "rename_classes = high. -> high" in run("eval", "run", test_file, status=2)
    run("eval", "run", test_file, "--set", f"train_set.rename_classes={pairs}")
    section = {"test_set.type": "csv", "test_set.path": str(test_file)}
    model = trainer.load("run", overrides={**section, "test_set.rename_classes": pairs})
    assert model.evaluate()["accuracy"] > 0.9


def test_names_may_be_swapped_or_look_like_arrows(linear, rows_of):
    model = linear(1, 2, **write("a", "b", ">5."), rename_classes="a -> >5, b -> a, >5. -> >5")
    assert classes_of(model) == [">5", "a"]
    assert rows_of(model.data.for_training()[0])[1].ravel().tolist() == [0, 1, 0]


@pytest.mark.parametrize(
    ("pairs", "message"),
    [("a", "OLD -> NEW"), ("a -> b, a -> c", "two new names"), ("1 -> 2", "a label of classes")],
)
def test_a_renaming_that_cannot_hold_is_refused(linear, pairs, message):
    with pytest.raises(ConfigError, match=message):
        linear(1, 1, "mse", **write(1, 2.5), rename_classes=pairs).fit()
