"""The folders `runs/NAME-N` that training uses when it is given none."""

import json
import re
from contextlib import suppress
from itertools import count
from pathlib import Path

from trainer.api import ConfigError

RUNS = Path("runs")


def choose(model: Path, *, resume: bool) -> Path:
    """The run to continue if there is one, or else a new folder that no other process gets."""
    if resume and model.is_dir():
        return model
    name = re.sub(r"-[0-9]+$", "", model.resolve().name) if model.is_dir() else model.stem
    try:
        RUNS.mkdir(exist_ok=True)
        pattern = re.compile(rf"{re.escape(name)}-([0-9]+)")
        taken = {int(m[1]): path for path in RUNS.iterdir() if (m := pattern.fullmatch(path.name))}
        if resume and taken:
            latest_first = [taken[number] for number in sorted(taken, reverse=True)]
            return next((run for run in latest_first if _may_be_of(run, model)), latest_first[0])
        return next(
            run for n in count(max(taken, default=0) + 1) if _make(run := RUNS / f"{name}-{n}")
        )
    except OSError as error:
        message = f"cannot make a run folder in {RUNS}: {error.strerror}. Name one with --out."
        raise ConfigError(message) from None


def release_if_unused(run: Path) -> None:
    """Remove a folder in which training never began, and `runs` if nothing else is in it."""
    with suppress(OSError):
        if {path.name for path in run.iterdir()} <= {".lock"}:
            (run / ".lock").unlink(missing_ok=True)
            run.rmdir()
            RUNS.rmdir()


def _make(folder: Path) -> bool:
    try:
        folder.mkdir(parents=True)
    except FileExistsError:
        return False
    return True


def _may_be_of(run: Path, config: Path) -> bool:
    """False for the run of a config that has the same name in another folder."""
    try:
        manifest = json.loads((run / "manifest.json").read_bytes())
        return Path(manifest["config_folder"]).resolve() == config.parent.resolve()
    except (OSError, ValueError, KeyError, TypeError):
        return True  # It never began, or is damaged. Training says which.
