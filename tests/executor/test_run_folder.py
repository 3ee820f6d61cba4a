import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import trainer

STORED = Path(__file__).with_name("stored_runs")


def test_a_stored_run_with_a_backbone_predicts_without_that_file():
    model = trainer.load(STORED / "v1")

    recorded = json.loads((STORED / "v1.json").read_text())
    assert list(model.classes) == recorded["classes"]
    np.testing.assert_allclose(model.predict(STORED / "v1.csv"), recorded["predictions"], atol=1e-6)


def test_a_moved_run_predicts_without_its_config_and_data(job):
    model = job.load()
    model.fit(out=job.out, quiet=True)
    moved = shutil.move(job.out, job.folder / "elsewhere")
    job.config.unlink()
    (job.folder / "data.npz").unlink()

    assert np.array_equal(job.load(moved).predict(job.x), model.predict(job.x))
    assert len({path.stat().st_mode for path in moved.glob("[!.]*")}) == 1


def test_a_folder_that_holds_a_run_is_refused(job, capsys):
    assert job.train() == 0
    before = job.files()

    assert job.train() == 2

    assert "already holds a run" in capsys.readouterr().err
    assert job.files() == before


@pytest.mark.parametrize("name", ["config.toml", "manifest.json"])
def test_files_that_are_not_a_runs_are_never_replaced(job, name):
    job.out.mkdir()
    (job.out / name).write_text("{}")

    assert job.train("--resume") == 2
    assert job.files() == {name: b"{}"}


def test_a_later_format_is_refused(job):
    assert job.train() == 0
    manifest = job.out / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format_version": 2}))

    with pytest.raises(trainer.ConfigError, match="format version 2"):
        job.load(job.out)


def test_a_missing_plugin_is_named(job):
    assert job.train() == 0

    with pytest.raises(trainer.ConfigError, match=r"--plugin tripwire\.py"):
        trainer.load(job.out)
