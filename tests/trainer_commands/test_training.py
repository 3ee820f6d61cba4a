import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import trainer
from trainer_commands import run_names


def epochs_by_run():
    metrics = Path("runs").glob("*/metrics.jsonl")
    return {path.parent.name: len(path.read_text().splitlines()) for path in metrics}


def test_each_run_gets_a_new_folder_and_advice(cli, model):
    cli("train", "model.ini")
    result = cli("train", "model.ini")
    assert (result.status, result.out) == (0, "Saved the run in runs/model-2\n")
    assert "trainer predict runs/model-2 " in result.err
    assert epochs_by_run() == {"model-1": 2, "model-2": 2}


def test_a_rank_without_other_processes_changes_nothing(cli, model, monkeypatch):
    monkeypatch.setenv("RANK", "1")
    assert cli("train", "model.ini").out == "Saved the run in runs/model-1\n"
    assert "untrained" in cli("eval", "model.ini").err


def test_advice_can_be_pasted_into_a_shell(cli, model):
    assert "export 'my $run' " in cli("train", "model.ini", "--out", "my $run").err


def test_concurrent_runs_never_share_a_folder(cli):
    with ThreadPoolExecutor(8) as pool:
        folders = set(pool.map(lambda _: run_names.choose(Path("a.ini"), resume=False), range(40)))
    assert len(folders) == 40


@pytest.mark.parametrize(
    "setting", ["train_set.path=absent.csv", "callbacks.early_stopping.monitor=absent"]
)
def test_a_failed_start_leaves_no_folder(cli, model, setting):
    assert cli("train", "model.ini", "--set", setting).status == 2
    assert not Path("runs").exists()


def test_runs_that_is_a_file_is_refused(cli, model):
    Path("runs").touch()
    result = cli("train", "model.ini")
    assert result.status == 2
    assert "--out" in result.err


def test_resume_continues_this_configs_latest_run(cli, model):
    Path("other").mkdir()
    for name in ("model.ini", "rows.csv"):
        shutil.copy(name, "other")
    assert "from the beginning" in cli("train", "model.ini", "--resume").err
    cli("train", "model.ini")
    cli("train", "other/model.ini")
    assert cli("train", "model.ini", "--resume", "--set", "model.epochs=3").status == 0
    assert epochs_by_run() == {"model-1": 2, "model-2": 3, "model-3": 2}


def test_a_run_folder_is_continued_or_starts_another(cli, model):
    cli("train", "model.ini")
    assert cli("train", "runs/model-1", "--resume", "--set", "model.epochs=3").status == 0
    assert cli("train", "runs/model-1", "--set", "model.epochs=1").status == 0
    assert epochs_by_run() == {"model-1": 3, "model-2": 1}


def test_the_test_set_is_evaluated_at_the_end(cli, model):
    model.write_text(model.read_text() + "[test_set]\ntype = csv\npath = rows.csv\nlabel = kind\n")
    last_line = cli("train", "model.ini", "--out", "run").out.splitlines()[-1]
    assert last_line == "test set  " + cli("eval", "run").out.strip()
    assert last_line.endswith("samples 16")


def test_eval_gives_the_figures_of_the_python_api(cli, model):
    cli("train", "model.ini", "--out", "run")
    assert json.loads(cli("eval", "run", "--json").out) == trainer.load("run").evaluate()
    assert json.loads(cli("eval", "run", "--json", "rows.csv").out)["samples"] == 16
    assert cli("eval", "run", "absent.csv").status == 2


def test_using_untrained_weights_gives_a_warning(cli, model):
    assert "untrained" not in cli("train", "model.ini", "--out", "run").err
    assert "untrained" in cli("eval", "model.ini").err
    assert cli("eval", "model.ini", "--weights", "run").err == cli("eval", "run").err == ""
