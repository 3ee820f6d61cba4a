"""Turns a table's columns into inputs: a number as it is, a category as a flag per value."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from trainer.api import CellForm, DataError, warn
from trainer_data.encoders.cells import Array, Cells
from trainer_data.encoders.classes import UNKNOWN, in_order


@dataclass(frozen=True)
class Feature:
    """A column, and what the training rows showed of it."""

    name: str
    #: `None` for a column of numbers.
    categories: Sequence[str] | None = None
    #: What stands in for a missing number.
    mean: float | None = None

    @property
    def form(self) -> CellForm:
        return "numbers" if self.categories is None else "text"

    @property
    def width(self) -> int:
        return 1 if self.categories is None else len(self.categories)


def learn_feature(cells: Cells, name: str, rows: Array, *, categorical: bool) -> Feature:
    if categorical:
        distinct, codes = cells.words(name)
        categories = in_order(filter(None, (distinct[code] for code in np.unique(codes[rows]))))
        warn_of_case_twins(categories, cells, name)
        return Feature(name, categories)
    values = cells.numbers(name, " If the column holds categories, list it in categorical.")[rows]
    if np.isnan(values).all():
        raise DataError(
            f'{cells.table.source}: the column "{name}" is empty in the training rows. '
            "Leave it out with ignore."
        )
    return Feature(name, mean=float(np.nanmean(values)))


def encode(cells: Cells, features: Sequence[Feature], dtype: str) -> Array:
    """A row of inputs for each row of the table. An unknown category sets none of its flags."""
    shape = cells.table.rows, sum(feature.width for feature in features)
    inputs = np.zeros(shape, dtype)
    start = 0
    for feature in features:
        name = cells.table.find(feature.name)
        if feature.categories is None and dtype == "int64":
            inputs[:, start] = cells.integers(name)
        elif feature.categories is None:
            inputs[:, start] = np.nan_to_num(cells.numbers(name), nan=feature.mean or 0)
        else:
            places = cells.places(name, feature.categories)
            known = places != UNKNOWN
            inputs[known, start + places[known]] = 1
            if (new := ~known & ~cells.empty(name, among_numbers=False)).any():
                warn(
                    f"{cells.describe(name, int(new.argmax()))} is not in the training rows, so "
                    f"it counts as none of their categories. Such cells: {new.sum():,}."
                )
        start += feature.width
    return inputs


def column_kinds(features: Sequence[Feature]) -> list[Literal["number", "flag"]]:
    return ["number" if f.categories is None else "flag" for f in features for _ in range(f.width)]


def warn_of_case_twins(words: Iterable[str], cells: Cells, name: str) -> None:
    words = list(words)
    uses = Counter(word.casefold() for word in words)
    if twins := sorted((word for word in words if uses[word.casefold()] > 1), key=str.casefold):
        warn(
            f'{cells.table.source}: "{twins[0]}" and "{twins[1]}" in the column "{name}" differ '
            "only in letter case, and count as two."
        )
