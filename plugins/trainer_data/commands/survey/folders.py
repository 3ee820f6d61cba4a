"""Finds the classes, the parts and the usual size in a folder of images."""

import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from PIL import ImageOps

from trainer.api import DataError
from trainer_data.commands.survey.results import Survey, Target
from trainer_data.readers.arrays import images
from trainer_data.sets.kinds import Dir

_IMAGES_LOOKED_AT = 50
_IMAGE_SIDES = (8, 64)
_PARTS = {
    "train_set": ("train", "training"),
    "valid_set": ("val", "valid", "validation"),
    "test_set": ("test", "testing"),
}


def survey_folder(path: Path, keys: Mapping[str, Any]) -> Survey:
    parts = _parts(path)
    classes = images.find_classes(parts["train_set"])
    if len(classes) < 2:
        raise DataError(
            f"{parts['train_set']} must hold a folder of images for each class, and has only "
            f'"{next(iter(classes))}".'
        )
    sections: dict[str, dict[str, Any]] = {
        name: {"type": Dir.name, "path": folder} for name, folder in parts.items()
    }
    Dir.parse({"path": path, **keys})
    sections["train_set"] |= keys
    files = [file for files in classes.values() for file in files]
    shape = _typical_shape(files[:: -(-len(files) // _IMAGES_LOOKED_AT)])
    target = Target([], [len(members) for members in classes.values()])
    return Survey(sections, len(files), [target], shape)


def _parts(path: Path) -> dict[str, Path]:
    """The folder of each data section, where `path` holds `train` and `test` and not classes."""
    folders = {entry.name.lower(): entry for entry in path.iterdir() if entry.is_dir()}
    parts = {part: folders[n] for part, names in _PARTS.items() for n in names if n in folders}
    # A class may be called "train", but that one holds pictures and no folders.
    nested = {part: f for part, f in parts.items() if any(map(Path.is_dir, f.iterdir()))}
    return nested if "train_set" in nested else {"train_set": path}


def _typical_shape(files: Sequence[Path]) -> tuple[int, int, int]:
    sizes, coloured = [], False
    for file in files:
        with images.opened(file) as image:
            ImageOps.exif_transpose(image, in_place=True)
            sizes.append(image.size)
            coloured |= not image.mode.startswith(("1", "L", "I", "F"))
    width, height = map(statistics.median_low, zip(*sizes, strict=True))
    shortest, longest = _IMAGE_SIDES
    shrink = min(1, longest / max(width, height))
    height, width = (max(shortest, round(side * shrink)) for side in (height, width))
    return (3 if coloured else 1, height, width)
