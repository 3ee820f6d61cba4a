"""Chooses the validation rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from trainer.errors import DataError


def split_rows(
    count: int, classes: NDArray[Any] | None, share: float, fold: tuple[int, int] | None = None
) -> tuple[NDArray[Any], NDArray[Any]]:
    if fold:
        order = np.random.RandomState(1).permutation(count)
        order = order if classes is None else order[np.argsort(classes[order], kind="stable")]
        rest = np.setdiff1d(order, order[fold[0] :: fold[1]])  # Each class is dealt out in turn.
        train, valid = split_rows(len(rest), None if classes is None else classes[rest], share)
        return rest[train], rest[valid]
    if not share:
        return np.arange(count), np.arange(0)
    if count < 2:
        raise DataError(f"validation_split needs at least 2 samples, and found {count}.")
    # The legacy generator is the one whose numbers NumPy promises to keep.
    order = np.random.RandomState(0).permutation(count)
    if classes is not None:
        _, group, sizes = np.unique(classes[order], return_inverse=True, return_counts=True)
        rank = np.empty(count)
        rank[np.argsort(group, kind="stable")] = np.arange(count)
        rank -= (np.cumsum(sizes) - sizes)[group]
        order = order[np.argsort(np.where(rank, (rank + 0.5) / sizes[group], 0), kind="stable")]
    cut = count - min(max(1, round(count * share)), count - 1)
    return np.sort(order[:cut]), np.sort(order[cut:])
