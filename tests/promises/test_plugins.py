"""The plugins that a release showed to authors still work, unchanged."""

import json
import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import trainer
from trainer.api import GraphRealizer, Layer, Realizer
from trainer.testing import check_layer, check_realizer, isolated_registry

RELEASES = sorted(Path(__file__).parent.glob("releases/*"))
MODELS = [
    pytest.param(release, recorded, id=f"{release.name}-{name}")
    for release in RELEASES
    for name, recorded in json.loads((release / "plugins.json").read_bytes()).items()
]
every_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


@pytest.fixture(autouse=True)
def among_the_stored_files(release, repository, tmp_path, monkeypatch):
    shutil.copytree(release / "plugins", tmp_path, dirs_exist_ok=True)
    shutil.copytree(repository / "configs" / "data", tmp_path / "docs" / "configs" / "data")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(("release", "recorded"), MODELS)
@pytest.mark.filterwarnings("error::trainer.TrainerWarning")
def test_they_train_as_they_did(recorded):
    model = trainer.load(
        recorded["config"], plugins=recorded["plugins"], overrides=recorded["overrides"]
    )

    last = model.fit(quiet=True).epochs[-1]

    figures = recorded["figures"]
    assert {name: last[name] for name in figures} == pytest.approx(figures, rel=1e-5)


@every_release
def test_the_tests_of_the_tutorial_and_of_the_template_pass():
    paths = ["docs", "template", *os.environ.get("PYTHONPATH", "").split(os.pathsep)]

    result = subprocess.run(
        [sys.executable, "-m", "pytest", "--quiet", "docs", "template"],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(paths)},
        capture_output=True,
        text=True,
    )

    assert result.returncode == 0, result.stdout + result.stderr


@every_release
@pytest.mark.parametrize(("name", "keys"), [("custom_pow", {"exponent": 3}), ("mae_loss", {})])
def test_the_layers_pass_their_check(name, keys):
    check_layer(isolated_registry("examples/custom_pow.py").get(Layer, name), "1:1:4", keys=keys)


@every_release
@pytest.mark.parametrize(
    ("file", "kind", "sections", "added"),
    [
        ("examples/residual.py", Realizer, "[y]\ntype = sin\nresidual = true", "y/residual"),
        ("examples/squeeze_excite.py", Realizer, "[y]\ntype = squeeze_excite", "y/gate"),
        (
            "docs/dropout_everywhere.py",
            GraphRealizer,
            "[y]\ntype = fully_connected\nunit = 2\n[model]\ndropout = 0.2",
            "y/drop",
        ),
    ],
    ids=["residual", "squeeze_excite", "dropout_everywhere"],
)
def test_the_realizers_pass_their_check(file, kind, sections, added):
    realizer = isolated_registry(file).get(kind, Path(file).stem)

    assert added in check_realizer(realizer, f"[x]\ntype = input\ninput_shape = 8:3:3\n{sections}")


@every_release
def test_the_formats_and_the_command_work(cli):
    config, plugin = "docs/extras.toml", "--plugin=docs/extras.py"
    assert cli("train", config, "--out", "run", plugin).status == 0
    assert cli("export", "run", "weights.json", "--indent", 1, plugin).status == 0

    printed = cli("norms", config, "--weights", "weights.json", plugin).out

    norms = {name: float(norm) for name, norm in map(str.split, printed.splitlines())}
    weights = trainer.load("run", plugins=["docs/extras.py"]).weights
    assert norms == pytest.approx({name: float(torch.norm(w)) for name, w in weights.items()})


@every_release
def test_the_script_runs(capsys):
    runpy.run_path("examples/python_api.py")

    assert "arms: [" in capsys.readouterr().out
