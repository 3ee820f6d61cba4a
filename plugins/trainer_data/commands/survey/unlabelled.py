"""Finds classes that likely stand for a missing label: `unknown`, `?`, or 99 beside 0 and 1."""

import re
from collections.abc import Mapping

import numpy as np

from trainer_data.commands.survey.markers import find_markers
from trainer_data.encoders.cells import NO_VALUE

_NO_ANSWER = re.compile(
    r"[-.? \N{EN DASH}\N{EM DASH}]*|n\.a\.?|blank|missing|unk|tbd|refused"
    r"|(un|not )(known|labell?ed|specified|defined|available|stated|recorded|reported)"
    r"|no (answer|data|label|response|value)|do(n['\u2019]?t| not) know"
)
_WHOLE = re.compile(r"-?[0-9]{1,15}")
#: The codes with which surveys tell the reasons for a missing answer apart.
_CODE = re.compile(r"-1|-?(9*[789]|77+|88+)")
#: In this share of the rows, -1 beside 0 and 1 is the low end of a scale.
_LOW_END = 0.2


def find_unlabelled(counts: Mapping[str, int]) -> list[str]:
    """`counts` has the rows of each class."""
    words = [name for name in counts if _says_nothing(name, counts)]
    rest = {name: count for name, count in counts.items() if name not in words}
    numbers = {int(name): count for name, count in rest.items() if _WHOLE.fullmatch(name)}
    codes = _codes(numbers, len(rest) - len(numbers))
    return words + [name for name in rest if _WHOLE.fullmatch(name) and int(name) in codes]


def _says_nothing(name: str, counts: Mapping[str, int]) -> bool:
    text = name.lower()
    if text == "none" or (text == "-" and "+" in counts):
        return False
    # Beside a single other class, as in `known` and `unknown`, a word is meant.
    may_be_meant = len(counts) == 2 and text[:1].isalpha()
    plain = text.replace("_", " ").strip("()[]")
    return text in NO_VALUE or (bool(_NO_ANSWER.fullmatch(plain)) and not may_be_meant)


def _codes(counts: Mapping[int, int], words: int) -> set[float]:
    """Of the classes that are whole numbers, beside so many others."""
    if words >= 2 and all(_CODE.fullmatch(str(n)) and not 0 < n < 10 for n in counts):
        return set(counts)
    markers = find_markers(
        np.repeat(list(counts), np.minimum(list(counts.values()), 2).astype(int))
    )
    return {*(marker for marker in markers if abs(marker) > 9), *_off_the_scale(counts)}


def _off_the_scale(counts: Mapping[int, int]) -> list[int]:
    """Where the other classes are consecutive numbers around 1."""
    low = high = 1
    while low - 1 in counts:
        low -= 1
    while high + 1 in counts:
        high += 1
    apart = [number for number in counts if not low <= number <= high]
    if 1 not in counts or low == high or not all(_CODE.fullmatch(str(n)) for n in apart):
        return []
    found = [number for number in apart if number < 0 or number >= max(high + 3, 2 * high - 1)]
    if found == [7]:  # It is a code only beside 8 or 9.
        return []
    if low == -1 and (high > 1 or counts[-1] < _LOW_END * sum(counts.values())):
        found.append(-1)
    return found
