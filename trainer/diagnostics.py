"""Collects what is wrong with a config, so that one run reports all of it."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from trainer.errors import ConfigError, Problem, suggest
from trainer.limits import MAX_REPORTED_ERRORS
from trainer.origin import Origin

_MOST_COMPARISONS = 30_000


class FatalConfigError(ConfigError):
    """A limit was passed, so looking for further mistakes would only take long."""


class Diagnostics:
    """Gathers errors, warnings and notes, each with its place in the user's files."""

    def __init__(self, *, strict: bool = False) -> None:
        #: Whether warnings are errors.
        self.strict = strict
        # Keyed by text: the copies of a repeated section would say the same thing many times.
        self._errors: dict[str, Problem] = {}
        self._warnings: dict[str, Problem] = {}
        self._notes: dict[str, Problem] = {}
        self._cause: BaseException | None = None

    @property
    def failed(self) -> bool:
        """Whether there has been an error."""
        return bool(self._errors)

    @property
    def warnings(self) -> tuple[Problem, ...]:
        """The warnings so far, each once."""
        return tuple(self._warnings.values())

    @property
    def notes(self) -> tuple[Problem, ...]:
        """The notes so far, each once."""
        return tuple(self._notes.values())

    def error(self, message: str, origin: Origin | None = None, key: str | None = None) -> None:
        """Report a mistake, and go on."""
        self._add_error(Problem(message, origin, key))

    def warn(self, message: str, origin: Origin | None = None, key: str | None = None) -> None:
        """Report something doubtful. It is an error under `--strict`."""
        problem = Problem(message, origin, key)
        if self.strict:
            self._add_error(problem)
        else:
            self._warnings[str(problem)] = problem

    def note(self, message: str, origin: Origin | None = None, key: str | None = None) -> None:
        """Point out something correct but surprising. Only `trainer check` shows it."""
        problem = Problem(message, origin, key)
        self._notes[str(problem)] = problem

    def suggest(self, word: str, choices: Collection[str]) -> str:
        """A hint at the choice that was meant, unless it would slow down a long report."""
        is_slow = len(choices) * len(self._errors) > _MOST_COMPARISONS
        return "" if is_slow else suggest(word, choices)

    @contextmanager
    def catching(self, origin: Origin, plugin: str | None = None) -> Iterator[None]:
        """Record a `ConfigError` against `origin`, and any other exception against `plugin`."""
        try:
            yield
        except FatalConfigError:
            raise
        except ConfigError as error:
            for problem in error.problems:
                self._add_error(problem.located(origin))
        except Exception as error:
            if plugin is None:
                raise
            self._cause = self._cause or error
            self.error(describe_fault(plugin, error), origin)

    def abort(self, message: str, origin: Origin | None = None) -> FatalConfigError:
        """The error to raise when a limit is passed. It carries what was found so far."""
        return FatalConfigError.of([*self._in_file_order(), Problem(message, origin)])

    def raise_errors(self) -> None:
        """Raise one `ConfigError` with all errors, if there are any."""
        if self._errors:
            raise ConfigError.of(self._in_file_order()) from self._cause

    def _add_error(self, problem: Problem) -> None:
        if len(self._errors) >= MAX_REPORTED_ERRORS:
            raise self.abort(f"Stopped after {MAX_REPORTED_ERRORS} mistakes.")
        self._errors[str(problem)] = problem

    def _in_file_order(self) -> list[Problem]:
        def position(problem: Problem) -> list[int]:
            origin = problem.origin or Origin()
            outer = [includer.location for includer in reversed(origin.includers())]
            return [location.line or 0 for location in (*outer, origin.locate(problem.key))]

        return sorted(self._errors.values(), key=position)


def describe_fault(plugin: str, error: BaseException) -> str:
    return (
        f'plugin "{plugin}" failed with {type(error).__name__}: {error} '
        "(--debug shows the traceback)"
    )
