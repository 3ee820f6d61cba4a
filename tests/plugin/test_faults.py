"""A plugin that goes wrong does so alone, and is named."""

import json
from pathlib import Path

import pytest

import trainer
from trainer.testing import isolated_registry

MODEL = """\
[Model]
batch_size = 4
loss = mse
[Optimizer]
type = sgd
[train_set]
type = csv
path = rows.csv
label = y
[dense]
type = fully_connected
input_shape = 1
unit = 1
[mine]
type = sin
"""
LAYER = """
class Mine(Layer):
    name = "mine"
    def forward(self, x):
        return 2 * x
"""
REALIZER = """
class Mine(Realizer):
    name = __file__[-6:-3]
    twice: bool = False
    def realize(self, node, context):
        return [node]
"""
HOOK = """
@hookimpl
def trainer_components():
    return [Mine]
"""
USE_IT = ("--set", "mine.type=mine")


@pytest.fixture
def install(cli, tmp_path, monkeypatch):
    """Makes a plugin look as pip leaves it. Gives the folder that stands for site-packages."""
    Path("model.ini").write_text(MODEL)
    Path("rows.csv").write_text("x,y\n" + "".join(f"{n / 8},{n / 9}\n" for n in range(8)))
    site = tmp_path / "site"
    site.mkdir()
    monkeypatch.syspath_prepend(site)

    def install(name, source):
        module = f"{tmp_path.name}_{name}"
        (site / f"{module}.py").write_text("from trainer.api import *\n" + source)
        info = site / f"acme_{name}-1.2.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Name: acme-{name}\nVersion: 1.2\n")
        (info / "entry_points.txt").write_text(f"[trainer]\n{name} = {module}\n")
        monkeypatch.syspath_prepend(site)  # Forgets what the import system has seen there.
        return info

    return install


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("import absent_library", "No module named 'absent_library'"),
        ("def (", "SyntaxError"),
        ("raise SystemExit(3)", "SystemExit"),
        (LAYER + HOOK.replace("components", "component"), 'Did you mean "trainer_components"?'),
        (LAYER + HOOK.replace("@hookimpl", ""), "marked with @hookimpl"),
        (LAYER + HOOK.replace("()", "(registry)"), "registry"),
        (LAYER + HOOK.replace("return ", ""), "must return a list"),
        (LAYER + HOOK.replace("[Mine]", "Mine"), "must return a list"),
        (LAYER + HOOK.replace("[Mine]", "[Mine()]"), "not a component class"),
        (LAYER.replace('"mine"', '"Mine"') + HOOK, "lower-case name"),
        (LAYER.replace("name =", "name: str =") + HOOK, "without an annotation"),
        (LAYER.replace("forward", "foward") + HOOK, "forward or build"),
        (LAYER.replace("(Layer)", "(Loss)") + HOOK, "needs the method loss"),
        (LAYER + "    type: int" + HOOK, "belongs to every section"),
        (LAYER.replace("(Layer)", "(Component)") + HOOK, "one kind of component"),
        (LAYER.replace("Layer", "Callback").replace("forward", "on_ned") + HOOK, '"on_end"?'),
        (REALIZER.replace("twice: bool = False", "") + HOOK, "a key or a macro"),
        (REALIZER.replace("twice:", "Twice:") + HOOK, '"Twice"'),
        (REALIZER + '    before = "flatten"' + HOOK, "lists of names"),
        (REALIZER + '    stage = "export"' + HOOK, "one of assemble, expand."),
    ],
)
def test_a_plugin_that_cannot_load_fails_alone(cli, install, source, reason):
    install("bad", source)
    result = cli("check", "model.ini")
    assert result.status == 0
    assert result.err.count("warning: ") == 1
    assert 'plugin "bad" (acme-bad 1.2) failed to load' in result.err
    assert reason in result.err


def test_a_failure_shows_where_it_matters(cli, install):
    install("bad", "import absent_library")
    assert cli("--help").status == 0
    assert "failed to load: ModuleNotFoundError" in cli("plugins").out
    assert "import absent_library" in cli("plugins", "--debug").err
    result = cli("check", "model.ini", *USE_IT)
    assert result.status == 2
    assert 'The plugin "bad" (acme-bad 1.2) failed to load.' in result.err
    isolated_registry()


