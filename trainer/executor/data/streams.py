"""Reads data of unknown length."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any

import numpy as np

from trainer.errors import DataError
from trainer.executor.runtime.process_state import seeded
from trainer.plugin.data import Samples, Stream

#: Preprocessing is learnt from the pieces that hold about this many samples.
_FIRST_SAMPLES = 2000


@dataclass(frozen=True, kw_only=True)
class StreamStart(Samples):
    """The first samples of a stream, and the way to all of them."""

    pieces: Callable[[int], Iterator[Samples]]


def opened(data: Samples | Stream, seed: int) -> Samples:
    if isinstance(data, Samples):
        return data
    if data.survey:
        return StreamStart(**vars(data.survey), pieces=partial(_pieces, data, seed))
    first, samples = [], 0
    for piece in _pieces(data, seed, 0):
        first.append(piece)
        inputs = piece.inputs
        samples += (next(iter(inputs.values())) if isinstance(inputs, Mapping) else inputs).shape[0]
        if samples >= _FIRST_SAMPLES:
            break
    if not first:
        raise DataError("the stream has no samples.")
    sides = {s: _joined([getattr(p, s) for p in first]) for s in ("inputs", "labels", "weights")}
    return StreamStart(**vars(first[0]) | sides, pieces=partial(_pieces, data, seed))


def _pieces(stream: Stream, seed: int, number: int) -> Iterator[Samples]:
    # Each piece has its own seed, so that reading a pass again gives the same random samples.
    with seeded(f"{seed} pass {number}"):
        remaining = iter(stream.open(number))
    for index in count():
        with seeded(f"{seed} pass {number} piece {index}"):
            piece = next(remaining, None)
        if piece is None:
            return
        yield piece


def _joined(parts: list[Any]) -> Any:
    if parts[0] is None:
        return None
    if isinstance(parts[0], Mapping):
        return {name: _joined([part[name] for part in parts]) for name in parts[0]}
    arrays = [np.asarray(part[np.arange(part.shape[0])]) for part in parts]
    if len({array.shape[1:] for array in arrays}) == 1:
        return np.concatenate(arrays)
    return np.fromiter((sample for array in arrays for sample in array), object)
