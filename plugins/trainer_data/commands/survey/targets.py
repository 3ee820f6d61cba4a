"""Decides whether each label column holds classes or amounts."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from trainer.api import DataError, listing, warn
from trainer_data.commands.survey.results import Target
from trainer_data.commands.survey.roles import MOST_CODES, bound_among_numbers, holds_text
from trainer_data.encoders.cells import Array, Cells
from trainer_data.sets.tables.class_names import FoundClasses
from trainer_data.sets.tables.rows import Selection

_ANSWERS = {"y", "n", "yes", "no"}


class Answers(NamedTuple):
    """A label column, in the rows that make samples."""

    name: str
    #: Amounts, or the number of each sample's class.
    values: Array
    are_classes: bool


def read_answers(selection: Selection, name: str, task: str | None) -> Answers:
    cells, rows = selection.cells, selection.label_rows
    if not holds_classes(cells, name, task):
        return Answers(name, cells.numbers(name)[rows], are_classes=False)
    found = FoundClasses(cells, name, rows, selection.settings.renamed_classes)
    count = len(found.names)
    if count < 2 or (task is None and count > max(len(rows) // 2, 3)):
        raise DataError(
            f'{cells.table.source}: the column "{name}" has {count:,} different '
            f"{'values' if count > 1 else 'value'} in {len(rows):,} rows "
            f"({listing(found.names, 3)}), so it is no label to learn."
        )
    found.warn_of_doubts()
    if not found.misspelling() and (single := found.single_row()):
        warn(single)
    return Answers(name, found.numbers, are_classes=True)


def holds_classes(cells: Cells, name: str, task: str | None) -> bool:
    if task:
        return task == "classification"
    if holds_text(cells, name):
        return True
    if bound_among_numbers(cells, name) and len(cells.words(name).distinct) <= MOST_CODES:
        return True
    advice = (
        " If it means that there is no label, add it with --set train_set.missing_values=TEXT. "
        "If the column holds classes, add --task classification."
    )
    values = cells.numbers(name, advice)
    values = values[~np.isnan(values)]
    distinct = np.unique(values)
    return len(distinct) <= min(MOST_CODES, max(len(values) // 3, 2)) and not (distinct % 1).any()


def as_targets(labels: Sequence[Answers]) -> list[Target]:
    """Amounts alone share one output."""
    if not any(label.are_classes for label in labels):
        skew = max((_skew(label.values) for label in labels), key=abs)
        return [Target([label.name for label in labels], skew=skew)]
    return [
        Target([name], np.bincount(values).tolist())
        if are_classes
        else Target([name], skew=_skew(values))
        for name, values, are_classes in labels
    ]


def other_spellings(cells: Cells, name: str) -> Iterator[tuple[str, str]]:
    """Each class that differs from a commoner one only as `Yes` and `yes.` do from `yes`."""
    distinct, codes = cells.words(name)
    counts = Counter(dict(zip(distinct, np.bincount(codes).tolist(), strict=False)))
    keys = {word: _spelling_key(word) for word in counts if word}
    commonest: dict[str, str] = {}
    for word, _ in counts.most_common():
        # Short names may differ by case alone, as letters and genotypes do.
        if word and (len(keys[word]) > 2 or set(keys.values()) <= _ANSWERS):
            usual = commonest.setdefault(keys[word], word)
            if usual != word and not re.search(r"->|\$\{", word + usual):
                yield word, usual


def _spelling_key(word: str) -> str:
    return re.sub(r"(?<=[^\W\d])[-_ ](?=[^\W\d])", " ", word.casefold()).rstrip(".")


def _skew(values: Array) -> float:
    centred = values - values.mean()
    return float(np.mean((centred / centred.std()) ** 3)) if centred.std() else 0.0
