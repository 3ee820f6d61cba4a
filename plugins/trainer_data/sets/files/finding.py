"""Finds the files in a folder, and the classes that its subfolders stand for."""

import mimetypes
import os
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from trainer.api import DataError, listing, warn


def find_classes(path: Path, suffixes: Sequence[str]) -> Mapping[str, Sequence[Path]]:
    """The files of each subfolder that has any."""
    classes: dict[str, list[Path]] = {}
    loose: list[Path] = []
    others: list[tuple[str, Path]] = []
    for file in all_files(path):
        folder, *inside = file.relative_to(path).parts
        if file.suffix.lower() in suffixes:
            (classes.setdefault(printable(folder), []) if inside else loose).append(file)
        elif inside:
            others.append((printable(folder), file))
    if not classes:
        raise DataError(
            f"{path} must hold a folder for each class, and has none with such files: "
            f"{listing(suffixes)}."
        )
    medium = _medium(next(iter(classes.values()))[0])
    if lost := [
        file for folder, file in others if folder not in classes or _medium(file) == medium
    ]:
        names = listing((name_within(path, file) for file in lost), 3)
        warn(f"{path}: these are of no format that is read, and are left out: {names}.")
    if loose:
        warn(f"{path}: these are in no class's folder: {listing((f.name for f in loose), 3)}.")
    return classes


def find_files(folder: Path, suffixes: Sequence[str]) -> list[Path]:
    return [file for file in all_files(folder) if file.suffix.lower() in suffixes]


def all_files(folder: Path, outer: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """At any depth, in the order of a file manager: `2.png` comes before `10.png`."""
    if (real := folder.resolve()) in outer:  # A link leads back to a folder that it is in.
        return
    for entry in sorted(folder.iterdir(), key=_natural_order):
        if entry.name.startswith(".") or entry.name == "__MACOSX":
            continue
        yield from all_files(entry, outer | {real}) if entry.is_dir() else [entry]


def name_within(root: Path, file: Path) -> str:
    """What a file of predictions calls it. `root` is a folder, or the file itself."""
    return printable(file.name if file == root else file.relative_to(root).as_posix())


def path_in(folder: Path, cell: str) -> Path:
    """The file that a table's cell names. It may have been written on Windows."""
    return folder / (cell.replace("\\", "/") or "(an empty cell)")


def printable(name: str) -> str:
    """The same text on every file system, whatever bytes the name has there."""
    return unicodedata.normalize("NFC", os.fsencode(name).decode(errors="backslashreplace"))


def _medium(file: Path) -> str:
    """Such as `image` or `audio`."""
    return (mimetypes.guess_type(file.name)[0] or file.suffix.lower()).partition("/")[0]


def _natural_order(path: Path) -> tuple[str, str]:
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), path.name), path.name
