import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import log_loss

import trainer
from trainer.api import Callback


@pytest.fixture
def out_of_fold(config, run, rows):
    def predict(keys=""):
        result = run("cross-validate", config(keys=keys), "--folds=3", "--json", "--output=o.csv")
        return json.loads(result.out), pd.read_csv("o.csv").merge(rows, on="name")

    return predict


def test_each_row_is_predicted_once_and_the_figures_are_of_those_predictions(out_of_fold, rows):
    figures, found = out_of_fold()
    assert found.name.tolist() == rows.name.tolist()
    assert pd.crosstab(found.fold, found.kind).to_numpy().tolist() == [[15, 5]] * 3
    losses = [log_loss(part.kind, part.probability_b) for _, part in found.groupby("fold")]
    assert_allclose([fold["loss"] for fold in figures["folds"]], losses, rtol=1e-4)
    assert figures["mean"]["loss"] == pytest.approx(np.mean(losses), 1e-4)
    assert figures["std"]["loss"] == pytest.approx(np.std(losses, ddof=1), 1e-2)


def test_a_fold_is_predicted_as_by_a_run_that_never_had_its_rows(out_of_fold, rows):
    _, found = out_of_fold()
    is_held = found.fold == found.fold[0]
    rows[~is_held].to_csv("rows.csv", index=False)
    (model := trainer.load("m.ini")).fit(quiet=True)
    assert_allclose(model.predict(rows[is_held])[:, 1], found.probability_b[is_held], atol=1e-5)


def test_a_group_stays_in_one_fold(out_of_fold):
    _, found = out_of_fold("group = shop")
    assert len(found) == 60
    assert set(found.groupby("shop").fold.nunique()) == {1}


def test_folds_roll_forward_in_time(out_of_fold, rows):
    _, found = out_of_fold("time = day")
    assert found.fold.tolist() == [1] * 10 + [2] * 10 + [3] * 10
    rows.assign(size=np.where(rows.day >= 40, 99, rows["size"])).to_csv("rows.csv", index=False)
    assert found[:10].equals(out_of_fold("time = day")[1][:10])


def test_a_forecasters_fold_knows_nothing_of_what_follows_it(run):
    days = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=120), "y": np.arange(120) % 7})
    days.to_csv("d.csv", index=False)
    run("init", "d.csv", "--label", "y", "--forecast", 3, "--output", "f.ini")

    def first_fold():
        run("cross-validate", "f.ini", "--folds=2", "--set=model.epochs=1", "--output=o.csv")
        return pd.read_csv("o.csv").query("fold == 1")

    before = first_fold()
    assert (before.day.min(), before.day.max()) == ("2024-03-01", "2024-03-30")
    days.assign(y=days.y + 50 * (days.index >= 90)).to_csv("d.csv", index=False)
    assert first_fold().equals(before)


def test_fit_takes_a_fold_and_callbacks(config):
    seen = []

    class Note(Callback):
        def on_epoch_end(self, run):
            seen.append(len(run.history))

    (model := trainer.load(config())).fit(fold=(0, 4), callbacks=[Note()], out="run", quiet=True)
    assert seen == [1, 2, 3, 4]
    assert model.evaluate(model.data.held_out[0])["samples"] == 15
    with pytest.raises(trainer.ConfigError, match="has seen none"):
        model.fit(fold=(1, 4))


def test_the_data_is_not_replaced(config, run):
    before = Path(config()).with_name("rows.csv").read_text()
    assert "config's data" in run("cross-validate", "m.ini", "--output=rows.csv", status=2).err
    assert Path("rows.csv").read_text() == before


@pytest.mark.parametrize("keys", [{"fold": 0}, {"fold": (2, 2)}, {"callbacks": [Callback]}])
def test_fit_refuses_what_is_no_fold_and_no_callback(config, keys):
    with pytest.raises(trainer.ConfigError, match=next(iter(keys))):
        trainer.load(config()).fit(**keys)


def test_weights_that_have_seen_the_rows_are_named(config, run):
    run("train", config(), "--out", "seen")
    words = "cross-validate", "m.ini", "--folds=2", "--weights=seen"
    assert "--partial" in run(*words, status=2).err
    assert "seen was trained on these rows" in run(*words, "--partial").err
