"""Finds columns that give the label away.

A column predicts each half of the rows from the other half, so that it gains nothing by having
many values.
"""

from collections.abc import Callable, Mapping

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
    sizes = np.bincount(classes)
    empty = np.isnan(column.numbers)
    for state, rows in (("empty", empty), ("filled", ~empty)):
        inside = np.bincount(classes[rows], minlength=len(sizes))
        exceptions = (sizes - inside) + (rows.sum() - inside)
        smaller_side = np.minimum(sizes, len(classes) - sizes)
        if ((exceptions <= smaller_side / 50) & (smaller_side >= _ENOUGH_OTHERS)).any():
            return f"it is {state} for one class, and for hardly any other row"
    predicted, actual = _held_out(column, classes, _commonest)
    wrong, others = (
        (predicted != actual).sum(),
        len(actual) - np.bincount(actual, minlength=1).max(),
    )
    if others >= _ENOUGH_OTHERS and wrong <= _WRONG_CLASSES_LEFT * others:
        return f"it alone gets {1 - wrong / len(actual):.1%} of held-out rows right"
    return None


def _leak_of_amounts(column: Values, ranks: Array) -> str | None:
    predicted, actual = _held_out(column, ranks, _mean)
    if len(actual) and np.mean((predicted - actual) ** 2) < _SQUARED_ERROR_LEFT * actual.var():
        return "it alone puts held-out rows in the label's order"
    filled = ~np.isnan(column.numbers)
    if _is_monotone(column, ranks, filled):
        return "it rises or falls with the label, without exception"
    if _are_bands(column.numbers, ranks) or _are_bands(filled, ranks):
        return "each of its values goes with one range of the label"
    return None


def _is_monotone(column: Values, ranks: Array, filled: Array) -> bool:
    """In the rows that have it, which may be too few to predict the others."""
    numbers, ranks = column.numbers[filled], ranks[filled]
    if column.are_codes or min(len(np.unique(numbers)), len(np.unique(ranks))) < _ENOUGH_OTHERS:
        return False
    steps = np.diff(numbers[np.argsort(ranks)])
    return len(numbers) >= _ENOUGH_ROWS and bool((steps >= 0).all() or (steps <= 0).all())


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
