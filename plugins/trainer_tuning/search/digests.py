"""Short texts that change with the files which a study reads, and not with their place."""

import glob
import hashlib
from collections.abc import Iterator
from pathlib import Path

from trainer.api import Blueprint
from trainer_tuning.training import files_of


def of_weights(weights: Path | None) -> str:
    if not (weights and weights.exists()):
        return ""
    return _of_file(weights / "weights.safetensors" if weights.is_dir() else weights)


def of_data(blueprint: Blueprint) -> str:
    """Without the test set, which no trial reads."""
    data_sets = map(blueprint.settings.data_sets.get, ("train_set", "valid_set"))
    sources = [sorted(f for path in files_of(each) for f in _facts(path)) for each in data_sets]
    return hashlib.sha256(repr(sources).encode()).hexdigest()


def _facts(path: Path) -> Iterator[str]:
    """Of a folder or a pattern only names and sizes count, since it may hold far too much."""
    if path.is_file():
        yield _of_file(path)
        return
    pattern = path / "**" if path.is_dir() else path.absolute()
    root = next(filter(Path.is_dir, pattern.parents))  # Brackets in its name are no pattern.
    # Unlike Path.glob, it leaves hidden files out.
    for name in glob.iglob(str(pattern.relative_to(root)), root_dir=root, recursive=True):  # noqa: PTH207
        if (root / name).is_file():
            yield f"{name} {(root / name).stat().st_size}"


def _of_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
