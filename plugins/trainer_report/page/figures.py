"""Sorts a run's history into figures, each with a line for training and one for validation."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from trainer_report.svg import Point

History = Sequence[Mapping[str, float]]

_SPLITS = {"train": "training", "valid": "validation"}
_NO_FIGURES = ("epoch", "seconds")
#: The line of a figure that belongs to neither split.
_LOGGED = "logged"


@dataclass
class Figure:
    name: str
    #: Whether it is the whole loss or a metric, and not a term of the loss or a plugin's figure.
    is_headline: bool
    #: By line, the epochs that have a finite value, with it.
    lines: dict[str, list[Point]] = field(default_factory=dict)
    #: By line, the value in the epoch whose weights are the result.
    results: dict[str, float] = field(default_factory=dict)


def figures_of(history: History, built_in: Collection[str], result_epoch: int) -> list[Figure]:
    """The headlines come first. A key of `history` that is not `built_in` has been logged."""
    figures: dict[str, Figure] = {}
    for entry in history:
        for key in (key for key in entry if key not in _NO_FIGURES):
            value = entry[key]
            name, line = _name_and_line(key)
            if key in built_in and is_second_name(name, built_in):
                continue
            is_headline = key in built_in and not name.endswith("/loss")
            figure = figures.setdefault(name, Figure(name, is_headline))
            if math.isfinite(value):
                figure.lines.setdefault(line, []).append((entry["epoch"], value))
            if entry["epoch"] == result_epoch:
                figure.results[line] = value
    return sorted(figures.values(), key=lambda figure: not figure.is_headline)


def is_second_name(name: str, names: Collection[str]) -> bool:
    """Of several outputs, a metric's plain name repeats the first one's `OUTPUT/metric`."""
    return name != "loss" and "/" not in name and any(n.endswith(f"/{name}") for n in names)


def _name_and_line(key: str) -> tuple[str, str]:
    split, _, name = key.partition("_")
    return (name, _SPLITS[split]) if name and split in _SPLITS else (key, _LOGGED)
