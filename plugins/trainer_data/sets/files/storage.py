"""Holds decoded samples: in memory while they are few, and otherwise in a temporary file."""

import math
import tempfile
import weakref

import numpy as np

from trainer.api import Column, RunError
from trainer_data.encoders.cells import Array

#: The samples of one input stay in memory up to this size.
RESIDENT_BYTES = 500 * 10**6


class Store:
    """Takes up to `count` samples of one shape. A wider type than the first's widens all."""

    def __init__(self, count: int) -> None:
        self._count, self._filled = count, 0
        self._rows: Array | _OnDisk | None = None

    def append(self, sample: Array) -> None:
        if self._rows is None or not np.can_cast(sample.dtype, self._rows.dtype):
            earlier, self._rows = self._rows, _room_for((self._count, *sample.shape), sample.dtype)
            for row in range(self._filled) if earlier is not None else ():
                self._rows[row] = earlier[np.array([row])][0]  # type: ignore[index]
        self._rows[self._filled] = sample
        self._filled += 1

    def column(self) -> Column:
        assert self._rows is not None
        if isinstance(self._rows, np.ndarray):
            return self._rows[: self._filled]
        self._rows.shape = (self._filled, *self._rows.shape[1:])
        return self._rows


class _OnDisk:
    """Not a mapped file, whose pages would count as the memory of the process."""

    repeatable = True

    def __init__(self, shape: tuple[int, ...], dtype: np.dtype) -> None:
        self.shape, self.dtype = shape, dtype
        self._row_bytes = math.prod(shape[1:]) * dtype.itemsize
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def __setitem__(self, row: int, sample: Array) -> None:
        try:
            self._file.seek(row * self._row_bytes)
            self._file.write(sample.astype(self.dtype).tobytes())
            self._file.flush()
        except OSError as error:
            raise RunError(
                f"the decoded files need {self.shape[0] * self._row_bytes // 10**6:,} MB in "
                f"{tempfile.gettempdir()}: {error.strerror}. The variable TMPDIR names another "
                "folder."
            ) from None

    def __getitem__(self, rows: Array) -> Array:
        samples = np.empty((len(rows), *self.shape[1:]), self.dtype)
        for sample, row in zip(samples, rows.tolist(), strict=True):
            self._file.seek(row * self._row_bytes)
            self._file.readinto(sample)
        return samples


def _room_for(shape: tuple[int, ...], dtype: np.dtype) -> Array | _OnDisk:
    fits = math.prod(shape) * dtype.itemsize <= RESIDENT_BYTES
    return np.empty(shape, dtype) if fits else _OnDisk(shape, dtype)
