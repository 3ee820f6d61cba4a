"""Decides which class each value in a set of masks stands for."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from trainer.api import DataError, listing, warn
from trainer_data.images.masks import Value

#: Where a run remembers the value of each class.
STORED = "mask_values"

_BLACK, _WHITE = Value(0, 0), Value(0xFFFFFF, 255)
#: More levels of grey than this, for two classes, are blurred edges.
_MOST_SHARP_LEVELS = 16


class MaskClasses:
    def __init__(
        self,
        found: Mapping[Value, Path],
        units: int,
        ignored: float | None = None,
        stored: Sequence[Sequence[Any]] | None = None,
    ) -> None:
        """`found` is `MaskReader.values`. One unit tells two classes apart."""
        counted = [value for value in found if ignored is None or value.number != ignored]
        blurred = units <= 2 and are_blurred(counted)
        if blurred:
            warn(f"the masks have {len(counted)} levels of grey. Those above 127 are the object.")
        classes = [Value(*value) for value in stored or ()]
        classes = classes or ([_BLACK, _WHITE] if blurred else _for_units(counted, found, units))
        numbers = {value: _class_of(value, classes, blurred) for value in counted}
        for value in (value for value, number in numbers.items() if number is None):
            raise DataError(
                f"{found[value]} has the value {_name(value)}, which is not one of the model's "
                f"classes: {listing(map(_name, classes))}."
            )
        self.names = list(map(_name, classes))
        self.stored = list(map(list, classes))
        #: By id. What `resize = pad` adds is the first class, unless it can be ignored.
        self.numbers = np.array([ignored or 0, *(numbers.get(value, ignored) for value in found)])


def are_blurred(values: Collection[Value]) -> bool:
    """Classes that are numbered in grey stay dark."""
    are_grey = all(map(_is_grey, values))
    return are_grey and len(values) > _MOST_SHARP_LEVELS and max(values).colour > 0x808080


def distinct_classes(values: Collection[Value]) -> list[Value]:
    """By their numbers if all files agree on those, and otherwise by their colours."""
    colours, numbers = {value.colour for value in values}, {value.number for value in values}
    if None not in numbers and len(numbers) == len(values):
        return sorted(values, key=lambda value: value.number or 0)
    are_grey = all(map(_is_grey, values))
    return [Value(colour, colour & 255 if are_grey else None) for colour in sorted(colours)]


def _for_units(values: Collection[Value], files: Mapping[Value, Path], units: int) -> list[Value]:
    classes, count = distinct_classes(values), max(units, 2)
    by_number = {value.number: value for value in classes}
    if len(classes) > 1 and by_number.keys() <= set(range(count)):
        return [by_number.get(n, Value(n * 0x010101, n)) for n in range(count)]
    if len(classes) == count:
        return classes
    last = next(
        (file for v, file in files.items() if classes and v.colour == classes[-1].colour), ""
    )
    raise DataError(
        f"the masks have {len(classes)} different values ({listing(map(_name, classes))}), and the "
        f"model has {count} classes. One with the last is {last}. If a value marks what should "
        "not count, set ignore_label in [model]."
    )


def _class_of(value: Value, classes: Sequence[Value], blurred: bool) -> int | None:
    if blurred and classes == [_BLACK, _WHITE]:
        return int(value.colour & 255 > 127)
    if value in classes:
        return classes.index(value)
    return next((n for n, other in enumerate(classes) if other.colour == value.colour), None)


def _is_grey(value: Value) -> bool:
    return value.colour == (value.colour & 255) * 0x010101


def _name(value: Value) -> str:
    return f"#{value.colour:06x}" if value.number is None else str(value.number)
