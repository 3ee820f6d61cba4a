"""Decides whether each label column holds classes or amounts."""

from collections.abc import Mapping

import numpy as np

from trainer.api import DataError, listing
from trainer_data.commands.survey.doubts import warn_of_classes
from trainer_data.commands.survey.results import Target, Values
from trainer_data.commands.survey.roles import (
    MOST_CODES,
    bound_among_numbers,
    holds_text,
    padded_code,
)
from trainer_data.encoders.cells import Cells
from trainer_data.sets.tables.class_names import FoundClasses
from trainer_data.sets.tables.rows import Selection


def read_label(selection: Selection, name: str, task: str | None) -> Values:
    cells, rows = selection.cells, selection.label_rows
    if not holds_classes(cells, name, task):
        return Values(cells.numbers(name)[rows], are_codes=False)
    found = FoundClasses(cells, name, rows, selection.settings.renamed_classes)
    count = len(found.names)
    if count < 2 or (task is None and count > max(len(rows) // 2, 3)):
        raise DataError(
            f'{cells.table.source}: the column "{name}" has {count:,} different '
            f"{'values' if count > 1 else 'value'} in {len(rows):,} rows "
            f"({listing(found.names, 3)}), so it is no label to learn."
        )
    warn_of_classes(selection, name, found)
    return Values(found.numbers, are_codes=True)


def holds_classes(cells: Cells, name: str, task: str | None) -> bool:
    if task:
        return task == "classification"
    if holds_text(cells, name):
        return True
    if bound_among_numbers(cells, name) and len(cells.words(name).distinct) <= MOST_CODES:
        return True
    values = cells.numbers(name, " If the column holds classes, add --task classification.")
    values = values[~np.isnan(values)]
    distinct = np.unique(values)
    if (distinct % 1).any() or len(distinct) > max(len(values) // 3, 2):
        return False
    return len(distinct) <= MOST_CODES or bool(padded_code(cells, name))


def as_targets(labels: Mapping[str, Values]) -> list[Target]:
    """Amounts alone share one output."""
    if not any(label.are_codes for label in labels.values()):
        return [Target(list(labels))]
    return [
        Target([name], np.bincount(numbers).tolist() if are_classes else ())
        for name, (numbers, are_classes) in labels.items()
    ]
