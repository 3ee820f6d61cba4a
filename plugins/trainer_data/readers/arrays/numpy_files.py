"""Reads `.npy` and `.npz` files. Nothing in them is unpickled."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trainer.api import DataError, normal_name

_DAMAGE = (ValueError, EOFError, SyntaxError, TokenError, zipfile.BadZipFile, zlib.error)


class Archive:
    """An `.npz` file. Only the arrays that are asked for are read."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with _reading(path), zipfile.ZipFile(path) as archive:
            self._members = {normal_name(n.removesuffix(".npy")): n for n in archive.namelist()}
        self.names = list(self._members)

    def read(self, name: str) -> NDArray[Any]:
        with (
            _reading(self.path),
            zipfile.ZipFile(self.path) as archive,
            archive.open(self._members[name]) as file,
        ):
            return np.lib.format.read_array(file, allow_pickle=False)


def map_array(path: Path) -> NDArray[Any]:
    with _reading(path):
        return np.lib.format.open_memmap(path, mode="r")


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise DataError(f"{path} does not fit in memory. Use .npy files, of any size.") from None
    except _DAMAGE as error:
        if "object" in str(error).lower():
            raise DataError(f"{path} holds Python objects. Save arrays of numbers.") from None
        raise DataError(f"{path} is not a whole {path.suffix} file: {error}.") from None
