import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import optuna
import pytest

from trainer_data.sets.kinds import Csv

SEARCH = """[search]
optimizer.learning_rate = log 1e-3 .. 1
params.width = 4 .. 16 step 4
hidden.activation = relu | tanh
"""


def trials_in(out):
    return optuna.load_study(study_name=None, storage=f"sqlite:///{out}/study.db").trials


def outcomes(out):
    counted = (trial for trial in trials_in(out) if trial.value is not None)
    return [(trial.user_attrs["values"], trial.value, trial.state) for trial in counted]


def test_the_best_config_gives_the_best_score_and_the_test_set_is_not_read(
    config, run, monkeypatch
):
    paths, read = [], Csv.read
    monkeypatch.setattr(Csv, "read", lambda self, r: paths.append(self.path.name) or read(self, r))
    Path("test.csv").write_text("not a table")
    config(SEARCH + "[test_set]\ntype = csv\npath = test.csv")
    assert "pruned" in run("tune", "m.ini", "--out=t", "--trials=10").out
    assert paths == ["rows.csv"] * 2  # For all the trials, and for the best run.
    best = min(value for _, value, state in outcomes("t") if state.name == "COMPLETE")
    Path("test.csv").write_bytes(Path("rows.csv").read_bytes())
    run("train", "t/best.toml", "--out", "again")
    for folder in ("t/best", "again"):
        last = json.loads(Path(folder, "metrics.jsonl").read_text().splitlines()[-1])
        assert last["valid_loss"] == pytest.approx(best)
    assert "hidden.activation" in Path("t/study.html").read_text(encoding="utf-8")


def test_a_killed_study_goes_on_as_an_unbroken_one(config, run):
    words = "tune", config(SEARCH), "--trials=10"
    run(*words, "--out=whole")
    command = [sys.executable, "-m", "trainer", *words, "--out=cut"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if line.startswith("trial 3"))
        process.send_signal(signal.SIGKILL)
    assert "--resume" in run(*words, "--out=cut", status=2).err
    assert (
        "the config" in run(*words, "--out=cut", "--resume", "--set=model.epochs=2", status=2).err
    )
    run(*words, "--out=cut", "--resume")
    assert outcomes("cut") == outcomes("whole")


def test_a_study_refuses_to_go_on_with_other_data(config, rows, run):
    words = "tune", config(), "--out=t", "--resume"
    run(*words, "--trials=1")
    rows.iloc[1:].to_csv("rows.csv", index=False)
    assert "since it started: the data." in run(*words, "--trials=2", status=2).err
    rows.to_csv("rows.csv", index=False)
    run(*words, "--trials=2")
    assert len(trials_in("t")) == 2


def test_trials_that_cannot_be_built_or_diverge_are_recorded(config, run):
    search = "[search]\noptimizer.learning_rate = 0.02 | 1e30\nhidden.residual = false | true"
    run("tune", config(search), "--out=t", "--trials=8", "--set=optimizer.type=sgd")
    reasons = {trial.user_attrs.get("reason", "") for trial in trials_in("t")}
    assert len(reasons) >= 3
    assert Path("t/best").is_dir()


def test_without_a_section_it_says_what_it_searches_and_starts_from_the_config(config, run):
    said = run("tune", config(), "--out=t", "--trials=2", "--folds=2", "--metric=accuracy").err
    assert "highest accuracy" in said
    first, score, _ = outcomes("t")[0]
    assert first == {"optimizer.learning_rate": 0.02, "params.width": 8, "hidden.dropout": 0}
    assert all(f"  {key} = " in said for key in first)
    folds = json.loads(run("cross-validate", "m.ini", "--folds=2", "--json").out)
    assert score == pytest.approx(folds["mean"]["accuracy"])


def test_jobs_share_the_trials(config, run):
    run("tune", config(SEARCH), "--out=t", "--trials=4", "--jobs=2")
    assert len(outcomes("t")) == 4


def test_a_second_worker_finds_the_study_in_the_storage(config, run):
    words = "tune", config(SEARCH), "--storage=sqlite:///study.db"
    run(*words, "--out=one", "--trials=2")
    assert run(*words, "--out=two", "--trials=3").err.count("\ntrial ") == 1
    assert len(outcomes(".")) == 3


def test_a_searched_path_starts_from_the_configs_folder(config, run, monkeypatch):
    shutil.copy("rows.csv", "copy.csv")
    search = "[search]\ntrain_set.path = rows.csv | copy.csv\n"
    assert "Use a [valid_set]" in run("tune", config(search), "--out=t", status=2).err
    config(search + "[valid_set]\ntype = csv\npath = rows.csv")
    Path("m.ini").write_text(Path("m.ini").read_text().replace("validation_split = 0.25", ""))
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    assert "2 complete" in run("tune", "../m.ini", "--out=t", "--trials=2").out


def test_a_mistake_in_the_data_costs_no_trial(config, run):
    config(SEARCH, keys="group = nothing")
    assert 'no column "nothing"' in run("tune", "m.ini", "--out=t", status=2).err
    assert not Path("t").exists()
