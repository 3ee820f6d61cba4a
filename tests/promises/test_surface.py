"""The public names, signatures, keys and flags of each release may only grow."""

import json
from pathlib import Path

import pytest

HERE = Path(__file__).parent


def breaks(released, current):
    """What would stop a program, config or command line that was written for `released`."""
    for name, before in released.items():
        if name not in current:
            yield f"{name}: is gone"
            continue
        now = current[name]
        for fact in sorted(before.keys() - {"required", "choices", "bases"}):
            if fact not in now or now[fact] != before[fact]:
                yield f"{name}: {fact} was {before[fact]!r}, and is {now.get(fact, 'gone')!r}"
        if lost := set(before.get("bases", ())) - set(now.get("bases", ())):
            yield f"{name}: no longer derives from {sorted(lost)}"
        # Without choices, any value is taken.
        if "choices" in now and not set(before.get("choices", ["any"])) <= set(now["choices"]):
            yield f"{name}: takes only {now['choices']}"
    for name, now in current.items():
        owner = name.rpartition(" ")[0]
        if now.get("required") and owner in released and "required" not in released.get(name, {}):
            yield f"{name}: is newly required"


@pytest.mark.parametrize(
    "path", sorted(HERE.glob("releases/*/surface.json")), ids=lambda path: path.parent.name
)
def test_it_has_only_grown(path, cli):
    config, plugin = HERE / "project" / "module.toml", HERE / "recording" / "surface.py"

    result = cli("surface", config, "--plugin", plugin)

    assert result.status == 0, result.err
    found = list(breaks(json.loads(path.read_bytes()), json.loads(result.out)))
    assert not found, "\n".join(found)


RELEASED = {
    "f": {"kind": "function"},
    "f x": {"position": 0, "required": True},
    "f mode": {"default": None, "choices": ["a", "b"]},
    "Error": {"bases": ["Exception"]},
}


@pytest.mark.parametrize(
    "growth",
    [
        {"f y": {"position": 1, "default": 0}},
        {"f x": {"position": 0, "default": 0}},
        {"f mode": {"position": 1, "default": None, "choices": ["a", "c", "b"]}},
        {"f mode": {"default": None}},
        {"g": {}, "g x": {"required": True}},
        {"Error": {"bases": ["ValueError", "Exception"]}},
    ],
)
def test_growth_is_no_break(growth):
    assert list(breaks(RELEASED, RELEASED | growth)) == []


@pytest.mark.parametrize(
    ("name", "facts"),
    [
        ("f", {"kind": "attribute"}),
        ("f x", {"position": 1, "required": True}),
        ("f x", {"required": True}),
        ("f x", {"position": 0, "required": True, "choices": ["a"]}),
        ("f y", {"required": True}),
        ("f mode", {"default": "a", "choices": ["a", "b"]}),
        ("f mode", {"default": None, "choices": ["a"]}),
        ("f mode", {"required": True, "choices": ["a", "b"]}),
        ("Error", {}),
    ],
)
def test_a_break_is_named(name, facts):
    assert {found.partition(":")[0] for found in breaks(RELEASED, RELEASED | {name: facts})} == {
        name
    }


def test_a_removal_is_named():
    assert list(breaks(RELEASED, {})) == [f"{name}: is gone" for name in RELEASED]
