import json
from pathlib import Path


def test_only_what_differs_stands_beside_the_figures_of_the_kept_epoch(config, run):
    config("[callbacks.keep_best]")
    run("train", "m.ini", "--out", "runs/<a>")
    changes = "optimizer.learning_rate=3", "optimizer.beta1=0.8", "model.batch_size=64"
    run("train", "m.ini", "--out", "runs/b", *(f"--set={change}" for change in changes))
    lines = run("compare", "runs/<a>", "runs/b").out.splitlines()
    table = {words[0]: words[1:] for words in map(str.split, lines) if words}
    assert {key: values for key, values in table.items() if "." in key} == {
        "optimizer.learning_rate": ["0.02", "3.0"],
        "optimizer.beta1": ["0.9", "0.8"],
    }
    loss = json.loads(run("eval", "runs/b", "--json").out)["loss"]
    assert table["valid_loss"][1] == f"{loss:#.4g}"
    page = Path("comparison.html").read_text(encoding="utf-8")
    assert "<svg" in page
    assert "<a>" not in page


def test_a_folder_that_is_no_run_is_named(run):
    assert "nothing is not a run folder" in run("compare", "nothing", status=2).err
