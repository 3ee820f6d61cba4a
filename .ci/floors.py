"""Prints pip constraints that hold each dependency at the lowest version that is declared.

Usage: floors.py PYPROJECT [PINS]. What the constraints file PINS names keeps its version there.
"""

import re
import sys
import tomllib
from itertools import chain
from pathlib import Path

_REQUIREMENT = re.compile(r"([\w.-]+)(?:\[.*\])?\s*(?:>=\s*([\w.]+))?")


def floors(pyproject: Path) -> dict[str, str]:
    declared = tomllib.loads(pyproject.read_text("utf-8"))
    requirements = chain(
        declared["build-system"]["requires"],
        declared["project"]["dependencies"],
        *declared["project"]["optional-dependencies"].values(),
    )
    matches = filter(None, map(_REQUIREMENT.match, requirements))
    return {match[1]: f"{match[1]}=={match[2]}" for match in matches if match[2]}


def pins(constraints: Path) -> dict[str, str]:
    lines = constraints.read_text("utf-8").splitlines()
    return {match[1]: match.string for match in map(_REQUIREMENT.match, lines) if match}


if __name__ == "__main__":
    pyproject, *pin_files = map(Path, sys.argv[1:])
    versions = floors(pyproject)
    for file in pin_files:
        versions |= pins(file)
    print(*versions.values(), sep="\n")
