"""Reads the command line. Plugins add commands, so the options that choose plugins come first."""

from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Sequence
from pathlib import Path

from trainer.cli.command import Command
from trainer.cli.output import table
from trainer.plugin.discovery import own_version
from trainer.plugin.registry import Registry

_INTRODUCTION = """Train neural networks from an INI or TOML file.
Start with `trainer train CONFIG`. `trainer COMMAND --help` says more."""


def global_parser() -> ArgumentParser:
    """For the options that may stand anywhere."""
    parser = ArgumentParser("trainer", add_help=False, allow_abbrev=False)
    _add_global_options(parser)
    return parser


def parse(
    words: Sequence[str], options: Namespace, registry: Registry
) -> tuple[Command, Namespace]:
    """The command and its arguments. No other command is configured, so none can break it."""
    if not words or words[0].startswith("-"):
        overview = _overview(registry)
        overview.parse_args(words)
        overview.exit(2, overview.format_help())
    command = registry.get(Command, words[0])()
    parser = command_parser(command, registry)
    args, unplaced = parser.parse_known_args(words[1:], Namespace(**vars(options)))
    if unplaced:  # Before Python 3.12, an optional argument cannot follow an option.
        args = parser.parse_intermixed_args(words[1:], options)
    return command, args


def command_parser(command: Command, registry: Registry) -> ArgumentParser:
    parser = _parser(f"trainer {command.name}", command.summary())
    command.configure(parser, registry)
    _add_global_options(parser)
    return parser


def _overview(registry: Registry) -> ArgumentParser:
    commands = [(command.name, _headline(command)) for command in registry.components(Command)]
    parser = _parser("trainer", f"{_INTRODUCTION}\n\ncommands:\n{table(commands, indent=2)}")
    parser.usage = "trainer COMMAND [ARGUMENTS]"
    parser.add_argument("--version", action="version", version=f"trainer {own_version()}")
    _add_global_options(parser)
    return parser


def _headline(command: type[Command]) -> str:
    return " ".join(command.summary().partition("\n\n")[0].split())


def _parser(program: str, description: str) -> ArgumentParser:
    # An abbreviation that works today would stop working when an option is added.
    return ArgumentParser(
        program,
        description=description,
        formatter_class=RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )


def _add_global_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("options of every command")
    group.add_argument(
        "--plugin",
        metavar="FILE.py",
        type=Path,
        action="append",
        default=[],
        help="load a plugin that is not installed",
    )
    group.add_argument(
        "--disable-plugin",
        metavar="NAME",
        action="append",
        default=[],
        help="switch off a plugin, or all of a package",
    )
    group.add_argument("--debug", action="store_true", help="show tracebacks")