@pytest.mark.parametrize(("source", "use"), [(LAYER, "type=mine"), (REALIZER, "twice=true")])
def test_a_clash_names_both_and_either_can_be_switched_off(cli, install, monkeypatch, source, use):
    install("one", source + HOOK)
    install("two", source + HOOK)
    check = ("check", "model.ini", "--set", f"mine.{use}")
    assert cli("check", "model.ini").status == 0
    assert "clash" in cli("plugins").out
    result = cli(*check)
    assert result.status == 2
    assert '"one" (acme-one 1.2) and "two" (acme-two 1.2)' in result.err
    assert cli(*check, "--disable-plugin", "one").status == 0
    assert cli(*check, "--disable-plugin", "acme-two").status == 0
    monkeypatch.setenv("TRAINER_DISABLE_PLUGINS", "gone, two")
    assert cli(*check).status == 0


def test_realizers_that_cannot_be_ordered_are_named(cli, install):
    install("odd", REALIZER + '    before = ["distribute"]\n    after = ["activation"]' + HOOK)
    assert cli("check", "model.ini").status == 0
    result = cli("check", "model.ini", "--set=mine.twice=1")
    assert result.status == 2
    assert all(word in result.err for word in ("cycle", "odd", "distribute", "activation"))


@pytest.mark.parametrize(
    ("source", "settings", "place", "status"),
    [
        (LAYER.replace("2 * x", "1 / 0"), USE_IT, "model.ini:14: [mine]", 2),
        (LAYER.replace("2 * x", "x / (1 / (len(x) < 3))"), USE_IT, "model.ini:14: [mine]", 1),
        (REALIZER.replace("[node]", "1 / 0"), ["--set=mine.twice=1"], "model.ini:14: [mine]", 2),
        (
            "class Mine(Optimizer):\n name = 'mine'\n def build(self, parameters): 1 / 0",
            ["--set=optimizer.type=mine"],
            "model.ini:4: [optimizer]",
            1,
        ),
        (
            "class Mine(Scheduler):\n name = 'mine'\n def rate(self, step): return 1 / (1 - step)",
            ["--set=scheduler.type=mine"],
            "[scheduler]",
            1,
        ),
        (
            "class Mine(Loss):\n name = 'mine'\n def loss(self, outputs, labels): 1 / 0",
            ["--set=model.loss=mine"],
            "model.ini:",
            1,
        ),
        (
            "class Mine(Callback):\n name = 'mine'\n n: int\n def on_end(self, run): 1 / self.n",
            ["--set=callbacks.mine.n=0"],
            "[callbacks.mine]",
            1,
        ),
    ],
    ids=["shapes", "forward", "realizer", "optimizer", "scheduler", "loss", "callback"],
)
def test_an_exception_names_the_plugin_and_the_line(cli, install, source, settings, place, status):
    install("bad", source + HOOK)
    result = cli("train", "model.ini", *settings)
    assert result.status == status
    assert place in result.err
    assert 'plugin "bad" failed with ZeroDivisionError' in result.err
    assert "Traceback" not in result.err
    assert "_bad.py" in cli("train", "model.ini", *settings, "--debug").err


def test_a_run_names_the_package_that_it_misses(cli, install):
    info = install("ops", LAYER + HOOK)
    cli("train", "model.ini", *USE_IT, "--out", "run")
    assert json.loads(cli("eval", "run", "rows.csv", "--json").out)["samples"] == 8
    (info / "entry_points.txt").unlink()
    result = cli("eval", "run", "rows.csv")
    assert result.status == 2
    assert "acme-ops 1.2" in result.err


def test_a_run_names_the_file_that_it_misses(cli, install):
    Path("ops.py").write_text("from trainer.api import *" + LAYER + HOOK)
    cli("train", "model.ini", *USE_IT, "--out", "run", "--plugin", "ops.py")
    with pytest.raises(trainer.ConfigError, match=r"--plugin ops\.py"):
        trainer.load("run")
    assert trainer.load("run", plugins=["ops.py"]).predict([[1.0]]).shape == (1, 1)
