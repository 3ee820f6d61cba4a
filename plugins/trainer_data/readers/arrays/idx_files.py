"""Reads IDX files: two zero bytes, a type, a rank, the axes' lengths, and big-endian values."""

import gzip
import math
import struct
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from numpy.typing import NDArray

from trainer.api import DataError

_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_GZIP_MAGIC = b"\x1f\x8b"


def read_array(path: Path) -> NDArray[Any]:
    with path.open("rb") as raw:
        file = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(_GZIP_MAGIC) else raw
        try:
            zeros, kind, rank = struct.unpack(">HBB", file.read(4))
            if zeros or kind not in _TYPES or not 0 < rank < 32:
                raise DataError(f"{path} is not an IDX file.")
            shape = struct.unpack(f">{rank}I", file.read(4 * rank))
            size = math.prod(shape) * np.dtype(_TYPES[kind]).itemsize
            if max(size, *shape) > psutil.virtual_memory().total:
                raise DataError(f"{path} is of {list(shape)}, which does not fit in memory.")
            values = file.read(size + 1)
        except (struct.error, EOFError, zlib.error, gzip.BadGzipFile):
            raise DataError(f"{path} is cut short or damaged.") from None
    if len(values) != size:
        than = "shorter" if len(values) < size else "longer"
        raise DataError(f"{path} is {than} than its header says, which is {list(shape)}.")
    if not size:
        raise DataError(f"{path} holds no values.")
    return np.frombuffer(values, _TYPES[kind]).reshape(shape)


def labels_beside(images: Path) -> Path:
    name = images.name.replace("images", "labels").replace("idx3", "idx1").removesuffix(".gz")
    if "images" in images.name:
        for path in (images.with_name(name), images.with_name(f"{name}.gz")):
            if path.exists():
                return path
    raise DataError(
        f'found no labels beside {images}. Name their file with the key labels, or with "labels" '
        'in place of "images" in its name.'
    )
