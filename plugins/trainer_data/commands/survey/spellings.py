"""Finds classes that are one class, spelt in several ways."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from trainer_data.encoders.cells import Cells

_SHORT_ANSWERS = {"y", "n", "no"}
_ANSWERS = {
    **dict.fromkeys(["y", "yes", "t", "true", "1", "pos", "positive"], "yes"),
    **dict.fromkeys(["n", "no", "f", "false", "0", "neg", "negative"], "no"),
}


def other_spellings(cells: Cells, names: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each class that differs from a commoner one only as `Yes` and `yes.` do from `yes`.

    One renaming holds for all the label columns, so they are counted together.
    """
    counts = Counter[str]()
    for distinct, codes in map(cells.words, names):
        counts.update(dict(zip(distinct, np.bincount(codes).tolist(), strict=False)))
    keys = {word: _spelling_key(word) for word in counts if word}
    short = {key for key in keys.values() if len(key) <= 2}
    commonest: dict[str, str] = {}
    for word, _ in counts.most_common():
        # Short names may differ by case alone, as letters and genotypes do.
        if word and (keys[word] not in short or short <= _SHORT_ANSWERS):
            usual = commonest.setdefault(keys[word], word)
            if usual != word and not re.search(r"->|\$\{", word + usual):
                yield word, usual


def likely_spellings(counts: Mapping[str, int]) -> dict[str, str]:
    """Classes that may be a commoner one, as `Y` may be `yes`, and `cafe` may be `café`."""
    keys = {word: _without_accents(_spelling_key(word)) for word in counts}
    meanings = _meanings(set(keys.values()))
    commonest: dict[str, str] = {}
    found = {}
    for word, _ in Counter(counts).most_common():
        usual = commonest.setdefault(meanings.get(keys[word], keys[word]), word)
        if _spelling_key(usual) != _spelling_key(word):
            found[word] = usual
    return found


def _meanings(keys: set[str]) -> Mapping[str, str]:
    """What each short form stands for."""
    # Letters and digits alone, such as `T`, `F` and `N`, may be any codes.
    if keys <= _ANSWERS.keys() and any(len(key) > 1 for key in keys):
        return _ANSWERS
    # `AA` and `Baa` are grades beside `A` and `B`, and no words.
    words = [k for k in keys if k in _ANSWERS or len(set(filter(str.isalpha, k))) >= 3]
    letters = [key for key in keys if len(key) == 1 and key.isascii() and key.isalpha()]
    meant = {letter: [word for word in words if word[0] == letter != word] for letter in letters}
    if all(len(candidates) == 1 for candidates in meant.values()):
        return {letter: word for letter, (word,) in meant.items()}
    return {letter: word for letter, word in (("y", "yes"), ("n", "no")) if {"yes", "no"} <= keys}


def _spelling_key(word: str) -> str:
    return re.sub(r"(?<=[^\W\d])[-_ ](?=[^\W\d])", " ", word.casefold()).rstrip(".")


def _without_accents(word: str) -> str:
    """A single letter keeps its own, since the classes may be an alphabet."""
    return "".join(map(_base_letter, word)) if len(word) > 1 else word


def _base_letter(letter: str) -> str:
    """By its name, since `ø` and `ł` have no decomposition."""
    try:
        return unicodedata.lookup(unicodedata.name(letter).partition(" WITH ")[0])
    except (KeyError, ValueError):
        return letter
