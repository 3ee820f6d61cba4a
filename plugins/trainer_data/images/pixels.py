"""Turns an opened image into pixels of a given size and number of channels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

#: The width and the height.
Size = tuple[int, int]

MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}

_WHITE = 255
#: 65,535 is white, and an 8-bit image that was saved with 16 keeps its values.
_LEVELS_PER_STEP = 257


def is_deep(image: Image.Image) -> bool:
    """Whether it is grey of more than 8 bits, which Pillow would clip to convert it."""
    return image.mode.startswith(("I", "F"))


def fitted_box(given: Size, wanted: Size, resize: str) -> tuple[int, int, int, int]:
    """Where an image of the `given` size lies in the `wanted` one: left, top, right, bottom."""
    if resize != "pad":
        return (0, 0, *wanted)
    factor = min(wanted[0] / given[0], wanted[1] / given[1])
    width, height = (max(1, round(side * factor)) for side in given)
    left, top = (wanted[0] - width) // 2, (wanted[1] - height) // 2
    return left, top, left + width, top + height


def as_bytes(image: Image.Image, channels: int, size: Size, resize: str) -> NDArray[Any]:
    """`H:W:C`. Of 16 bits, the upper 8 are kept."""
    if image.mode == "F":
        raise ValueError("its pixels are floats, and this run reads images with 8 bits.")
    if is_deep(image):
        image = Image.fromarray((np.asarray(image).clip(0, 2**16 - 1) >> 8).astype(np.uint8))
    mode = MODES[channels]
    if image.has_transparency_data and not mode.endswith("A"):
        paper = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(paper, image.convert("RGBA"))
    return _resized(image.convert(mode), size, resize)


def as_floats(image: Image.Image, channels: int, size: Size, resize: str) -> NDArray[Any]:
    """`H:W:C` with all levels of a deep image. Its mode alone decides the scale."""
    stored = np.asarray(image)
    if not np.isfinite(stored).all():
        raise ValueError("it holds NaN or infinity.")
    grey = stored if image.mode == "F" else stored / _LEVELS_PER_STEP
    opaque = stored != image.info.get("transparency")
    if MODES[channels].endswith("A"):
        planes = [grey] * (channels - 1) + [opaque * _WHITE]
    else:
        planes = [np.where(opaque, grey, _WHITE)] * channels
    images = (Image.fromarray(plane.astype(np.float32)) for plane in planes)
    return np.dstack([_resized(plane, size, resize) for plane in images])


def _resized(image: Image.Image, size: Size, resize: str) -> NDArray[Any]:
    if resize == "crop":
        return np.atleast_3d(np.asarray(ImageOps.fit(image, size, Image.Resampling.BILINEAR)))
    left, top, right, bottom = fitted_box(image.size, size, resize)
    inner = image.resize((right - left, bottom - top), Image.Resampling.BILINEAR)
    margins = (top, size[1] - bottom), (left, size[0] - right), (0, 0)
    pixels = np.atleast_3d(np.asarray(inner))
    return np.pad(pixels, margins) if inner.size != size else pixels
