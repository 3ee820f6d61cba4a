import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import trainer
from trainer import api

STORED = Path(__file__).with_name("stored_runs")


def test_a_stored_run_with_a_backbone_predicts_without_that_file():
    model = trainer.load(STORED / "v1")

    recorded = json.loads((STORED / "v1.json").read_text())
    assert list(model.classes) == recorded["classes"]
    np.testing.assert_allclose(model.predict(STORED / "v1.csv"), recorded["predictions"], atol=1e-6)


def test_a_run_of_format_2_predicts_the_same_and_resumes_within_its_epoch(tmp_path):
    run, table = shutil.copytree(STORED / "v2", tmp_path / "run"), STORED / "v2.csv"
    recorded = json.loads((STORED / "v2.json").read_text())
    model = trainer.load(run, overrides={"train_set.path": table}, strict=True)
    assert model.predict(table)["y"].ravel() == pytest.approx(recorded["predictions"], abs=1e-5)

    losses = model.fit(out=run, resume=True, quiet=True).train_loss

    assert losses == pytest.approx(recorded["resumed_losses"], 1e-5)
    predictions = model.predict(table)["y"].ravel()
    assert predictions == pytest.approx(recorded["resumed_predictions"], abs=1e-5)


def test_a_stored_forecaster_with_typed_columns_predicts_the_same():
    predictions = trainer.load(STORED / "v2_series").predict(STORED / "v2_series.csv")

    for name, recorded in json.loads((STORED / "v2_series.json").read_text()).items():
        np.testing.assert_allclose(predictions[name], recorded, 1e-4)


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
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format_version": 99}))

    with pytest.raises(trainer.ConfigError, match="format version 99"):
        job.load(job.out)


def test_a_missing_plugin_is_named(job):
    assert job.train() == 0

    with pytest.raises(trainer.ConfigError, match=r"--plugin tripwire\.py"):
        trainer.load(job.out)


def test_a_run_says_when_it_would_be_built_differently(load, tmp_path):
    def plugin(layer):
        class Finish(api.Realizer):
            name = "finish"
            finish: bool

            def realize(self, node, context):
                return [node, node.derive("finish", layer, [node])]

        return [Finish]

    text = "[model] | loss = mse | [optimizer] | type = sgd | [x] | type = input | input_shape = 1"
    text += " | [y] | type = fully_connected | unit = 1 | finish = true"
    load(text, plugins=plugin("sin")).fit([[1]], [[1]], out=tmp_path / "run", quiet=True)

    trainer.load(tmp_path / "run", plugins=plugin("sin"), strict=True)
    trainer.load(tmp_path / "run", plugins=plugin("sin"), overrides={"y.flatten": 1}, strict=True)
    with pytest.warns(
        trainer.TrainerWarning, match='y/finish had the type "sin" and now has "cos"'
    ):
        trainer.load(tmp_path / "run", plugins=plugin("cos"))
    with pytest.raises(trainer.ConfigError, match="built differently"):
        trainer.load(tmp_path / "run", plugins=plugin("cos"), strict=True)


@pytest.mark.parametrize("home", ["C:/Users/a", "//server/share"])
def test_a_run_with_blocks_from_windows_opens_and_resumes(load, write, tmp_path, home):
    write("[fc] | type = fully_connected | unit = 2", "project/blocks/parts/inner.ini")
    write("[inner] | type = block | source = parts/inner.ini", "project/blocks/outer.ini")
    text = "[model] | loss = mse | [optimizer] | type = sgd | [x] | type = input | input_shape = 1"
    model = load(text + " | [b] | type = block | source = blocks/outer.ini", "project/model.ini")
    run = tmp_path / "run"
    model.fit([[1]], [[1, 2]], out=run, quiet=True)
    shutil.rmtree(tmp_path / "project")

    def on_windows(path):
        return path.replace(str(tmp_path), home).replace("/", "\\")

    manifest = json.loads((run / "manifest.json").read_text())
    manifest["config_folder"] = on_windows(manifest["config_folder"])
    manifest["included"] = {on_windows(name): file for name, file in manifest["included"].items()}
    (run / "manifest.json").write_text(json.dumps(manifest))
    for file in (run / "config.toml", run / "included" / "0-outer.ini"):
        file.write_text(file.read_text().replace(str(tmp_path), home).replace("parts/", "parts\\"))

    assert np.array_equal(trainer.load(run).predict([[3]]), model.predict([[3]]))
    trainer.load(run, overrides={"model.epochs": 2}).fit([[1]], [[1, 2]], out=run, resume=True)
    assert trainer.load(run, strict=True).predict([[3]]).shape == (1, 2)


def test_resuming_mends_damaged_weights(job, unbroken, capsys):
    assert job.train("--set", "model.epochs=1") == 0
    (job.out / "weights.safetensors").write_bytes(b"damaged")
    with pytest.raises(trainer.DataError, match="--resume` writes it anew"):
        job.load(job.out)

    job.config = job.out
    assert job.train("--resume", "--set", "model.epochs=3") == 0
    assert job.result() == unbroken
