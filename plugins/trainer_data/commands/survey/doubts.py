"""Points out the classes of a label that look like mistakes, with the key that settles them."""

from collections.abc import Iterable

import numpy as np

from trainer.api import listing, warn
from trainer_data.commands.survey.spellings import likely_spellings
from trainer_data.commands.survey.unlabelled import find_unlabelled
from trainer_data.sets.tables.class_names import FoundClasses
from trainer_data.sets.tables.rows import Selection


def warn_of_classes(selection: Selection, name: str, found: FoundClasses) -> None:
    """An advised value includes what the key has already, since setting it replaces that."""

    def describe(word: str) -> str:
        first = np.argmax(found.numbers == found.names.index(word))
        return selection.cells.describe(name, int(selection.label_rows[first]))

    settings, renamed = selection.settings, selection.settings.renamed_classes
    counts = dict(zip(found.names, np.bincount(found.numbers).tolist(), strict=True))
    if unlabelled := find_unlabelled(counts):
        first, *others = unlabelled
        likewise = f" So is {listing(map(_quoted, others))}." if others else ""
        respelt = [old for old, new in renamed.items() if new in unlabelled]
        advice = _advice("missing_values", [*settings.missing_values, *unlabelled, *respelt])
        warn(
            f"{describe(first)} counts as a class, but is likely a missing label.{likewise} "
            f"If so, {advice} That holds for every column."
        )
    if pairs := likely_spellings({w: n for w, n in counts.items() if w not in unlabelled}):
        first, *others = pairs
        more = listing(f'"{word}" like "{pairs[word]}"' for word in others)
        likewise = f" So does {more}." if others else ""
        renamed = {old: pairs.get(new, new) for old, new in renamed.items()} | pairs
        advice = _advice("rename_classes", (f"{old} -> {new}" for old, new in renamed.items()))
        warn(
            f'{describe(first)} counts as a class of its own, but looks like "{pairs[first]}".'
            f"{likewise} If they mean the same, {advice}"
        )
    elif doubt := found.misspelling() or found.single_row():
        warn(doubt)


def _advice(key: str, items: Iterable[str]) -> str:
    value = ", ".join(_quoted(item) if set(item) & set(',"[]') else item for item in items)
    return f'set {key} = {value}, in the config or with --set "train_set.{key}=...".'


def _quoted(text: str) -> str:
    return '"{}"'.format(text.replace('"', '""'))
