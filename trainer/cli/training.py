"""`trainer train` and `trainer eval`."""

import json
import math
import shlex
import tempfile
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from trainer.atomic import write_atomically
from trainer.cli import run_names
from trainer.cli.command import Command
from trainer.cli.output import say, table
from trainer.lazy import lazy_module
from trainer.plugin.registry import Registry
from trainer.runs.folder import RunFolder

if TYPE_CHECKING:
    from trainer.executor.runtime import processes
    from trainer.executor.training import progress
else:
    processes = lazy_module("trainer.executor.runtime.processes")
    progress = lazy_module("trainer.executor.training.progress")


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
        resuming = args.resume and in_place
        with _leaders_run(args.model) if resuming else nullcontext(args.model) as source:
            given = Namespace(**vars(args) | {"model": source})
            model = self.load_model(given, registry, trained=False, resuming=resuming)
        team = processes.Processes.join(model.layers.device)
        out = args.out or team.on_leader(lambda: run_names.choose(args.model, resume=args.resume))
        try:
            model.fit(out=out, resume=args.resume)
        except BaseException:
            if team.leads and not args.out:
                run_names.release_if_unused(out)
            raise
        if team.leads:
            print(f"Saved the run in {out}", flush=True)
            if "test_set" in model.blueprint.settings.data_sets:
                line = progress.format_figures(model.evaluate(), model.blueprint.settings.metrics)
                print(f"test set  {line}", flush=True)
            say(_next_steps(out, args.plugin))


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
        line = progress.format_figures(figures, model.blueprint.settings.metrics)
        if args.json:  # JSON has no NaN.
            print(json.dumps({k: v if math.isfinite(v) else None for k, v in figures.items()}))
            if progress.SHORTFALL in line:
                say(line)
        else:
            print(line)


@contextmanager
def _leaders_run(path: Path) -> Iterator[Path]:
    """Only the first process needs the run folder. The others get a copy of what describes it."""
    team = processes.Processes.join()
    files = team.on_leader(RunFolder(path).description) if team.count > 1 else {}
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            write_atomically(Path(folder, name), content)
        yield Path(folder) if files and not team.leads else path


def _next_steps(out: Path, plugins: list[Path]) -> str:
    run = shlex.join([str(out), *(word for path in plugins for word in ("--plugin", str(path)))])
    report = RunFolder(out).report  # A plugin writes it.
    steps = [
        *([("report", str(report))] if report.exists() else []),
        ("predict", f"trainer predict {run} INPUT --output predictions.csv"),
        ("export", f"trainer export {run} model.onnx"),
    ]
    return "Next:\n" + table(steps, indent=2)
