import pytest

from trainer.api import Team


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, Team(0, 1)),
        ({"RANK": "1"}, Team(0, 1)),
        ({"WORLD_SIZE": "2"}, Team(0, 1)),
        ({"RANK": "major", "WORLD_SIZE": "2"}, Team(0, 1)),
        ({"RANK": "0", "WORLD_SIZE": ""}, Team(0, 1)),
        ({"RANK": "1", "WORLD_SIZE": "1"}, Team(0, 1)),
        ({"RANK": "1", "WORLD_SIZE": "4"}, Team(1, 4)),
    ],
)
def test_only_a_rank_among_several_makes_a_team(monkeypatch, variables, expected):
    for name in ("RANK", "WORLD_SIZE"):
        monkeypatch.delenv(name, raising=False)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert Team.of_this_process() == expected
