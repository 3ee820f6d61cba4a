"""Mixes a stream's rows through a buffer."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from trainer_data.encoders.cells import Array

#: Arrays with the same number of rows.
Rows = Sequence[Array]

_USUAL_BYTES = 100 * 10**6
#: A larger piece would flush the buffer in one go, and be copied whole.
_TURNS = 8


def shuffled(
    pieces: Iterable[Rows], size: int | None, random: np.random.RandomState
) -> Iterator[Rows]:
    """Each row that comes takes the place of a random one, which leaves."""
    buffer: list[Array] = []
    filled = 0
    for piece in pieces:
        if not buffer:
            size = size or max(1, _USUAL_BYTES // sum(x[:1].nbytes for x in piece))
            buffer = [np.empty((size, *x.shape[1:]), x.dtype) for x in piece]
        capacity, turn = len(buffer[0]), -(-len(buffer[0]) // _TURNS)
        room = min(capacity - filled, len(piece[0]))
        _put(buffer, slice(filled, filled + room), [x[:room] for x in piece])
        filled += room
        for start in range(room, len(piece[0]), turn):
            coming = [x[start : start + turn] for x in piece]
            places = random.permutation(capacity)[: len(coming[0])]
            yield [x.take(places, 0) for x in buffer]
            _put(buffer, places, coming)
    for places in np.array_split(random.permutation(filled), _TURNS):
        if len(places):
            yield [x.take(places, 0) for x in buffer]


def _put(buffer: Rows, places: slice | Array, rows: Rows) -> None:
    for stored, values in zip(buffer, rows, strict=True):
        stored[places] = values
