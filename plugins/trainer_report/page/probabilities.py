"""Whether predicted probabilities put the samples in order (ROC), and come true (calibration)."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from trainer_report.page import charts
from trainer_report.page.outcomes import Array, Outcomes, class_names

MOST_CURVES = 6
_BINS = 10
#: Fewer rows in a bin would show little but chance.
_LEAST_IN_A_BIN = 20
_FEW_POSITIVES = 10
_MOST_CORNERS = 400


class Curves(NamedTuple):
    title: str
    note: str
    #: A name and a figure for each line.
    legend: Sequence[tuple[str, str]]
    svg: str


class Contest(NamedTuple):
    """One class or flag against the rest."""

    name: str
    scores: Array
    truth: Array


def roc(scores: Array, truth: Array) -> Array:
    """For each threshold from the highest, the shares of negatives and of positives above it."""
    _, ranks = np.unique(-scores, return_inverse=True)
    passed = np.stack([np.bincount(ranks, side).cumsum() for side in (~truth, truth)], 1)
    return np.concatenate([[[0, 0]], passed / passed[-1]])


def area(curve: Array) -> float:
    return float(np.diff(curve[:, 0]) @ (curve[1:, 1] + curve[:-1, 1]) / 2)


def calibration(scores: Array, truth: Array) -> Array:
    """For bins of equally many rows, the mean probability and the share that came true."""
    count = min(_BINS, max(2, len(scores) // _LEAST_IN_A_BIN))
    bins = np.searchsorted(np.quantile(scores, np.linspace(0, 1, count + 1))[1:-1], scores)
    sizes = np.bincount(bins)
    sums = np.stack([np.bincount(bins, scores), np.bincount(bins, truth)], 1)
    return sums[sizes > 0] / sizes[sizes > 0, None]


def probability_curves(outcomes: Outcomes) -> Iterator[Curves]:
    """Nothing for plain values, and no calibration of scores that are not probabilities."""
    if outcomes.task == "values" or outcomes.is_mask or not np.isfinite(outcomes.predicted).all():
        return
    contests = _contests(outcomes)
    if contests:
        yield _roc_curves(contests)
    if contests and outcomes.predicted.min() >= 0 and outcomes.predicted.max() <= 1:
        yield _calibration_curve(outcomes, contests)


def _contests(outcomes: Outcomes) -> list[Contest]:
    """Of the classes that some rows have and some lack. Of two classes, only the rarer."""
    predicted, true = outcomes.predicted, outcomes.true
    if true.shape[1] == 1:
        predicted, true = (np.hstack([1 - side, side]) for side in (predicted.astype(float), true))
    units = true.shape[1]
    truth = true > 0.5 if outcomes.are_flags else true.argmax(1)[:, None] == np.arange(units)
    names, counts = class_names(outcomes.names, units), truth.sum(0)
    shown = np.flatnonzero((counts > 0) & (counts < len(truth)))
    if len(shown) == units == 2 and not outcomes.are_flags:
        shown = shown[[int(counts[1] <= counts[0])]]
    return [Contest(names[unit], predicted[:, unit], truth[:, unit]) for unit in shown]


def _roc_curves(contests: Sequence[Contest]) -> Curves:
    curves = [(contest, roc(contest.scores, contest.truth)) for contest in contests]
    note = "Each against the rest. " if len(curves) > 1 else ""
    if len(curves) > MOST_CURVES:
        note = f"The {MOST_CURVES} of {len(curves):,} with the least area, each against the rest. "
        curves = sorted(curves, key=lambda named: area(named[1]))[:MOST_CURVES]
    legend = [(contest.name, _area_text(contest, curve)) for contest, curve in curves]
    lines = [_thinned(curve).tolist() for _, curve in curves]
    svg = charts.shares("ROC", lines, "false positive rate", "true positive rate (recall)")
    return Curves("ROC", f"{note}The dashed line is chance.", legend, svg)


def _area_text(contest: Contest, curve: Array) -> str:
    """With the number of positives, if they are so few that the area is mostly chance."""
    count = int(contest.truth.sum())
    few = f" ({count} {'samples' if count > 1 else 'sample'})" if count < _FEW_POSITIVES else ""
    return f"AUC {area(curve):.3f}{few}"


def _thinned(curve: Array) -> Array:
    """Corners that are too close to tell apart are left out."""
    _, firsts = np.unique((curve.sum(1) * _MOST_CORNERS / 2).astype(int), return_index=True)
    return curve[np.union1d(firsts, [len(curve) - 1])]


def _calibration_curve(outcomes: Outcomes, contests: Sequence[Contest]) -> Curves:
    predicted, true = outcomes.predicted, outcomes.true
    if len(contests) == 1:
        (shown,) = contests
    elif outcomes.are_flags:
        shown = Contest("all flags", predicted.ravel(), true.ravel() > 0.5)
    else:
        is_right = predicted.argmax(1) == true.argmax(1)
        shown = Contest("the predicted class", predicted.max(1), is_right)
    points = calibration(shown.scores, shown.truth)
    titles = "predicted probability", "share that came true"
    svg = charts.shares("Calibration", [points.tolist()], *titles, dots=True)
    note = (
        f"A dot is about {len(shown.scores) // len(points):,} predictions. "
        "Below the dashed line, the probability is too high."
    )
    return Curves("Calibration", note, [(shown.name, "")], svg)
