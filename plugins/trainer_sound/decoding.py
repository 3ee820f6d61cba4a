"""From a recording's file to one channel of a given rate and length."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray

from trainer.api import DataError

Wave = NDArray[np.float32]
#: Beyond this, integers have been saved as floats without being scaled.
_HIGHEST_PEAK = 50


@contextmanager
def opened(file: Path) -> Iterator[Any]:
    try:
        with file.open("rb") as raw, soundfile.SoundFile(raw.fileno(), closefd=False) as sound:
            yield sound
    except soundfile.SoundFileError:
        raise DataError(f"{file} is not a recording, or is damaged.") from None
    except OSError as error:
        raise DataError(f"cannot read {file}: {error.strerror}.") from None


def decode(file: Path, rate: int, length: int, keep: str) -> tuple[Wave, bool]:
    """And whether it was longer. No more than twice `length` of it is held at a time."""
    with opened(file) as sound:
        own_length = max(round(length * sound.samplerate / rate), 1)
        blocks = _blocks(sound, own_length, file)
        if (part := next(blocks, None)) is None:
            raise DataError(f"{file} holds no sound.")
        # A file that a codec has lengthened by a few frames is not worth a remark.
        is_cut = sound.frames > 1.05 * own_length
        part = _loudest(part, blocks) if keep == "loudest" else part
        clip = soxr.resample(part, sound.samplerate, rate) if sound.samplerate != rate else part
    missing = max(length - len(clip), 0)
    return np.pad(clip[:length], (missing // 2, missing - missing // 2)), is_cut


def as_wav(clip: Wave, rate: int) -> bytes:
    file = io.BytesIO()
    soundfile.write(file, clip.clip(-1, 1), rate, "PCM_16", format="WAV")
    return file.getvalue()


def _blocks(sound: Any, length: int, file: Path) -> Iterator[Wave]:
    """Each is the mean of the channels."""
    while len(block := sound.read(length, "float32", always_2d=True)):
        if not np.isfinite(peak := np.abs(block).max()):
            raise DataError(f"{file} holds NaN or infinity.")
        if peak > _HIGHEST_PEAK:
            raise DataError(f"{file} has values up to {peak:,.0f}, and full scale is 1.")
        yield block.mean(1)


def _loudest(first: Wave, others: Iterator[Wave]) -> Wave:
    """The stretch, as long as the first block, that has the most energy."""
    best, most, before, length = first, -1.0, first, len(first)
    for block in others:
        both = np.concatenate([before, block])
        totals = np.concatenate([[0], np.square(both, dtype=np.float64).cumsum()])
        energies = totals[length:] - totals[:-length]
        if energies[start := int(energies.argmax())] > most:
            best, most = both[start : start + length], energies[start]
        before = both[-length:]
    return best
