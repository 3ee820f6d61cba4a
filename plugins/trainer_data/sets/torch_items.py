"""Reads a torch `Dataset` of `(inputs, labels)` items."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, IterableDataset

from trainer.api import DataError, Samples, Stream

Array = NDArray[Any]

_ITEMS_IN_A_PIECE = 64


def read(given: object) -> Samples | Stream | None:
    if isinstance(given, DataLoader):
        raise DataError("pass the DataLoader's dataset: the config sets the batch size.")
    if isinstance(given, IterableDataset):
        return Stream(lambda number: _pieces(given))
    return _ItemReader(given).samples() if isinstance(given, Dataset) else None


def _pieces(items: Iterable[Any]) -> Iterator[Samples]:
    remaining = iter(items)
    while piece := list(islice(remaining, _ITEMS_IN_A_PIECE)):
        yield Samples(*_sides(piece))


def _sides(items: Sequence[Any]) -> list[Any]:
    """The inputs and, if they have any, the labels of `(inputs, labels)` items."""
    paired = isinstance(items[0], list | tuple)
    sides = list(zip(*items, strict=True)) if paired else [items]
    if len(sides) > 2:
        raise DataError("an item is (inputs, labels). Give several of either as a dict.")
    return [_stacked(side) for side in sides]


def _stacked(values: Sequence[Any]) -> Any:
    """Torch's `default_collate` would take a list of numbers for as many inputs."""
    if isinstance(values[0], Mapping):
        return {name: _stacked([value[name] for value in values]) for name in values[0]}
    arrays = list(map(_as_array, values))
    is_ragged = len({array.shape for array in arrays}) > 1
    return np.fromiter(arrays, object) if is_ragged else np.array(arrays)


def _as_array(value: Any) -> Array:
    if isinstance(value, Tensor):
        is_narrow = value.is_floating_point() and value.element_size() < 4
        value = (value.float() if is_narrow else value).to_dense().numpy(force=True)
    array: Array = np.asanyarray(value)
    return array


class _ItemReader:
    """Reads a batch of items once, for all of its columns."""

    def __init__(self, dataset: Dataset[Any]) -> None:
        if not isinstance(dataset, Sized) or not len(dataset):
            raise DataError("a Dataset needs a length and at least one item.")
        self._dataset, self.length = dataset, len(dataset)
        self._rows: list[int] = []
        self._sides: list[Any] = []

    def samples(self) -> Samples:
        inputs, *labels = [
            {name: _ItemColumn(self, side, name) for name in batch}
            if isinstance(batch, Mapping)
            else _ItemColumn(self, side, None)
            for side, batch in enumerate(self.read([0]))
        ]
        return Samples(inputs, labels[0] if labels else None)

    def read(self, rows: list[int]) -> list[Any]:
        if rows != self._rows:
            self._rows, self._sides = rows, _sides([self._dataset[row] for row in rows])
        return self._sides


class _ItemColumn:
    def __init__(self, reader: _ItemReader, side: int, name: str | None) -> None:
        self._reader, self._side, self._name = reader, side, name
        self.shape = (reader.length, *self.ragged(np.arange(1)).shape[1:])

    def __getitem__(self, rows: Array) -> Array:
        batch = self.ragged(rows)
        shapes = {
            self.shape[1:],
            *(map(np.shape, batch) if batch.dtype == object else [batch.shape[1:]]),
        }
        if len(shapes) > 1:
            first, second = map(list, sorted(shapes)[:2])
            raise DataError(f"the Dataset's items differ in shape: {first} and {second}.")
        return batch

    def ragged(self, rows: Array) -> Array:
        """Samples of any shapes, for padding."""
        batch = self._reader.read(rows.tolist())[self._side]
        return np.asarray(batch if self._name is None else batch[self._name])
