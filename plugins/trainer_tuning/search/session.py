"""One `trainer tune`: from its folder, through the trials, to the best run and the page."""

import math
import shlex
import shutil
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import filelock
import optuna
from optuna.trial import FrozenTrial, TrialState

from trainer.api import (
    Blueprint,
    ConfigError,
    PageFormat,
    RunError,
    open_blueprint,
    write_atomically,
    write_config,
)
from trainer_tuning.printing import aligned, number, say
from trainer_tuning.search import jobs, page, storage
from trainer_tuning.search.plan import Plan
from trainer_tuning.search.space import written
from trainer_tuning.search.trials import Worker
from trainer_tuning.training import Trainer

_CONFIG, _RUN, _PAGE, _SCRATCH = "best.toml", "best", "study.html", ".next"
#: It marks a folder as that of a study which is kept elsewhere, too.
_MARK = ".study"
_SECONDS_BETWEEN_LOOKS = 0.5


def tune(blueprint: Blueprint, args: Namespace) -> None:
    plan, out = Plan(blueprint, args), args.out
    deadline = time.time() + (args.timeout or math.inf)
    page_format = blueprint.registry.for_file(PageFormat, out / _PAGE)()
    plan.trainer.try_out(plan.blueprint, args.folds)
    with _claimed(out, joins=args.resume or bool(args.storage)), storage.opened(plan) as study:
        say("\n".join(plan.announcement()))
        _search(plan, study, deadline)
        trials = storage.counted(study)
        text = page_format.render(out.absolute().name, *page.contents(plan, study, trials))
        write_atomically(out / _PAGE, text.encode(errors="replace"))
        best = _best(study, trials)
        _train_best(plan, best)
    print(_outcome(plan, trials, best))
    say(f"Wrote {out / _CONFIG}, its run {out / _RUN}, and {out / _PAGE}.")
    if args.weights:
        say(f"To train {out / _CONFIG} again, give it --weights {args.weights} too.")
    data = "" if "test_set" in blueprint.settings.data_sets else " NEW_DATA"
    say(f"Next: trainer eval {shlex.quote(str(out / _RUN))}{data}")


@contextmanager
def _claimed(out: Path, *, joins: bool) -> Iterator[None]:
    ours = [name for name in (storage.FILE, _CONFIG, _RUN, _PAGE) if (out / name).exists()]
    if ours and not (out / _MARK).exists() and storage.FILE not in ours:
        raise ConfigError(f"{out} is not a study, and tuning would replace its {ours[0]}.")
    if ours and not joins:
        raise ConfigError(
            f"{out} holds a study. Continue it with --resume, or choose another --out."
        )
    try:
        out.mkdir(parents=True, exist_ok=True)
        (out / _MARK).touch()
        lock = filelock.FileLock(out / ".lock").acquire(blocking=False)
    except filelock.Timeout:
        raise ConfigError(f"{out}: another process is at work here.") from None
    except OSError as error:
        raise ConfigError(f"{out}: cannot hold a study: {error.strerror}.") from None
    with lock:
        yield


def _search(plan: Plan, study: optuna.Study, deadline: float) -> None:
    args, worker = plan.args, Worker(plan, study)
    if not args.storage:
        _give_up_running(study)
    with jobs.helped(args, deadline) if args.jobs > 1 else nullcontext():
        worker.work(deadline)
    # Others may still be running the last trials. If they are gone, those are made up for.
    while storage.running(study):
        if args.storage:
            time.sleep(_SECONDS_BETWEEN_LOOKS)
            optuna.storages.fail_stale_trials(study)
        else:
            _give_up_running(study)
        worker.work(deadline)


def _give_up_running(study: optuna.Study) -> None:
    for trial in storage.running(study):
        study.tell(trial.number, state=TrialState.FAIL)


def _best(study: optuna.Study, trials: list[FrozenTrial]) -> FrozenTrial:
    if any(trial.state == TrialState.COMPLETE for trial in trials):
        return study.best_trial
    reasons = (trial.user_attrs.get(storage.REASON) for trial in reversed(trials))
    raise RunError(f"no trial has succeeded: {next(filter(None, reasons), 'the time ran out.')}")


def _train_best(plan: Plan, best: FrozenTrial) -> None:
    """From the file, as a user would. An earlier best run stays until the new one is whole."""
    args, registry = plan.args, plan.blueprint.registry
    config, run, scratch = (args.out / name for name in (_CONFIG, _RUN, _SCRATCH))
    blueprint = plan.blueprint.with_overrides(best.user_attrs["values"])
    text = write_config(written(blueprint), config, registry)
    is_whole = run.exists() and config.exists() and not scratch.exists()
    if is_whole and config.read_text("utf-8") == text:
        return
    say(f"Training the best config, that of trial {best.number}.")
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir()
    write_atomically(config, text)
    Trainer(args.weights, args.partial).trained(
        open_blueprint(config, registry), out=scratch / _RUN
    )
    if run.exists():
        run.rename(scratch / "earlier")
    (scratch / _RUN).rename(run)
    shutil.rmtree(scratch)


def _outcome(plan: Plan, trials: list[FrozenTrial], best: FrozenTrial) -> str:
    values = [[f"  {path}", str(value)] for path, value in best.user_attrs["values"].items()]
    headline = f"The best is trial {best.number}: {plan.figure} {number(best.value)}"
    if plan.own_values and trials[0].state == TrialState.COMPLETE:
        headline += f", and the config's own values have {number(trials[0].value)}"
    return f"{page.tally(trials)}. {headline}.\n{aligned(values)}"
