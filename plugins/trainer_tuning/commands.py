"""The commands and their arguments. The work is done in sibling modules."""

import math
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from trainer.api import Command, ConfigError, Registry, lazy_module, require_extra

if TYPE_CHECKING:
    from trainer_tuning import comparison, folds
    from trainer_tuning.search import session
else:
    comparison = lazy_module("trainer_tuning.comparison")
    folds = lazy_module("trainer_tuning.folds")
    session = lazy_module("trainer_tuning.search.session")


class Tune(Command):
    """Search for the best values of the keys in [search], and train with them.

    Without that section, it searches the learning rate, the widths and the regularization.
    """

    name = "tune"
    gives_way = True

    def configure(self, parser: ArgumentParser, registry: Registry) -> None:
        self.add_model_arguments(parser)
        add = parser.add_argument
        add("--out", metavar="DIR", type=Path, required=True, help="for the study and its result")
        add(
            "--trials",
            metavar="N",
            type=_at_least(1),
            help="in all, with those before a resume; by default 30, or no limit with --timeout",
        )
        add("--timeout", metavar="SECONDS", type=_seconds, help="start no trial after this time")
        add("--jobs", metavar="N", type=_at_least(1), default=1, help="trials at the same time")
        add("--folds", metavar="K", type=_at_least(2), help="score a trial by cross-validation")
        add(
            "--metric", metavar="NAME", default="loss", help="what to optimize; by default the loss"
        )
        add("--seed", metavar="N", type=_at_least(0), default=0, help="decides the trials' values")
        add("--no-pruning", action="store_true", help="let poor trials run to their end")
        add("--resume", action="store_true", help="continue the study in --out")
        add("--storage", metavar="URL", help="a database in which several machines share the study")
        add("--study", metavar="NAME", help="its name there; by default the config's")

    def run(self, args: Namespace, registry: Registry) -> None:
        if args.study and not args.storage:
            raise ConfigError("--study goes with --storage.")
        _refuse_lone_partial(args)
        require_extra("tune", "optuna")
        session.tune(self.load_blueprint(args, registry), args)


class CrossValidate(Command):
    """Train once for each fold of the training set, and score each on the rows that it left out.

    Folds keep the classes in proportion, keep a table's groups together, or roll forward in time.
    """

    name = "cross-validate"
    gives_way = True

    def configure(self, parser: ArgumentParser, registry: Registry) -> None:
        self.add_model_arguments(parser)
        add = parser.add_argument
        add("--folds", metavar="K", type=_at_least(2), default=5, help="by default 5")
        add("--output", metavar="FILE", type=Path, help="for the out-of-fold predictions")
        add("--json", action="store_true", help="print one JSON object")

    def run(self, args: Namespace, registry: Registry) -> None:
        _refuse_lone_partial(args)
        folds.cross_validate(self.load_blueprint(args, registry), args)


class Compare(Command):
    """Show the keys in which runs differ, beside their figures, and overlay their curves."""

    name = "compare"
    gives_way = True

    def configure(self, parser: ArgumentParser, registry: Registry) -> None:
        parser.add_argument("runs", metavar="RUN", type=Path, nargs="+", help="a run folder")
        parser.add_argument(
            "--output",
            metavar="FILE",
            type=Path,
            default=Path("comparison.html"),
            help="the page; by default comparison.html",
        )

    def run(self, args: Namespace, registry: Registry) -> None:
        comparison.compare(args.runs, args.output, registry)


def _refuse_lone_partial(args: Namespace) -> None:
    if args.partial and not args.weights:
        raise ConfigError("--partial goes with --weights.")


def _at_least(least: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not (text.isdecimal() and least <= int(text) < 2**31):
            raise ArgumentTypeError(f'expected a whole number from {least}, not "{text}"')
        return int(text)

    return whole_number


def _seconds(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise ArgumentTypeError(f'expected seconds above 0, not "{text}"')
    return float(text)
