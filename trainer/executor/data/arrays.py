"""Arrays, tensors and torch data sets that are handed to the Python API, as `Samples`."""

from collections.abc import Mapping, Sequence, Sized
from typing import Any

import numpy as np
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, IterableDataset, TensorDataset

from trainer.errors import DataError
from trainer.executor.data.feed import Array
from trainer.plugin.data import Samples


def as_samples(x: Any, y: Any = None) -> Samples:
    if isinstance(x, DataLoader):
        raise DataError("pass the DataLoader's dataset: the config sets the batch size.")
    if type(x) is TensorDataset and len(x.tensors) == 2:
        x, y = x.tensors
    elif isinstance(x, Dataset):
        return _ItemReader(x).samples()
    return Samples(_arrays(x), None if y is None else _arrays(y))


def _arrays(given: Any) -> Any:
    if isinstance(given, Mapping):
        return {name: _arrays(value) for name, value in given.items()}
    if isinstance(given, Tensor):
        given = given.detach().cpu().to_dense()
        return (given.float() if given.is_floating_point() else given).numpy()
    try:
        return np.asanyarray(given)
    except ValueError as error:
        raise DataError(f"expected an array: {error}") from None


def _stacked(values: Sequence[Any]) -> Any:
    """Torch's `default_collate` would take a list of numbers for as many inputs."""
    if isinstance(values[0], Mapping):
        return {name: _stacked([value[name] for value in values]) for name in values[0]}
    arrays = [_arrays(value) for value in values]
    if len(shapes := {array.shape for array in arrays}) > 1:
        raise _unequal_items(*sorted(shapes)[:2])
    return np.array(arrays)


def _unequal_items(first: Sequence[int], second: Sequence[int]) -> DataError:
    return DataError(f"the Dataset's items differ in shape: {list(first)} and {list(second)}.")


class _ItemReader:
    """Reads a batch of `(inputs, labels)` items once, for all of its columns."""

    def __init__(self, dataset: Dataset[Any]) -> None:
        if isinstance(dataset, IterableDataset):
            raise DataError("an IterableDataset cannot be shuffled. Use one with __getitem__.")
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
            items = [self._dataset[row] for row in rows]
            paired = isinstance(items[0], list | tuple)
            sides = list(zip(*items, strict=True)) if paired else [items]
            if len(sides) > 2:
                raise DataError("an item is (inputs, labels). Give several of either as a dict.")
            self._rows, self._sides = rows, [_stacked(side) for side in sides]
        return self._sides


class _ItemColumn:
    def __init__(self, reader: _ItemReader, side: int, name: str | None) -> None:
        self._reader, self._side, self._name = reader, side, name
        self.shape = (reader.length, *self._read([0]).shape[1:])

    def __getitem__(self, rows: Array) -> Array:
        batch = self._read(rows.tolist())
        if batch.shape[1:] != self.shape[1:]:
            raise _unequal_items(self.shape[1:], batch.shape[1:])
        return batch

    def _read(self, rows: list[int]) -> Array:
        batch = self._reader.read(rows)[self._side]
        return np.asarray(batch if self._name is None else batch[self._name])
