"""Turns an opened image into pixels of a given size and number of channels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}

_WHITE = 255
#: 65,535 is white, and an 8-bit image that was saved with 16 keeps its values.
_LEVELS_PER_STEP = 257


def is_deep(image: Image.Image) -> bool:
    """Whether it is grey of more than 8 bits, which Pillow would clip to convert it."""
    return image.mode.startswith(("I", "F"))


def as_bytes(image: Image.Image, channels: int, size: tuple[int, int]) -> NDArray[Any]:
    """`H:W:C`. Of 16 bits, the upper 8 are kept."""
    if image.mode == "F":
        raise ValueError("its pixels are floats, and this run reads images with 8 bits.")
    if is_deep(image):
        image = Image.fromarray((np.asarray(image).clip(0, 2**16 - 1) >> 8).astype(np.uint8))
    mode = MODES[channels]
    if image.has_transparency_data and not mode.endswith("A"):
        paper = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(paper, image.convert("RGBA"))
    return _resized(image.convert(mode), size)


def as_floats(image: Image.Image, channels: int, size: tuple[int, int]) -> NDArray[Any]:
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
    return np.dstack([_resized(Image.fromarray(p.astype(np.float32)), size) for p in planes])


def _resized(image: Image.Image, size: tuple[int, int]) -> NDArray[Any]:
    return np.atleast_3d(np.asarray(image.resize(size, Image.Resampling.BILINEAR)))
