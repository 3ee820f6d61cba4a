"""Fits a folder of images to a model: its pixels to the input, and its subfolders to classes."""

from pathlib import Path

from trainer.api import DataError, DataRequest, Port, Samples, listing
from trainer_data.encoders.classes import UNKNOWN, name_classes, positions
from trainer_data.readers.arrays.images import decode_all, find_classes, find_images, printable
from trainer_data.readers.suffixes import IMAGE_SUFFIXES
from trainer_data.sets.ports import only_port, wanted_inputs

_SOURCE = "a folder of images"
#: Stored with a run. One that has class names and not this has learnt from the upper 8 bits.
_ALL_LEVELS = {"levels": "all"}


def read(path: Path, request: DataRequest) -> Samples:
    port = only_port(wanted_inputs(request), "input", _SOURCE)
    all_levels = request.fitted != {} or not request.classes
    if not (request.needs_labels and request.labels):
        return _without_labels(path, port, all_levels)
    folders, output = find_classes(path), only_port(request.labels, "label", _SOURCE)
    classes = request.classes or name_classes(folders, output, str(path))
    numbers = positions(folders, classes)
    for name, number in zip(folders, numbers, strict=True):
        if number == UNKNOWN:
            raise DataError(f"{path / name} is not one of the model's classes: {listing(classes)}.")
    pixels = decode_all([file for files in folders.values() for file in files], port, all_levels)
    labels = numbers.repeat([len(files) for files in folders.values()])
    return Samples(pixels, labels, classes, _ALL_LEVELS if all_levels else {}, images=True)


def _without_labels(path: Path, port: Port, all_levels: bool) -> Samples:
    files = find_images(path) if path.is_dir() else [path]
    if not files:
        raise DataError(f"{path} holds no images. Those are: {listing(IMAGE_SUFFIXES)}.")
    root = path if path.is_dir() else path.parent
    names = [printable(file.relative_to(root).as_posix()) for file in files]
    return Samples(decode_all(files, port, all_levels), names=names, images=True)
