"""Decides which unit of the output stands for which class name."""

import re
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trainer.api import DataError, Port, listing

#: The position of a word that is not among the known ones.
UNKNOWN = -1


def in_order(words: Iterable[str]) -> list[str]:
    """Numbers by value, and anything else by code point, as scikit-learn and torchvision do."""
    ordered = sorted(words)
    numbers = all(re.fullmatch(r"[-+]?[0-9]+(\.[0-9]+)?", word) for word in ordered)
    return sorted(ordered, key=float) if numbers else ordered


def name_classes(found: Collection[str], port: Port, source: str) -> list[str]:
    """A name for each unit of `port`. A single unit tells two classes apart."""
    units = port.spec.size
    if units == 1 and port.task == "classes":
        raise DataError(f'a softmax needs a unit for each class, and "{port.name}" has only one.')
    numbered = [str(unit) for unit in range(max(units, 2))]
    if set(found) <= set(numbered):
        return numbered
    if len(found) != len(numbered):
        raise DataError(
            f"{source} has {len(found)} classes ({listing(in_order(found))}), and the output "
            f'"{port.name}" has {units} {"units" if units > 1 else "unit"}. '
            "It needs one for each class."
        )
    return in_order(found)


def positions(words: Iterable[str], known: Sequence[str]) -> NDArray[Any]:
    """Where each word is in `known`, in another letter case if need be."""
    places = {word.casefold(): place for place, word in enumerate(known)}
    exact = {word: place for place, word in enumerate(known)}
    found = [exact.get(word, places.get(word.casefold(), UNKNOWN)) for word in words]
    return np.array(found, np.int64)
