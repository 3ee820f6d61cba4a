"""`trainer export`, whose options are the keys of the export formats."""

import sys
from argparse import SUPPRESS, ArgumentError, ArgumentParser, BooleanOptionalAction, Namespace
from pathlib import Path
from typing import Any

from trainer.api import Command, ConfigError, ExportFormat, Key, Registry, listing, warn

#: Keeps a format's keys apart from the command's own arguments.
_PREFIX = "format."


class Export(Command):
    """Write a model in the format that the file's suffix names."""

    name = "export"

    def configure(self, parser: ArgumentParser, registry: Registry) -> None:
        self.add_model_arguments(parser)
        suffixes = listing(f".{name}" for name in registry.names(ExportFormat.kind))
        parser.add_argument("file", metavar="FILE", type=Path, help=f"one of {suffixes}")
        group = parser.add_argument_group("options of some formats")
        for name, owners in _owners_by_key(registry).items():
            try:
                group.add_argument(
                    _flag(name), **_argument(owners[0].declared_keys()[name], owners)
                )
            except ArgumentError:
                warn(f"{_flag(name)} is taken, so it cannot set that key of {_suffixes(owners)}.")

    def run(self, args: Namespace, registry: Registry) -> None:
        file_format = registry.for_file(ExportFormat, args.file)
        options = {
            k.removeprefix(_PREFIX): v for k, v in vars(args).items() if k.startswith(_PREFIX)
        }
        for name in options:
            if not file_format.declares(name):
                owners = _suffixes(_owners_by_key(registry)[name])
                raise ConfigError(f"{_flag(name)} is for {owners}, not for .{file_format.name}.")
        file_format.parse(options)  # A bad value is refused before the model is loaded.
        self.load_model(args, registry).export(args.file, **options)
        print(f"Wrote {args.file}.", file=sys.stderr)


def _owners_by_key(registry: Registry) -> dict[str, list[type[ExportFormat]]]:
    owners: dict[str, list[type[ExportFormat]]] = {}
    for file_format in registry.components(ExportFormat):
        for name in file_format.declared_keys():
            owners.setdefault(name, []).append(file_format)
    return owners


def _argument(key: Key, owners: list[type[ExportFormat]]) -> dict[str, Any]:
    description = f"{_suffixes(owners)}: {key.field.description or key.name}".replace("%", "%%")
    common = {"dest": _PREFIX + key.name, "default": SUPPRESS, "help": description}
    if key.item is bool:
        return common | {"action": BooleanOptionalAction if key.field.default else "store_true"}
    return common | {"metavar": "|".join(map(str, key.choices)).lower() or key.name.upper()}


def _flag(key: str) -> str:
    return "--" + key.replace("_", "-")


def _suffixes(formats: list[type[ExportFormat]]) -> str:
    return listing(f".{file_format.name}" for file_format in formats)
