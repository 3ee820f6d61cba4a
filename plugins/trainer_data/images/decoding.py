"""From an image's file to pixels at the size of the model's input, and back to a picture."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from trainer.api import DataError
from trainer_data.images.pixels import as_bytes, as_floats, is_deep

#: Pillow goes by a file's content, and hands some other formats to outside programs.
_FORMATS = ("BMP", "GIF", "JPEG", "PNG", "PPM", "TIFF", "WEBP")
#: The EXIF orientations from this one on exchange the height and the width.
_FIRST_TURNED = 5


@contextmanager
def opened(file: Path) -> Iterator[Image.Image]:
    try:
        # Given a path, Pillow maps some TIFF files to memory, and then turns them wrongly.
        with file.open("rb") as stream, Image.open(stream, formats=_FORMATS) as image:
            yield image
    except UnidentifiedImageError:
        raise DataError(f"{file} is not an image, or is damaged.") from None
    except DataError:
        raise
    except Exception as error:  # Pillow's decoders raise all kinds.
        reason = str(getattr(error, "strerror", None) or error).rstrip(".")
        raise DataError(f"cannot read the image {file}: {reason}.") from None


def decode(file: Path, shape: tuple[int, int, int], resize: str, all_levels: bool) -> NDArray[Any]:
    """`C:H:W`. Bytes, unless the image has more levels and those are to be kept."""
    channels, height, width = shape
    with opened(file) as image:
        least = 2 * max(height, width)
        image.draft(None, (least, least))  # A JPEG decodes faster when smaller.
        ImageOps.exif_transpose(image, in_place=True)
        convert = as_floats if all_levels and is_deep(image) else as_bytes
        return convert(image, channels, (width, height), resize).transpose(2, 0, 1)


def upright_size(file: Path) -> tuple[int, int]:
    """The width and the height, as a viewer shows it."""
    with opened(file) as image:
        is_turned = image.getexif().get(ExifTags.Base.Orientation, 1) >= _FIRST_TURNED
        return ImageOps.exif_transpose(image).size if is_turned else image.size


def as_png(sample: NDArray[Any]) -> bytes:
    """Of `C:H:W`. A deep image is stretched to its own range, since it may use little of all."""
    if sample.dtype != np.uint8:
        sample = (sample - sample.min()) * (255 / (np.ptp(sample) or 1))
    pixels = np.moveaxis(sample.astype(np.uint8), 0, -1)
    file = io.BytesIO()
    Image.fromarray(pixels[..., 0] if len(sample) == 1 else pixels).save(file, "PNG")
    return file.getvalue()
