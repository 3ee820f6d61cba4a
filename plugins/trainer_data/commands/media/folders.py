"""Finds the parts of a folder, its kind of file, and its classes."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from trainer.api import ColumnType, DataError, Registry, listing
from trainer_data.commands.survey.results import Medium, Survey, Target
from trainer_data.sets.files.finding import all_files, find_classes
from trainer_data.sets.folders.documents import read_document
from trainer_data.sets.kinds import Dir
from trainer_data.sets.tables.column_types import ColumnTypes

_FILES_LOOKED_AT = 200
_PARTS = {
    "train_set": ("train", "training"),
    "valid_set": ("val", "valid", "validation"),
    "test_set": ("test", "testing"),
}


def survey_folder(path: Path, keys: Mapping[str, Any], registry: Registry) -> Survey:
    folders = parts(path)
    kind = _commonest_kind(folders["train_set"], registry)
    classes = find_classes(folders["train_set"], kind.suffixes)
    if len(classes) < 2:
        raise DataError(
            f"{folders['train_set']} must hold a folder of {kind.name} files for each class, and "
            f'has only "{next(iter(classes))}".'
        )
    sections: dict[str, dict[str, Any]] = {
        name: {"type": Dir.name, "path": folder} for name, folder in folders.items()
    }
    encoding = Dir.parse({"path": path, **keys}).encoding
    sections["train_set"] |= keys
    files = [file for files in classes.values() for file in files]
    medium = Medium(kind, None, _cells(files, kind, encoding))
    target = Target([], [len(members) for members in classes.values()])
    return Survey(sections, len(files), [target], media=[medium])


def parts(path: Path) -> dict[str, Path]:
    """The folder of each data section, where `path` holds `train` and `test` and not classes."""
    # A class may be called "train", but that one holds files and no folders.
    nested = {part: folder for part, folder in named_parts(path).items() if subfolders(folder)}
    return nested if "train_set" in nested else {"train_set": path}


def named_parts(path: Path) -> dict[str, Path]:
    folders = subfolders(path)
    return {part: folders[n] for part, names in _PARTS.items() for n in names if n in folders}


def subfolders(path: Path) -> dict[str, Path]:
    """By their names in lower case."""
    return {entry.name.lower(): entry for entry in path.iterdir() if entry.is_dir()}


def _commonest_kind(path: Path, registry: Registry) -> ColumnType:
    """A note or a transcript beside each recording does not make the folder one of documents."""
    suffixes = Counter(file.suffix.lower() for file in all_files(path))
    kinds = [kind for kind in ColumnTypes(registry).askable() if kind.suffixes]

    def weight(kind: ColumnType) -> int:
        return sum(suffixes[s] for s in kind.suffixes) * (1 if kind.reads == "documents" else 3)

    if not any(map(weight, kinds)):
        known = listing((suffix for kind in kinds for suffix in kind.suffixes), 30)
        raise DataError(f"{path} must hold a folder for each class, with such files: {known}.")
    return max(kinds, key=weight)


def _cells(files: Sequence[Path], kind: ColumnType, encoding: str) -> list[str]:
    some = files[:: -(-len(files) // _FILES_LOOKED_AT)]
    if kind.reads == "files":
        return list(map(str, some))
    texts = []
    for file in some:
        with suppress(DataError):  # Training will name it.
            texts.append(read_document(file, encoding))
    return texts or [read_document(some[0], encoding)]
