"""Finds columns that give the label away.

A column predicts each half of the rows from the other half, so that it gains nothing by having
many values.
"""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from trainer.api import warn
from trainer_data.commands.survey.results import Values
from trainer_data.encoders.cells import Array

_ROWS_LOOKED_AT = 20_000
#: Fewer rows than this, or of all classes but the commonest, may agree by chance.
_ENOUGH_ROWS, _ENOUGH_OTHERS = 30, 8
#: A column gives the label away if it leaves at most this share of a constant answer's errors:
#: of its wrong classes, or of its squared error in the label's rank.
_WRONG_CLASSES_LEFT, _SQUARED_ERROR_LEFT = 0.05, 0.003
#: The share of rows that may break a rule about empty cells.
_EXCEPTIONS = 0.02
#: A column that is filled for one class only may miss this share of it, unless that is chance.
_MISSED, _CHANCE = 0.8, 1e-6


def warn_of_leaks(source: str, features: Mapping[str, Values], name: str, label: Values) -> None:
    """A table's only feature is meant to predict the label."""
    count = len(label.numbers)
    if count < _ENOUGH_ROWS or len(features) < 2:
        return
    rows = np.random.default_rng(0).permutation(count)[:_ROWS_LOOKED_AT]
    answers = label.numbers[rows] if label.are_codes else _ranks(label.numbers[rows])
    find = _leak_of_classes if label.are_codes else _leak_of_amounts
    for column, values in features.items():
        if how := find(Values(values.numbers[rows], values.are_codes), answers):
            warn(
                f'{source}: the column "{column}" gives the label "{name}" away: {how}. If it is '
                "not known before the label is, add it to ignore."
            )


def _leak_of_classes(column: Values, classes: Array) -> str | None:
    if how := _leak_of_gaps(~np.isnan(column.numbers), classes):
        return how
    for rows, part, answers in _parts(column, classes):
        predicted, actual = _held_out(part, answers, _commonest)
        wrong = (predicted != actual).sum()
        others = len(actual) - np.bincount(actual, minlength=1).max()
        if others >= _ENOUGH_OTHERS and wrong <= _WRONG_CLASSES_LEFT * others:
            return f"it alone gets {1 - wrong / len(actual):.1%} of {rows} right"
    return None


def _leak_of_amounts(column: Values, ranks: Array) -> str | None:
    for rows, part, answers in _parts(column, ranks):
        predicted, actual = _held_out(part, answers, _mean)
        if len(actual) and np.mean((predicted - actual) ** 2) < _SQUARED_ERROR_LEFT * actual.var():
            return f"it alone puts {rows} in the label's order"
        if _is_monotone(part, answers):
            return "it rises or falls with the label, without exception"
        if _are_bands(part.numbers, answers):
            return "each of its values goes with one range of the label"
    filled = ~np.isnan(column.numbers)
    if _are_bands(filled, ranks) or _is_cut(filled, ranks):
        return "whether it is empty shows the label's range"
    # Such as a claim of 0, which has no date.
    values, counts = np.unique(ranks, return_counts=True)
    is_usual = ranks == values[counts.argmax()]
    if _leak_of_gaps(filled, is_usual.astype(int)):
        return "whether it is empty shows whether the label has its commonest value"
    return None


def _parts(column: Values, answers: Array) -> Iterator[tuple[str, Values, Array]]:
    """All rows, and then the filled ones, since the others would hide what those give away."""
    yield "held-out rows", column, answers
    filled = ~np.isnan(column.numbers)
    if _ENOUGH_ROWS <= filled.sum() < len(filled):
        part = Values(column.numbers[filled], column.are_codes)
        yield "the held-out rows that have it", part, answers[filled]


def _leak_of_gaps(filled: Array, classes: Array) -> str | None:
    sizes = np.bincount(classes)
    inside = np.bincount(classes[filled], minlength=len(sizes))
    if _are_few(np.minimum(inside, sizes - inside).sum(), filled):
        return "it is empty for some classes, and for hardly any row of the others"
    for state, counts in (("filled", inside), ("empty", sizes - inside)):
        main = counts.argmax()
        own, size = counts[main], sizes[main]
        smaller_side = min(size, len(classes) - size)
        is_pure = counts.sum() - own <= _EXCEPTIONS * min(own, smaller_side)
        is_common = size - own <= _MISSED * smaller_side
        if is_pure and is_common and (size / len(classes)) ** own < _CHANCE:
            return f"it is {state} in {own / size:.0%} of one class, and in hardly any other row"
    return None


def _is_cut(filled: Array, ranks: Array) -> bool:
    """Whether the filled rows are those above some label, or below it."""
    in_order = filled[np.argsort(ranks, kind="stable")]
    exceptions = min((np.sort(filled) != side).sum() for side in (in_order, in_order[::-1]))
    return _are_few(exceptions, filled)


def _are_few(exceptions: int, filled: Array) -> bool:
    smaller_side = min(filled.sum(), (~filled).sum())
    return bool(smaller_side >= _ENOUGH_OTHERS and exceptions <= _EXCEPTIONS * smaller_side)


def _is_monotone(column: Values, ranks: Array) -> bool:
    numbers = column.numbers
    if column.are_codes or min(len(np.unique(numbers)), len(np.unique(ranks))) < _ENOUGH_OTHERS:
        return False
    steps = np.diff(numbers[np.argsort(ranks)])
    return bool((steps >= 0).all() or (steps <= 0).all())


def _are_bands(numbers: Array, ranks: Array) -> bool:
    """Whether the column was made by cutting the label into ranges."""
    _, codes, sizes = np.unique(numbers, return_inverse=True, return_counts=True)
    changes = np.count_nonzero(np.diff(codes[np.argsort(ranks, kind="stable")]))
    return bool(changes == len(sizes) - 1 and (sizes >= _ENOUGH_OTHERS).sum() >= 2)


def _held_out(
    column: Values, answers: Array, summary: Callable[[Array, Array], Array]
) -> tuple[Array, Array]:
    """What the other half's rows with the nearest value predict, and the actual answers.

    A category that the other half lacks predicts nothing. If most rows are such, none is judged.
    """
    places = _ranks(np.nan_to_num(column.numbers, nan=np.inf))
    predicted, judged = np.empty(len(answers)), np.ones(len(answers), bool)
    first_half = np.arange(len(answers)) < len(answers) // 2
    for known in (first_half, ~first_half):
        seen, groups = np.unique(places[known], return_inverse=True)
        nearest = np.interp(places[~known], seen, np.arange(len(seen))).round().astype(int)
        predicted[~known] = summary(groups, answers[known])[nearest]
        if column.are_codes:
            judged[~known] = seen[nearest] == places[~known]
    judged &= judged.mean() > 0.5
    return predicted[judged], answers[judged]


def _mean(groups: Array, values: Array) -> Array:
    return np.asarray(np.bincount(groups, values) / np.bincount(groups))


def _commonest(groups: Array, classes: Array) -> Array:
    base = classes.max() + 1
    pairs, counts = np.unique(groups * base + classes, return_counts=True)
    pairs = pairs[np.argsort(-counts, kind="stable")]
    return np.asarray(pairs[np.unique(pairs // base, return_index=True)[1]] % base)


def _ranks(values: Array) -> Array:
    """Equal values share the middle of their ranks."""
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((counts.cumsum() - counts / 2)[codes])
