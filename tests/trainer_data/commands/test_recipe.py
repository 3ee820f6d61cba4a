"""The config that `init` writes for a table: how it is sized, and what it learns."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor

import trainer
from trainer_data.commands import recipe
from trainer_data.commands.survey.results import Column, Survey, Target

FAULTS = Path(__file__).parents[1] / "faults"


def written(samples, columns):
    survey = Survey({}, samples, [Target(["y"])], columns=columns)
    return {part.name: part.values for part in (*recipe.settings(survey), *recipe.layers(survey))}


def numbers(count):
    return [Column(f"x{place}", "number", 100) for place in range(count)]


def trained(run, path, label, *options):
    run("init", path, "--label", label, "--output", "t.ini", *options)
    model = trainer.load("t.ini")
    model.fit(quiet=True)
    return model


@pytest.mark.parametrize("samples", [3, 50, 5000, 100_000, 20_000_000])
def test_any_number_of_rows_gets_enough_updates_and_validation(samples):
    config = written(samples, numbers(10))
    batches = -(-samples // config["model"]["batch_size"])
    assert batches * config["model"]["epochs"] >= 150
    assert 0 < config["train_set"]["validation_split"] * samples <= 50_000


def test_there_are_fewer_members_where_each_is_slow():
    tables = numbers(10), numbers(200), [Column("item", "category", 100_000)], numbers(2000)
    assert [written(5000, table)["hidden"].get("ensemble") for table in tables] == [6, 3, 2, None]


def test_it_beats_boosting_on_a_smooth_label(run):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(900, 4)), columns=list("abcd"))
    table["kind"] = pd.Categorical(random.choice(list("xyz"), len(table)))
    label = np.sin(2 * table.a) + table.b * table.kind.cat.codes + random.normal(0, 0.1, len(table))
    table.assign(y=label)[:600].to_csv("t.csv", index=False)
    ours = trained(run, "t.csv", "y").predict(table[600:]).ravel()
    boosting = HistGradientBoostingRegressor().fit(table[:600], label[:600]).predict(table[600:])
    assert np.std(ours - label[600:]) < 0.9 * np.std(boosting - label[600:])


@pytest.mark.filterwarnings("ignore:.*a value is missing")
def test_without_its_markers_gas_is_half_of_sensor(run):
    model = trained(run, FAULTS / "sentinel.csv", "gas", "--set", "train_set.missing_values=-200")
    assert model.evaluate()["mae"] < 0.3
    np.testing.assert_allclose(model.predict({"sensor": [2, 5, 8]}).ravel(), [1, 2.5, 4], atol=0.3)


def test_a_class_is_found_under_another_spelling(run):
    rename = "train_set.rename_classes=high. -> high, low. -> low"
    model = trained(run, FAULTS / "class_spelling.csv", "band", "--set", rename)
    assert model.evaluate(FAULTS / "class_spelling_test.csv")["accuracy"] > 0.95
