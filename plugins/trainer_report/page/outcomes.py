"""Sets a model's predictions against the truth: as a table of counts, or as scatter plots."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from trainer.api import Task
from trainer_report.page import charts

Array = NDArray[Any]

MOST_CLASSES = 26
_MOST_DOTS = 600
_MOST_PLOTS, _MOST_NAMED_PLOTS = 4, 12


@dataclass(frozen=True)
class Outcomes:
    #: Both are `[rows, units]`. Classes are scores or one-hot.
    predicted: Array
    true: Array
    task: Task
    classes: Sequence[str]
    #: Which rows these are, such as "360 validation samples".
    rows: str
    #: Whether the units are flags along the rows of an image, and so have no meaning of their own.
    is_mask: bool = False
    #: The label's column for each unit, if it has one for each.
    columns: Sequence[str] = ()

    @property
    def names(self) -> Sequence[str]:
        return self.classes or self.columns

    @property
    def are_flags(self) -> bool:
        """A single flag is two classes."""
        return self.task == "flags" and self.true.shape[1] > 1


class Cell(NamedTuple):
    number: int
    #: Its part of the row.
    share: float
    verdict: Literal["right", "wrong"]


class Row(NamedTuple):
    name: str
    cells: Sequence[Cell]
    #: The percentage that is right, or nothing for a class without samples.
    score: str


class Plot(NamedTuple):
    note: str
    #: The mean absolute error of one of several units, which the output's own figure pools.
    error: float | None
    svg: str


@dataclass(frozen=True)
class Table:
    title: str
    note: str
    columns: Sequence[str]
    rows: Sequence[Row]

    @property
    def style(self) -> str:
        few = len(self.columns) <= 4
        fits = max(map(len, self.columns)) <= (12 if few else 3)
        return f"{'few' if few else 'many'} {'level' if fits else 'upright'}"


def count_table(outcomes: Outcomes) -> Table | None:
    """`None` if the labels are plain values."""
    predicted, true, units = outcomes.predicted, outcomes.true, outcomes.true.shape[1]
    if outcomes.task == "values" and not outcomes.classes:
        return None
    if units == 1 or outcomes.is_mask:
        decisions = (predicted.ravel() > 0.5).astype(int), (true.ravel() > 0.5).astype(int)
        return _confusion(*decisions, class_names(outcomes.classes, 2))
    if outcomes.task == "flags":
        return _flags(predicted > 0.5, true > 0.5, class_names(outcomes.names, units))
    return _confusion(predicted.argmax(1), true.argmax(1), class_names(outcomes.names, units))


def scatter_plots(outcomes: Outcomes) -> dict[str, Plot]:
    """A plot for each unit, by its title, or one for all units when they are many."""
    pairs = np.stack([outcomes.true, outcomes.predicted], -1)
    units = pairs.shape[1]
    parts = {"": pairs.reshape(-1, 2)}
    if 1 < units <= (_MOST_NAMED_PLOTS if outcomes.columns else _MOST_PLOTS):
        names = outcomes.columns or [f"unit {unit}" for unit in range(units)]
        parts = {f", {name}": pairs[:, unit] for unit, name in enumerate(names)}
    plots = {}
    for suffix, part in parts.items():
        # At random, since every n-th value of an image could be one and the same column.
        picks = np.random.default_rng(0).choice(len(part), min(len(part), _MOST_DOTS), False)
        shown = part[picks][np.isfinite(part[picks]).all(1)]
        title = f"Predicted against true{suffix}"
        if len(shown):
            error = float(np.abs(part[:, 0] - part[:, 1]).mean())
            note = f"The dots are a random {_MOST_DOTS}." if len(part) > _MOST_DOTS else ""
            svg = charts.scatter(title, shown.tolist())
            plots[title] = Plot(note, error if len(parts) > 1 else None, svg)
    return plots


def class_names(given: Sequence[str], count: int) -> list[str]:
    return [*given[:count], *map(str, range(len(given), count))]


def _confusion(predicted: Array, true: Array, names: Sequence[str]) -> Table:
    note = "Rows are true, and columns predicted."
    confused = np.stack([true, predicted])[:, predicted != true]
    shown = _worst(np.bincount(confused.ravel(), minlength=len(names)))
    labels = [names[index] for index in shown]
    place = np.full(len(names), len(shown))
    place[shown] = np.arange(len(shown))
    side = len(shown) + 1
    counts = np.zeros((side, side), int)
    np.add.at(counts, (place[true], place[predicted]), 1)
    columns = labels
    if len(shown) < len(names):
        note += f" These are the {len(shown)} of {len(names):,} classes with the most mistakes."
        columns = [*labels, "any other"]
    rows = [_row(label, counts[i, : len(columns)], [i]) for i, label in enumerate(labels)]
    return Table("Confusion matrix", note, columns, rows)


def _flags(predicted: Array, true: Array, names: Sequence[str]) -> Table:
    cases = {
        "found": predicted & true,
        "missed": ~predicted & true,
        "false alarm": predicted & ~true,
        "rightly off": ~predicted & ~true,
    }
    counts = np.stack([case.sum(0) for case in cases.values()], 1)
    shown = _worst(counts[:, 1] + counts[:, 2])
    note = "A flag is on above 0.5."
    if len(shown) < len(names):
        note += f" These are the {len(shown)} of {len(names):,} flags with the most mistakes."
    return Table("Flags", note, list(cases), [_row(names[i], counts[i], [0, 3]) for i in shown])


def _worst(mistakes: Array) -> Array:
    return np.sort(np.argsort(-mistakes, kind="stable")[:MOST_CLASSES])


def _row(name: str, counts: Array, right: list[int]) -> Row:
    total = int(counts.sum())
    cells = [
        Cell(number, round(number / (total or 1), 2), "right" if index in right else "wrong")
        for index, number in enumerate(counts.tolist())
    ]
    return Row(name, cells, f"{counts[right].sum() / total:.1%}" if total else "")
