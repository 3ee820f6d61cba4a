"""`trainer check` and `trainer convert`: the commands that read a config and nothing else."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from trainer.atomic import write_atomically
from trainer.cli.command import Command
from trainer.cli.output import counted, say
from trainer.config.overrides import apply_overrides
from trainer.diagnostics import Diagnostics
from trainer.errors import ConfigError, warn
from trainer.plan.memory import plan_training
from trainer.plugin.registry import Registry
from trainer.realize.reading import rewrite_sections
from trainer.realize.writing import write_config
from trainer.runs.folder import RunFolder
from trainer.runs.opening import load_blueprint, read_config


class Check(Command):
    """Report every mistake in a config at once. It needs no data."""

    name = "check"

    def configure(self, parser: ArgumentParser, registry: Registry) -> None:
        self.add_model_arguments(parser, weights=False)

    def run(self, args: Namespace, registry: Registry) -> None:
        blueprint = load_blueprint(args.model, registry, dict(args.set), strict=args.strict)
        for note in blueprint.notes:
            say(f"note: {note}")
        if blueprint.settings.model.memory_budget:
            plan_training(blueprint)
        nodes = counted(sum(1 for _ in blueprint.graph.walk()), "node")
        print(f"{args.model} is valid: {nodes}, {counted(blueprint.weight_count, 'weight')}.")


class Convert(Command):
    """Write a config, or a block's file, in another format: INI as TOML, and back.

    Params stay params, and relative paths still lead to the same files. Comments are left out.
    """

    name = "convert"

    def configure(self, parser: ArgumentParser, registry: Registry) -> None:
        self.add_model_arguments(parser, weights=False)
        parser.add_argument("file", metavar="FILE", type=Path, help="its suffix picks the format")

    def run(self, args: Namespace, registry: Registry) -> None:
        source = RunFolder(args.model).config if args.model.is_dir() else args.model
        diagnostics = Diagnostics(strict=args.strict)
        config = read_config(source, registry, diagnostics)
        config = apply_overrides(config, dict(args.set), diagnostics)
        config = rewrite_sections(config, registry, diagnostics)
        for warning in diagnostics.warnings:
            warn(warning)
        diagnostics.raise_errors()
        if args.file.exists() and args.file.samefile(source):
            raise ConfigError(f"{args.file} is the config itself. Choose another file.")
        write_atomically(args.file, write_config(config, args.file, registry))
        say(f"Wrote {args.file}.")
