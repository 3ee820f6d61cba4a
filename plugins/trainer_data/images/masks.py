"""Reads masks as the values that they hold, and writes predicted ones."""

import io
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, PngImagePlugin

from trainer.api import ConfigError, DataError
from trainer_data.images.decoding import opened, upright_size
from trainer_data.images.pixels import fitted_box, is_deep

#: The id of what `resize = pad` adds around a mask.
BORDER = 0
#: Room for each level of grey, with a palette and without.
_MOST_VALUES = 1024
#: The share by which the aspect of a mask may differ from its image's.
_SAME_ASPECT = 0.05
#: A predicted mask says that it is one, so that no other file is replaced by the next.
_MARK = "Comment", "A mask predicted by trainer"


class Value(NamedTuple):
    """What a pixel of a mask is."""

    #: As `0xRRGGBB`.
    colour: int
    #: Its level of grey, or its place in the file's palette.
    number: int | None


class MaskReader:
    """Gives each value an id, in any number of threads."""

    def __init__(self, size: tuple[int, int], resize: str) -> None:
        self._size, self._resize = size[::-1], resize
        self.pixels = size[0] * size[1]
        self._ids: dict[Value, int] = {}
        self._lock = threading.Lock()
        #: In the order of their ids, which count from 1: each value, and a file that has it.
        self.values: dict[Value, Path] = {}
        #: The values that fill an area somewhere, and do not just run along an edge.
        self.solid: set[Value] = set()
        #: The values that share a file with at least two others.
        self.in_company: set[Value] = set()

    def read(self, file: Path, image: Path) -> NDArray[Any]:
        """`H:W`, resized as that image is."""
        size = upright_size(image)
        with opened(file) as mask:
            ImageOps.exif_transpose(mask, in_place=True)
            if abs(mask.width * size[1] / (mask.height * size[0]) - 1) > _SAME_ASPECT:
                raise DataError(
                    f"{file} is {mask.width} x {mask.height}, and its image {size[0]} x {size[1]}."
                )
            left, top, right, bottom = fitted_box(size, self._size, self._resize)
            small = mask.resize((right - left, bottom - top), Image.Resampling.NEAREST)
            values, places = _distinct_values(small)
        ids = np.full(self._size[::-1], BORDER, np.uint16)
        ids[top:bottom, left:right] = self._ids_of(values, file)[places]
        self.solid.update([values[place] for place in _surrounded(places)])
        self.in_company.update(values if len(values) > 2 else [])
        return ids

    def _ids_of(self, values: Sequence[Value], file: Path) -> NDArray[Any]:
        with self._lock:
            if len({*self._ids, *values}) > _MOST_VALUES:
                raise ConfigError(  # No single file is to blame, so none is skipped.
                    f"with {file}, the masks have over {_MOST_VALUES:,} colours. Each class needs "
                    "one colour, which saving as JPEG or smooth resizing does not keep."
                )
            for value in values:
                self._ids.setdefault(value, len(self._ids) + 1)
                self.values[value] = min(self.values.get(value, file), file)
            return np.array([self._ids[value] for value in values])


def _surrounded(places: NDArray[Any]) -> NDArray[Any]:
    """The values of the pixels whose four neighbours are like them."""
    inner = places[1:-1, 1:-1]
    neighbours = places[:-2, 1:-1], places[2:, 1:-1], places[1:-1, :-2], places[1:-1, 2:]
    return np.unique(inner[(np.stack(neighbours) == inner).all(0)])


def _distinct_values(mask: Image.Image) -> tuple[list[Value], NDArray[Any]]:
    """And the place of each pixel among them. What is transparent is black."""
    if is_deep(mask):
        levels = np.asarray(mask)
        if not np.array_equal(levels, levels.astype(np.uint8)):
            raise ValueError("a mask's values must be whole numbers from 0 to 255")
        mask = Image.fromarray(levels.astype(np.uint8))
    red, green, blue, alpha = np.moveaxis(np.asarray(mask.convert("RGBA"), np.int64), -1, 0)
    colours = np.where(alpha > 127, red << 16 | green << 8 | blue, 0)
    numbers = np.where(colours == (colours & 255) * 0x010101, colours & 255, -1)
    numbers = np.asarray(mask, np.int64) if mask.mode == "P" else numbers
    codes, places = np.unique((numbers + 1) << 24 | colours, return_inverse=True)
    values = [Value(c & 0xFFFFFF, (c >> 24) - 1 if c >> 24 else None) for c in codes.tolist()]
    return values, places.reshape(colours.shape)


def as_mask_file(
    scores: NDArray[Any], classes: Sequence[Value], size: tuple[int, int], resize: str
) -> bytes:
    """A PNG of `size`, with the values of the best class of each pixel of `H:W:C`."""
    box = fitted_box(size, scores.shape[1::-1], resize)
    best, winners = np.full(size[::-1], -np.inf, np.float32), np.zeros(size[::-1], np.uint8)
    palette = np.zeros((256, 3), np.uint8)
    for place, (colour, number) in enumerate(classes):
        number = place if number is None else number
        plane = Image.fromarray(scores[..., place]).crop(box)
        score = np.asarray(plane.resize(size, Image.Resampling.BILINEAR))
        winners[score > best], palette[number] = number, list(colour.to_bytes(3))
        best = np.maximum(best, score)
    mask, file = Image.fromarray(winners), io.BytesIO()
    if any(number is None or colour != number * 0x010101 for colour, number in classes):
        mask.putpalette(palette.tobytes())
    notes = PngImagePlugin.PngInfo()
    notes.add_text(*_MARK)
    mask.save(file, "PNG", pnginfo=notes)
    return file.getvalue()


def is_predicted(file: Path) -> bool:
    with suppress(DataError), opened(file) as mask:
        return _MARK in mask.info.items()
    return False
