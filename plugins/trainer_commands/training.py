"""`trainer train` and `trainer eval`."""

import json
import math
import shlex
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from trainer import api
from trainer.api import Command, Registry, Team, format_figures
from trainer_commands import run_names


class Train(Command):
    """Train a model into a run folder.

    A run folder as MODEL is continued with --resume, and otherwise starts a new run from its
    weights.
    """

    name = "train"

    def configure(self, parser: ArgumentParser, registry: Registry) -> None:
        self.add_model_arguments(parser)
        parser.add_argument(
            "--out", metavar="DIR", type=Path, help="the run folder; by default runs/NAME-N"
        )
        parser.add_argument(
            "--resume",
            action="store_true",
            help="continue the run in --out, or else this config's latest",
        )

    def run(self, args: Namespace, registry: Registry) -> None:
        in_place = args.out is None or args.out.resolve() == args.model.resolve()
        model = self.load_model(args, registry, trained=False, resuming=args.resume and in_place)
        out = args.out or api.on_leader(lambda: run_names.choose(args.model, resume=args.resume))
        try:
            model.fit(out=out, resume=args.resume)
        except BaseException:
            if Team.of_this_process().leads and not args.out:
                run_names.release_if_unused(out)
            raise
        if Team.of_this_process().leads:
            print(f"Saved the run in {out}", flush=True)
            if "test_set" in model.blueprint.settings.data_sets:
                line = format_figures(model.evaluate(), model.blueprint.settings.metrics)
                print(f"test set  {line}", flush=True)
            print(_next_steps(out, args.plugin), file=sys.stderr)


class Evaluate(Command):
    """Print the loss, metrics and baselines on the test set, or else on the validation set."""

    name = "eval"

    def configure(self, parser: ArgumentParser, registry: Registry) -> None:
        self.add_model_arguments(parser)
        parser.add_argument(
            "data", metavar="DATA", type=Path, nargs="?", help="another file of the same kind"
        )
        parser.add_argument("--json", action="store_true", help="print one JSON object")

    def run(self, args: Namespace, registry: Registry) -> None:
        model = self.load_model(args, registry)
        figures = model.evaluate(args.data)
        if not Team.of_this_process().leads:  # The others may have had to join shards.
            return
        line = format_figures(figures, model.blueprint.settings.metrics)
        if args.json:  # JSON has no NaN.
            print(json.dumps({k: v if math.isfinite(v) else None for k, v in figures.items()}))
            if "does not beat" in line:
                print(line, file=sys.stderr)
        else:
            print(line)


def _next_steps(out: Path, plugins: list[Path]) -> str:
    run = shlex.join([str(out), *(word for path in plugins for word in ("--plugin", str(path)))])
    report = out / "report.html"  # Another plugin writes it.
    steps = [
        *([("report", str(report))] if report.exists() else []),
        ("predict", f"trainer predict {run} INPUT --output predictions.csv"),
        ("export", f"trainer export {run} model.onnx"),
    ]
    return "Next:" + "".join(f"\n  {purpose:7}  {step}" for purpose, step in steps)
