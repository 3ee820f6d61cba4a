"""The component that adds a command to `trainer`."""

from __future__ import annotations

from abc import abstractmethod
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from trainer.config.component import Component
from trainer.errors import warn
from trainer.executor.load import load_model
from trainer.graph.graph import Node
from trainer.graph.layers import Layer
from trainer.realize.blueprint import Blueprint
from trainer.runs.opening import load_blueprint

if TYPE_CHECKING:
    from trainer.executor.model import Model
    from trainer.plugin.registry import Registry


class Command(Component):
    """A subcommand. Its docstring is its help."""

    kind = "command"

    def configure(self, parser: ArgumentParser, registry: Registry) -> None:
        """Add the command's arguments."""

    @abstractmethod
    def run(self, args: Namespace, registry: Registry) -> int | None:
        """Do the work, and return the exit status if it is not 0."""

    def add_model_arguments(self, parser: ArgumentParser, *, weights: bool = True) -> None:
        """Add `MODEL`, `--set` and `--strict`, and the options that load weights."""
        parser.add_argument("model", metavar="MODEL", type=Path, help="a config or a run folder")
        parser.add_argument(
            "--set",
            metavar="SECTION.KEY=VALUE",
            action="append",
            default=[],
            type=_assignment,
            help="change a value, as if the file said so",
        )
        parser.add_argument("--strict", action="store_true", help="make warnings errors")
        if weights:
            parser.add_argument(
                "--weights", metavar="FILE", type=Path, help="a weight file or a run folder"
            )
            parser.add_argument(
                "--partial", action="store_true", help="load the weights that fit; list the rest"
            )

    def load_blueprint(self, args: Namespace, registry: Registry) -> Blueprint:
        """What is known of that model without torch or data."""
        return load_blueprint(args.model, registry, dict(args.set), strict=args.strict)

    def load_model(
        self, args: Namespace, registry: Registry, *, trained: bool = True, resuming: bool = False
    ) -> Model:
        """The model that the arguments of `add_model_arguments` describe.

        If it should be `trained` and has only its random starting weights, the user is warned.
        A run that is loaded for `resuming` gets its weights later, from its checkpoint.
        """
        weights = getattr(args, "weights", None)
        model = load_model(
            args.model,
            registry,
            weights=weights,
            partial=getattr(args, "partial", False),
            overrides=dict(args.set),
            strict=args.strict,
            resuming=resuming,
        )
        loaded = weights or args.model.is_dir()
        if trained and not loaded and any(map(_starts_untrained, model.blueprint.graph.walk())):
            warn(f"{args.model} has untrained weights. Name a run folder instead, or --weights.")
        return model


def _starts_untrained(node: Node) -> bool:
    fetches_weights = type(node.layer).load_pretrained is not Layer.load_pretrained
    return bool(node.weight_shapes) and not (node.weight_source or fetches_weights)


def _assignment(text: str) -> tuple[str, str]:
    target, _, value = (part.strip() for part in text.partition("="))
    if not target or not value:
        raise ArgumentTypeError(f'expected SECTION.KEY=VALUE, not "{text}"')
    if len(value) > 1 and value[0] == value[-1] and value[0] in "\"'":
        value = value[1:-1]
    return target, value
