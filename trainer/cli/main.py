"""Runs one command, and turns whatever ends it into a message and an exit status."""

import os
import signal
import sys
import threading
import traceback
import warnings
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from types import FrameType

from trainer.cli import arguments
from trainer.cli.checking import Check, Convert
from trainer.cli.command import Command
from trainer.cli.output import escaping_unprintable, say
from trainer.cli.plugins import Plugins
from trainer.config.component import Component
from trainer.diagnostics import describe_fault
from trainer.errors import ConfigError, DataError, RunError, TrainerError, TrainerWarning
from trainer.plugin.discovery import CORE, Plugin, discover
from trainer.plugin.registry import Registry

COMMANDS = (Check, Convert, Plugins)

FAILED, BAD_INPUT = 1, 2
#: As a shell reports a program that SIGINT, SIGPIPE or SIGTERM has ended.
INTERRUPTED, PIPE_CLOSED, TERMINATED = 130, 141, 143


class _Terminated(BaseException):
    """Not `SystemExit`, which would pass for the failure of a plugin that is being imported."""


def main(argv: Sequence[str] | None = None) -> int:
    """Run `trainer` with these arguments, or the process's own, and return its exit status."""
    try:
        with escaping_unprintable(), _plain_warnings(), _unwinding_on_sigterm():
            try:
                return _run(*arguments.global_parser().parse_known_args(argv))
            finally:
                sys.stdout.flush()
    except SystemExit as request:
        if isinstance(request.code, str):
            print(request.code, file=sys.stderr)
            return FAILED
        return request.code or 0
    except KeyboardInterrupt:
        return INTERRUPTED
    except _Terminated:
        return TERMINATED
    except BrokenPipeError:
        _discard_output()
        return PIPE_CLOSED
    except OSError as error:
        print(f"cannot write the output: {error.strerror}.", file=sys.stderr)
        _discard_output()
        return FAILED


def with_commands(plugins: Sequence[Plugin]) -> Registry:
    """The registry of what `discover` found, with the commands added to the core's components."""
    core, *others = plugins
    return Registry([replace(core, components=(*core.components, *COMMANDS)), *others])


def _run(options: Namespace, words: Sequence[str]) -> int:
    try:
        registry = with_commands(discover(options.plugin, options.disable_plugin))
        for plugin in registry.plugins:
            if options.debug and plugin.failure:
                traceback.print_exception(plugin.failure)
        with _naming_the_culprit(registry):
            command, args = arguments.parse(words, options, registry)
            return command.run(args, registry) or 0
    except TrainerError as error:
        if options.debug:
            traceback.print_exception(error)
        # Not `say`: of several processes, only this one may have failed.
        print(error, file=sys.stderr)
        return BAD_INPUT if isinstance(error, ConfigError | DataError) else FAILED


@contextmanager
def _naming_the_culprit(registry: Registry) -> Iterator[None]:
    """Blame an exception that nobody expected on the innermost component in its traceback."""
    try:
        yield
    except (TrainerError, BrokenPipeError):
        raise
    except Exception as error:
        callers = [
            frame.f_locals.get("self") for frame, _ in traceback.walk_tb(error.__traceback__)
        ]
        components = [type(caller) for caller in callers if isinstance(caller, Component)]
        only_our_command = all(issubclass(c, Command) and registry.is_ours(c) for c in components)
        if isinstance(error, OSError) and only_our_command:  # The machine's fault.
            raise RunError(f"{error.filename or 'trainer'}: {error.strerror or error}.") from error
        culprit = registry.plugin_of(components[-1]).name if components else CORE
        raise RunError(describe_fault(culprit, error)) from error


@contextmanager
def _plain_warnings() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.simplefilter("default", TrainerWarning)
        say_once = lru_cache(1000)(say)  # Python forgets what it has shown when a filter changes.
        warnings.showwarning = lambda message, *where: say_once(f"warning: {message}")
        yield


@contextmanager
def _unwinding_on_sigterm() -> Iterator[None]:
    """By default SIGTERM ends Python on the spot, which would leave half-written files."""

    def terminate(number: int, frame: FrameType | None) -> None:
        raise _Terminated

    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGTERM, terminate)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous or signal.SIG_DFL)


def _discard_output() -> None:
    """Python flushes standard output again when it exits, and would complain."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
