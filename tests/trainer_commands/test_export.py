import json
from pathlib import Path

import pytest

from trainer.runs.folder import RunFolder

PLUGIN = """
from typing import Literal
from trainer.api import ExportFormat, Field, hookimpl

class Options(ExportFormat):
    name = "options"

    half_size: bool = Field(False, description="50% of it.")
    names: bool = True
    order: Literal["C", "F"] = "C"
    axes: tuple[int, ...] = ()

    def write(self, model, path):
        path.write_text(self.model_dump_json())

@hookimpl
def trainer_components():
    return [Options]
"""


@pytest.fixture
def export(cli, model):
    Path("formats.py").write_text(PLUGIN)
    return lambda *words: cli("export", "model.ini", *words, "--plugin", "formats.py")


def test_a_formats_keys_are_options(export):
    assert "50% of it." in export("--help").out
    assert export("x.options", "--half-size", "--no-names", "--order=f", "--axes=1,2").status == 0
    written = json.loads(Path("x.options").read_text())
    assert written == {"half_size": True, "names": False, "order": "F", "axes": [1, 2]}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["x.options", "--int8"], "--int8 is for .circle, .onnx, .tflite, not for .options."),
        (["x.options", "--order", "z"], 'expected "C" or "F"'),
        (["x.unheard"], "not a supported export format"),
    ],
)
def test_a_bad_request_writes_nothing(export, words, message):
    result = export(*words)
    assert result.status == 2
    assert message in result.err
    assert not Path(words[0]).exists()


def test_a_run_does_not_need_the_plugin_of_the_commands(cli, model):
    assert cli("train", "model.ini", "--out", "run").status == 0
    plugins = json.loads(RunFolder(Path("run")).manifest.read_text())["plugins"]
    assert "commands" not in [plugin["name"] for plugin in plugins]
    assert cli("check", "run", "--strict", "--disable-plugin", "commands").status == 0
