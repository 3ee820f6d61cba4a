"""Decides which class each value in a set of masks stands for."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from trainer.api import DataError, listing, warn
from trainer_data.images.masks import MaskReader, Value
from trainer_data.readers.suffixes import JPEG_SUFFIXES, has_suffix

#: Where a run remembers the value of each class.
STORED = "mask_values"

_BLACK, _WHITE = Value(0, 0), Value(0xFFFFFF, 255)
#: So few levels of grey are classes, even if some of them are only outlines.
_MOST_THIN_CLASSES = 4
#: The levels that JPEG does not make of a black or a white area.
_MIDDLE_LEVELS = range(32, 224)


class MaskClasses:
    def __init__(
        self,
        reader: MaskReader,
        units: int,
        ignored: float | None = None,
        stored: Sequence[Sequence[Any]] | None = None,
    ) -> None:
        """`reader` has read all the masks. One unit tells two classes apart."""
        found = reader.values
        counted = [value for value in found if ignored is None or value.number != ignored]
        blurred = units <= 2 and are_blurred(counted, reader.solid)
        if blurred:
            warn(f"the masks have {len(counted)} levels of grey. Those above 127 are the object.")
        else:
            _refuse_lossy(found)
        classes = [Value(*value) for value in stored or ()]
        if not classes:
            classes = [_BLACK, _WHITE] if blurred else _for_units(counted, found, units, ignored)
        numbers = {value: _class_of(value, classes, blurred) for value in counted}
        for value in (value for value, number in numbers.items() if number is None):
            raise DataError(
                f"{found[value]} has the value {_name(value)}, which is not one of the model's "
                f"classes: {listing(map(_name, classes))}."
            )
        for value in (value for value, number in numbers.items() if number == ignored):
            raise DataError(
                f"ignore_label = {ignored:g} would leave out the value {_name(value)} too, as the "
                "class of that number. Give the output one more channel, for the ignored value."
            )
        self.names = list(map(_name, classes))
        self.stored = list(map(list, classes))
        #: By id. What `resize = pad` adds is the first class, unless it can be ignored.
        self.numbers = np.array([ignored or 0, *(numbers.get(value, ignored) for value in found)])


def are_blurred(values: Collection[Value], solid: Collection[Value]) -> bool:
    """Whether they are black and white, with other levels only where those meet."""
    if len(values) <= _MOST_THIN_CLASSES or not all(map(_is_grey, values)):
        return False
    has_third = any(value.colour & 255 in _MIDDLE_LEVELS for value in solid)
    return not has_third and max(values).colour & 255 >= _MIDDLE_LEVELS.stop


def _refuse_lossy(found: Mapping[Value, Path]) -> None:
    lossy = [file for file in found.values() if has_suffix(file, JPEG_SUFFIXES)]
    if len(lossy) > 2:
        raise DataError(
            f"{lossy[0]} is a JPEG, which keeps no classes apart but black and white. Save the "
            "masks as PNG."
        )


def distinct_classes(values: Collection[Value]) -> list[Value]:
    """By their numbers if all files agree on those, and otherwise by their colours."""
    colours, numbers = {value.colour for value in values}, {value.number for value in values}
    if None not in numbers and len(numbers) == len(values):
        return sorted(values, key=lambda value: value.number or 0)
    are_grey = all(map(_is_grey, values))
    return [Value(colour, colour & 255 if are_grey else None) for colour in sorted(colours)]


def _for_units(
    values: Collection[Value], files: Mapping[Value, Path], units: int, ignored: float | None
) -> list[Value]:
    classes, count = distinct_classes(values), max(units, 2)
    by_number = {value.number: value for value in classes}
    if len(classes) > 1 and by_number.keys() <= set(range(count)):
        return [by_number.get(n, Value(n * 0x010101, n)) for n in range(count)]
    if len(classes) == count:
        return classes
    if len(classes) == count - 1 and ignored in range(count):
        place = int(ignored or 0)
        return [*classes[:place], Value(place * 0x010101, place), *classes[place:]]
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
    same = [n for n, other in enumerate(classes) if other.colour == value.colour]
    if value.number is not None and (_is_grey(value) or all(map(_is_grey, classes))):
        same += [n for n, other in enumerate(classes) if other.number == value.number]
    return next(iter(same), None)


def _is_grey(value: Value) -> bool:
    return value.colour == (value.colour & 255) * 0x010101


def _name(value: Value) -> str:
    return f"#{value.colour:06x}" if value.number is None else str(value.number)
