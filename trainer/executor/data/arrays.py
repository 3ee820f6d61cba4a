"""What is handed to the Python API, as `Samples`."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from torch import Tensor
from torch.utils.data import TensorDataset

from trainer.errors import DataError
from trainer.plugin.data import DataSet, Samples, Stream
from trainer.plugin.registry import Registry


def as_samples(x: Any, y: Any, registry: Registry) -> Samples | Stream:
    if type(x) is TensorDataset and len(x.tensors) == 2:
        x, y = x.tensors
    offers = (kind.of_object(x) for kind in registry.components(DataSet))
    if known := x if isinstance(x, Samples | Stream) else next(filter(None, offers), None):
        return known
    if isinstance(x, Iterator):
        raise DataError("an iterator can be read only once. Pass an IterableDataset.")
    return Samples(as_arrays(x), None if y is None else as_arrays(y))


def as_arrays(given: Any) -> Any:
    """Samples that differ in shape become an array of arrays."""
    if isinstance(given, Mapping):
        return {name: as_arrays(value) for name, value in given.items()}
    if isinstance(given, Tensor):
        given = given.detach().cpu().to_dense()
        is_narrow = given.is_floating_point() and given.element_size() < 4
        return (given.float() if is_narrow else given).numpy()
    try:
        return np.asanyarray(given)
    except ValueError:
        return np.fromiter(map(as_arrays, given), object)
