import os
import signal
import textwrap
import warnings
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from hypothesis import HealthCheck, settings

import trainer
from trainer.cli.main import main
from trainer.plugin.discovery import discover
from trainer.plugin.registry import Registry
from trainer.runs.opening import load_blueprint

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
# The tests run in as many processes as there are cores, and those that they start compute alike.
os.environ["OMP_NUM_THREADS"] = "1"
torch.set_num_threads(1)
# A shell starts a background job with SIGINT ignored, and so would be every process that it starts.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGTERM, signal.SIG_DFL)


@pytest.fixture(scope="session")
def repository():
    return Path(__file__).parent.parent


@pytest.fixture(scope="session")
def registry():
    return Registry(discover(first_party_only=True))


@pytest.fixture
def write(tmp_path):
    """Writes a file. In an INI file, ` | ` stands for a line break, to keep a section on a line."""

    def write_file(text, name="model.ini"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        text = textwrap.dedent(text).lstrip("\n")
        path.write_text(text.replace(" | ", "\n") if path.suffix == ".ini" else text, "utf-8")
        return path

    return write_file


@pytest.fixture
def blueprint(write, registry):
    """Checks and realizes the text of a config."""
    return lambda text, name="model.ini", **options: load_blueprint(
        write(text, name), registry, **options
    )


@pytest.fixture
def mistakes(blueprint):
    """The message of the error that the text of a config must give."""

    def message(text, name="model.ini", **options):
        with pytest.raises(trainer.ConfigError) as caught, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            blueprint(text, name, **options)
        return str(caught.value)

    return message


@pytest.fixture
def load(write):
    """The model that the text of a config describes."""
    return lambda text, name="model.ini", **options: trainer.load(write(text, name), **options)


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs `trainer` in this process, in an empty folder. Gives its status, out and err."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        capsys.readouterr()  # A fixture that is made on first use may have printed.
        status = main([str(word) for word in words])
        return SimpleNamespace(status=status, **capsys.readouterr()._asdict())

    return run


@pytest.fixture
def run(cli):
    """The same, for a command that must end with that status."""

    def run(*words, status=0):
        result = cli(*words)
        assert result.status == status, result.err
        return result

    return run
