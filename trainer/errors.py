"""The errors that users see, and the wording that they share."""

import difflib
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

from trainer.origin import Origin


@dataclass(frozen=True)
class Problem:
    """One finding about a config."""

    message: str
    origin: Origin | None = None
    key: str | None = None

    def located(self, origin: Origin) -> Self:
        return self if self.origin else replace(self, origin=origin)

    def __str__(self) -> str:
        if self.origin is None:
            return self.message
        place = str(self.origin.locate(self.key))
        section = f"[{self.origin.section}] " if self.origin.section else ""
        chain = "".join(
            f"\n    included from {outer.location} [{outer.section}]"
            for outer in self.origin.includers()
        )
        return f"{place + ': ' if place else ''}{section}{self.message}{chain}"


class TrainerError(Exception):
    """The base of every error that is reported without a traceback."""


class ConfigError(TrainerError):
    """The config or an argument is wrong.

    A plugin raises it with a plain message and, if one key is to blame, that key. The file, line
    and section are added on the way out.
    """

    def __init__(
        self, message: str = "", key: str | None = None, origin: Origin | None = None
    ) -> None:
        super().__init__(message)
        #: Each mistake, with its place.
        self.problems: tuple[Problem, ...] = (Problem(message, origin, key),)

    @classmethod
    def of(cls, problems: Iterable[Problem]) -> Self:
        """One error for several mistakes."""
        error = cls()
        error.problems = tuple(problems)
        return error

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


class DataError(TrainerError):
    """A data file, an array or a weight file is wrong."""


class RunError(TrainerError):
    """The input was acceptable, but the work failed."""


class TrainerWarning(UserWarning):
    """Something is accepted, but may not be what was meant."""


def warn(message: object) -> None:
    """Give a `TrainerWarning`."""
    warnings.warn(str(message), TrainerWarning, stacklevel=2)


def closest(word: str, choices: Iterable[str], likeness: float = 0.7) -> str | None:
    return next(iter(difflib.get_close_matches(word[:100], list(choices), 1, likeness)), None)


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence to append to a message about an unknown word, or nothing."""
    match = closest(word, choices)
    return f' Did you mean "{match}"?' if match else ""


def listing(items: Iterable[object], most: int = 12) -> str:
    """Items joined by commas, cut short when there are many."""
    texts = [str(item) for item in items]
    more = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + more
