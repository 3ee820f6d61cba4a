"""The classes in a label column, and which of them look like mistakes."""

import difflib
import re
from collections.abc import Mapping

import numpy as np

from trainer.api import warn
from trainer_data.encoders.cells import Array, Cells
from trainer_data.readers.numbers import NO_VALUE
from trainer_data.readers.table_file import how_to_set

#: Such as `-`, `?`, `n.a.` and `-999`. `none` and `unknown` are often meant.
_NO_LABEL = re.compile(r"[-.?_\N{EN DASH}\N{EM DASH}]+|n\.a\.?|<na>|\(blank\)|missing|-99+")
#: A class with this many rows is unlikely to be another's misspelling.
_ESTABLISHED = 5


class FoundClasses:
    def __init__(self, cells: Cells, name: str, rows: Array, renamed: Mapping[str, str]) -> None:
        self._cells, self._name, self._rows = cells, name, rows
        distinct, codes = cells.words(name)
        used, codes = np.unique(codes[rows], return_inverse=True)
        words = [renamed.get(distinct[code], distinct[code]) for code in used]
        places = {word: place for place, word in enumerate(dict.fromkeys(words))}
        self.names = list(places)
        #: For each of `rows`, its place in `names`.
        self.numbers = np.array([places[word] for word in words])[codes]
        self._counts = dict(zip(self.names, np.bincount(self.numbers).tolist(), strict=True))

    def warn_of_doubts(self) -> None:
        for doubt in filter(None, [self._missing_label(), self.misspelling()]):
            warn(doubt)

    def misspelling(self) -> str | None:
        """Names a class that differs from another in letter case, or in one row by a letter."""
        by_size = sorted(self.names, key=self._counts.__getitem__, reverse=True)
        established = [word for word in by_size if self._counts[word] >= _ESTABLISHED]
        commonest: dict[str, str] = {}
        for word in by_size:
            if (twin := commonest.setdefault(word.casefold(), word)) != word:
                problem = f'and "{twin}" differ only in letter case, and count as two.'
                return f"{self._describe(word)} {problem} {renaming_advice(word, twin)}"
            if self._counts[word] == 1 and (meant := _look_alike(word, established)):
                problem = f'is a class of only one row, and looks like "{meant}".'
                return f"{self._describe(word)} {problem} {renaming_advice(word, meant)}"
        return None

    def single_row(self) -> str | None:
        word = next((word for word, count in self._counts.items() if count == 1), None)
        if word is None:
            return None
        problem = "is a class of only one row. If it is a mistake, see the key rename_classes."
        return f"{self._describe(word)} {problem}"

    def _missing_label(self) -> str | None:
        meant = ("none", "-") if "+" in self.names else ("none",)
        for word in self.names:
            text = word.lower()
            if text not in meant and (text in NO_VALUE or _NO_LABEL.fullmatch(text)):
                return (
                    f"{self._describe(word)} counts as a class, but is likely a missing label. "
                    f"If so, set {how_to_set('missing_values', word)}"
                )
        return None

    def _describe(self, word: str) -> str:
        first = np.argmax(self.numbers == self.names.index(word))
        return self._cells.describe(self._name, int(self._rows[first]))


def renaming_advice(word: str, meant: str) -> str:
    return (
        f"If they are one class, set rename_classes = {word} -> {meant}, in the config or with "
        '--set "train_set.rename_classes=..."'
    )


def _look_alike(word: str, others: list[str]) -> str | None:
    """`class 10` is no misspelling of `class 1`."""
    digits = re.findall(r"[1-9]\d*", word)
    candidates = [other for other in others if re.findall(r"[1-9]\d*", other) == digits]
    return next(iter(difflib.get_close_matches(word, candidates, 1, 0.66)), None)
