"""Finds images in folders, and decodes each of them once, at the size of the model's input."""

import math
import os
import re
import tempfile
import unicodedata
import warnings
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from trainer.api import DataError, Port, listing, warn
from trainer_data.readers.arrays.pixels import MODES, as_bytes, as_floats, is_deep
from trainer_data.readers.suffixes import IMAGE_SUFFIXES

#: Decoded images beyond this size go to a temporary file.
RESIDENT_BYTES = 10**9

#: Pillow goes by a file's content, and hands some other formats to outside programs.
_FORMATS = ("BMP", "GIF", "JPEG", "PNG", "PPM", "TIFF", "WEBP")
_IMAGES_PER_TASK = 32
_THREADS = min(os.cpu_count() or 1, 16)


class _DeepImageError(Exception):
    """An image has more levels than the array can hold."""


def find_classes(path: Path) -> Mapping[str, Sequence[Path]]:
    """The images of each subfolder that has any."""
    classes: dict[str, list[Path]] = {}
    loose: list[Path] = []
    for file in find_images(path):
        folder, *inside = file.relative_to(path).parts
        (classes.setdefault(printable(folder), []) if inside else loose).append(file)
    if not classes:
        raise DataError(f"{path} must hold a folder of images for each class, and has none.")
    if loose:
        warn(f"{path}: these are in no class's folder: {listing((f.name for f in loose), 3)}.")
    return classes


def find_images(folder: Path, outer: frozenset[Path] = frozenset()) -> list[Path]:
    """At any depth, in the order of a file manager: `2.png` comes before `10.png`."""
    if (real := folder.resolve()) in outer:  # A link leads back to a folder that it is in.
        return []
    files = []
    for entry in sorted(folder.iterdir(), key=_natural_order):
        if entry.name.startswith(".") or entry.name == "__MACOSX":
            continue
        if entry.is_dir():
            files += find_images(entry, outer | {real})
        elif entry.suffix.lower() in IMAGE_SUFFIXES:
            files.append(entry)
    return files


def decode_all(files: Sequence[Path], port: Port, all_levels: bool) -> NDArray[Any]:
    """Bytes, unless an image has more levels and those are to be kept."""
    if len(port.spec.shape) != 3 or port.spec.shape[0] not in MODES or port.spec.shape[1] == 1:
        raise DataError(
            f'images need an input of C:H:W with 1 to 4 channels, and "{port.name}" is {port.spec}.'
        )
    with suppress(_DeepImageError):
        return _decode_as(np.uint8, files, port, all_levels)
    return _decode_as(np.float32, files, port, all_levels)


def _decode_as(
    dtype: DTypeLike, files: Sequence[Path], port: Port, all_levels: bool
) -> NDArray[Any]:
    channels, height, width = port.spec.shape
    pixels = _allocate((len(files), *port.shape), dtype)

    def decode_some(start: int) -> None:
        for row, file in enumerate(files[start : start + _IMAGES_PER_TASK], start):
            image = _decode(file, channels, (width, height), all_levels)
            if not np.can_cast(image.dtype, dtype):
                raise _DeepImageError
            image = image if port.channels_last else image.transpose(2, 0, 1)
            pixels[row] = image.reshape(port.shape)

    with warnings.catch_warnings(), ThreadPoolExecutor(_THREADS) as pool:
        warnings.filterwarnings("ignore", module="PIL")  # About metadata, which is not used.
        list(pool.map(decode_some, range(0, len(files), _IMAGES_PER_TASK)))
    return pixels


@contextmanager
def opened(file: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(file, formats=_FORMATS) as image:
            yield image
    except UnidentifiedImageError:
        raise DataError(f"{file} is not an image, or is damaged.") from None
    except Exception as error:  # Pillow's decoders raise all kinds.
        raise DataError(f"cannot read the image {file}: {error}") from None


def _decode(file: Path, channels: int, size: tuple[int, int], all_levels: bool) -> NDArray[Any]:
    with opened(file) as image:
        image.draft(None, (2 * max(size), 2 * max(size)))  # A JPEG decodes faster when smaller.
        ImageOps.exif_transpose(image, in_place=True)
        convert = as_floats if all_levels and is_deep(image) else as_bytes
        return convert(image, channels, size)


def _allocate(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size <= RESIDENT_BYTES:
        return np.empty(shape, dtype)
    with tempfile.TemporaryFile() as file:
        if hasattr(os, "posix_fallocate"):  # Or else a full disk would end the process later.
            os.posix_fallocate(file.fileno(), 0, size)
        return np.memmap(file, dtype, "w+", shape=shape)


def _natural_order(path: Path) -> tuple[str, str]:
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), path.name), path.name


def printable(name: str) -> str:
    """The same text on every file system, whatever bytes the name has there."""
    return unicodedata.normalize("NFC", os.fsencode(name).decode(errors="backslashreplace"))
