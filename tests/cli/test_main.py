import io
import json
import os
import signal
import subprocess
import sys
from importlib.metadata import version

import pytest

from trainer.cli.main import main

PLUGIN = """
import os, sys
from trainer.api import Command, RunError, hookimpl

class Act(Command):
    "Does as it is told."
    name = "act"

    def configure(self, parser, registry):
        parser.add_argument("how")

    def run(self, args, registry):
        if args.how.isdigit():
            try:
                os.kill(os.getpid(), int(args.how))
            finally:
                print("cleaned up")
        if args.how == "fail":
            raise RunError("it failed.")
        return {"status": 3}[args.how]

class Unconfigurable(Act):
    name = "unconfigurable"

    def configure(self, parser, registry):
        raise ValueError("no arguments today")

@hookimpl
def trainer_components():
    return [Act, Unconfigurable]
"""


@pytest.fixture
def plugin(tmp_path):
    (tmp_path / "actor.py").write_text(PLUGIN)
    return "--plugin", "actor.py"


def test_version(cli):
    assert cli("--version").out == f"trainer {version('graph-trainer')}\n"


def test_help_lists_commands_of_plugins_too(cli, plugin):
    result = cli("--help", *plugin)
    assert result.status == 0
    assert all(word in result.out for word in ("train", "predict", "Does as it is told."))


def test_no_command_is_a_usage_error(cli):
    result = cli()
    assert (result.status, result.out) == (2, "")
    assert "commands:" in result.err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["trian"], 'Did you mean "train"?'),
        (["--verison"], "unrecognized arguments"),
        (["check"], "MODEL"),
        (["check", "model.ini", "--stri"], "unrecognized arguments"),
        (["check", "model.ini", "--set", "epochs"], "expected SECTION.KEY=VALUE"),
        (["check", "absent.ini"], "cannot read absent.ini"),
        (["check", "."], "not a run folder"),
        (["plugins", "--plugin", "absent.py"], "an existing .py file"),
        (["plugins", "--disable-plugin", "layer"], 'Did you mean "layers"?'),
    ],
)
def test_bad_arguments(cli, words, message):
    result = cli(*words)
    assert (result.status, result.out) == (2, "")
    assert message in result.err


def test_global_options_stand_anywhere(cli, plugin):
    assert cli(*plugin, "act", "status").status == 3
    assert cli("act", *plugin, "status").status == 3
    assert cli("act", "status", *plugin).status == 3


def test_a_failure_exits_with_1(cli, plugin):
    result = cli("act", "fail", *plugin)
    assert (result.status, result.err) == (1, "it failed.\n")


@pytest.mark.parametrize("words", [("act", "crash"), ("unconfigurable",)])
def test_an_exception_names_its_plugin_and_only_debug_shows_the_traceback(cli, plugin, words):
    result = cli(*words, *plugin)
    assert result.status == 1
    assert result.err.startswith('plugin "actor" failed with')
    assert "Traceback" in cli(*words, *plugin, "--debug").err


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_unwinds_and_sets_the_status(cli, plugin, number, status):
    handler = signal.getsignal(number)
    result = cli("act", int(number), *plugin)
    assert (result.status, result.out, result.err) == (status, "cleaned up\n", "")
    assert signal.getsignal(number) is handler


def test_sigterm_during_a_plugins_import_is_not_its_failure(cli, write):
    path = write("import signal; signal.raise_signal(signal.SIGTERM)", "slow.py")
    assert cli("plugins", "--plugin", path).status == 143


@pytest.fixture
def printed(monkeypatch):
    """Runs a command on a console with that encoding. Gives its status, and both streams' bytes."""

    def run(encoding, errors, *words):
        console = io.TextIOWrapper(io.BytesIO(), encoding, errors)
        with monkeypatch.context() as patch:
            patch.setattr(sys, "stdout", console)
            patch.setattr(sys, "stderr", console)
            status = main([str(word) for word in words])
        assert console.errors == errors
        return status, console.buffer.getvalue()

    return run


@pytest.mark.parametrize("console", [("ascii", "surrogateescape"), ("cp1252", "strict")], ids=str)
def test_what_a_console_cannot_print_is_escaped(printed, write, tmp_path, console):
    path = write("[猫] | type = input | input_shape = 2")
    status, text = printed(*console, "graph", path)
    assert status == 0
    assert rb"\u732b" in text
    assert json.loads(printed(*console, "graph", path, "--json")[1])["nodes"][0]["name"] == "猫"
    status, text = printed(*console, "check", tmp_path / "犬.ini")
    assert status == 2
    assert rb"\u72ac.ini" in text


def test_a_path_that_is_not_text_is_printed_as_its_bytes(printed, tmp_path):
    path = tmp_path / os.fsdecode(b"\xff.ini")
    assert b"\xff.ini" in printed("utf-8", "surrogateescape", "check", path)[1]


def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as pipe:
        command = [sys.executable, "-m", "trainer", "plugins"]
        result = subprocess.run(command, stdout=pipe, stderr=subprocess.PIPE, text=True)
    assert (result.returncode, result.stderr) == (141, "")


def test_commands_that_read_configs_import_neither_torch_nor_numpy(model):
    script = """
import sys
from trainer.cli.main import main
for line in sys.argv[1:]:
    assert main(line.split()) == 0, line
    assert not {"torch", "numpy"} & sys.modules.keys(), line
"""
    lines = [
        "--help",
        "export --help",
        "check model.ini --set model.memory_budget=1GB",
        "graph model.ini --explain --output graph.svg --stage train",
        "convert model.ini model.toml",
        *("describe", "describe layer", "schema", "plugins", "new-plugin fresh"),
    ]
    command = [sys.executable, "-c", script, *lines]
    result = subprocess.run(command, cwd=model.parent, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
