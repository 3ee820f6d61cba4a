import errno
import tomllib
from pathlib import Path

import pytest


@pytest.mark.parametrize("folder", ["trainer-my-ops", "deep/My Ops", 'my"ops'])
def test_the_folder_names_the_plugin(cli, folder):
    assert cli("new-plugin", folder).status == 0
    project = tomllib.loads(Path(folder, "pyproject.toml").read_text())["project"]
    assert project["name"] == "trainer-my-ops"
    assert project["entry-points"] == {"trainer": {"my_ops": "trainer_my_ops"}}
    assert Path(folder, "trainer_my_ops/py.typed").exists()


@pytest.mark.parametrize("folder", ["layers", "123", "full", "full/notes.txt"])
def test_a_bad_folder_is_refused(cli, folder):
    Path("full").mkdir()
    Path("full/notes.txt").write_text("mine")
    assert cli("new-plugin", folder).status == 2
    assert [path.name for path in Path().rglob("*")] == ["full", "notes.txt"]
    assert Path("full/notes.txt").read_text() == "mine"


def test_a_fault_of_the_machine_is_not_blamed_on_the_plugin(cli, monkeypatch):
    def refuse(path, text):
        raise PermissionError(errno.EACCES, "Permission denied", "mine")

    monkeypatch.setattr("trainer_commands.new_plugin.write_atomically", refuse)
    result = cli("new-plugin", "mine")
    assert (result.status, result.err) == (1, "mine: Permission denied.\n")
