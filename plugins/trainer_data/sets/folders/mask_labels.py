"""Pairs each image with its mask, and makes the masks a model's label."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from trainer.api import Column, ColumnType, DataError, DataRequest, Port, Samples, listing, warn
from trainer_data.encoders.cells import Array
from trainer_data.images import mask_classes
from trainer_data.images.components import Images
from trainer_data.images.masks import MaskReader
from trainer_data.readers.suffixes import IMAGE_SUFFIXES
from trainer_data.sets.files.decoding import Files
from trainer_data.sets.files.finding import find_files, name_within
from trainer_data.sets.files.options import FolderOptions
from trainer_data.sets.ports import only_port
from trainer_data.timeline.on_demand import OnDemand

_MASK_ENDING = re.compile(r"[-_. ](mask|seg|segmentation|label|gt)$")


def were_learnt(request: DataRequest) -> bool:
    return mask_classes.STORED in (request.fitted or {})


def pair(images: Path, masks: Path) -> dict[Path, Path | None]:
    """Each image's mask. Their suffixes may differ, and the mask's name may end in `_mask`."""
    by_name: dict[str, Path] = {}
    mask_files = find_files(masks, IMAGE_SUFFIXES)
    for file in mask_files:
        if (twin := by_name.setdefault(_stem(masks, file), file)) != file:
            raise DataError(f"{twin} and {file} are masks of the same image. Remove one.")
    by_name = {_MASK_ENDING.sub("", name): file for name, file in by_name.items()} | by_name
    taken = {file.resolve() for file in mask_files}
    files = [file for file in find_files(images, IMAGE_SUFFIXES) if file.resolve() not in taken]
    pairs = {file: by_name.get(_stem(images, file)) for file in files}
    if not any(pairs.values()):
        raise DataError(f"{masks} has no mask with the name of an image in {images}.")
    used = set(pairs.values())
    if idle := [file.name for file in mask_files if file not in used]:
        warn(f"{masks}: these masks have no image: {listing(idle, 3)}.")
    return pairs


def mask_files(pairs: Mapping[Path, Path | None], reader: MaskReader) -> Files:
    """Its paths are those of the images."""

    def decode(image: Path) -> tuple[Array, str]:
        if (mask := pairs[image]) is None:
            raise DataError(f"{image} has no mask.")
        return reader.read(mask, image), ""

    return Files(list(pairs), decode, reader.pixels)


class MaskLabels:
    def __init__(self, settings: FolderOptions, kind: ColumnType, request: DataRequest) -> None:
        if settings.masks is None:
            raise DataError(
                f"{settings.path} has no masks. Name a folder that holds the images and the masks "
                "in subfolders with the names of the training set's."
            )
        if not isinstance(kind, Images):
            raise DataError(f"masks go with images, and the model reads {kind.name}.")
        if kind.resize == "crop":
            raise DataError("resize = crop would leave a part of each image without a prediction.")
        self._request = request
        self._port = only_port(request.labels, "label", "a folder of masks")
        self._reader = MaskReader(_size_of(self._port), kind.resize)
        self.files = mask_files(pair(settings.path, settings.masks), self._reader)

    def added_to(self, samples: Samples, decoded: Column) -> Samples:
        """`decoded` is what has become of `files`."""
        port, stored = self._port, (self._request.fitted or {}).get(mask_classes.STORED)
        units = port.spec.shape[-1] if port.task == "classes" else 1
        classes = mask_classes.MaskClasses(self._reader, units, port.padding, stored)
        numbers = classes.numbers.astype(np.int64 if port.task == "classes" else np.float32)
        labels = OnDemand(lambda rows: numbers[decoded[rows]], np.arange(decoded.shape[0]))
        fitted = {**samples.fitted, mask_classes.STORED: classes.stored}
        return replace(samples, labels=labels, classes=classes.names, fitted=fitted)


def _stem(root: Path, file: Path) -> str:
    return name_within(root, file.with_suffix("")).casefold()


def _size_of(label: Port) -> tuple[int, int]:
    """The height and the width."""
    first, second, last = label.spec.chw
    if label.task == "classes" and min(first, second) > 1:
        return first, second
    if label.task != "classes" and first == 1 < second:
        return second, last
    raise DataError(
        f'"{label.name}" is {label.spec}. Masks need a channel for each class with activation = '
        "softmax and softmax_axis = 1, or one channel with a sigmoid."
    )
