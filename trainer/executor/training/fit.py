"""A whole run: its folder, its start or resumption, the loop, and the report."""

from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import torch

from trainer.atomic import write_atomically
from trainer.errors import RunError
from trainer.executor.data.feed import Feed
from trainer.executor.runtime.process_state import keeping_freed_memory
from trainer.executor.runtime.processes import Processes
from trainer.executor.step.groups import Updater
from trainer.executor.training import setup
from trainer.executor.training.checkpoint import Checkpoint, describe_data, identify
from trainer.executor.training.loop import Loop
from trainer.executor.training.progress import ProgressDisplay
from trainer.executor.training.state import RunState
from trainer.plugin.training import Weights
from trainer.realize import rewrites
from trainer.report.page import Outcomes, render_report
from trainer.runs.folder import RunFolder
from trainer.runs.history import History

if TYPE_CHECKING:
    from trainer.executor.model import Model

#: Without validation data, the report shows this many training rows.
_REPORTED_TRAINING_ROWS = 256


@torch.inference_mode(False)
@torch.enable_grad()
def fit(
    model: "Model", train: Feed, valid: Feed | None, out: Path | None, *, resume: bool, quiet: bool
) -> History:
    blueprint, layers = model.blueprint, model.layers
    settings = blueprint.settings.model
    processes = Processes.join(layers.device)
    display = ProgressDisplay(settings.epochs, quiet=quiet or not processes.leads)
    plan = setup.plan(setup.variant(blueprint, layers), len(train), processes)
    files = RunFolder(out) if out else None
    identity = identify(blueprint, train) if files or processes.count > 1 else {}
    if processes.count > 1:
        processes.refuse_differences(identity | _rest_of_job(model, valid, out))
        processes.adopt_leaders(model.weights.values())
    updater = Updater(setup.variant(blueprint, layers), layers)
    run = RunState(model, updater, files, identity)

    with processes.reporting_lost_contact(), ExitStack() as stack:
        if plan.frugal or rewrites.KEEP_FREED_MEMORY not in blueprint.rewrites_off:
            stack.enter_context(keeping_freed_memory(frugal=plan.frugal))
        stack.enter_context(torch.random.fork_rng([layers.device] * (layers.device.type == "cuda")))

        if files:
            checkpoint = processes.on_leader(lambda: _claim(files, stack, resume=resume))
            if checkpoint:
                checkpoint = checkpoint.upgraded(model.blueprint)
                checkpoint.refuse_changes(identity, files.path)
                run.resume_from(checkpoint)
            if resume:
                display.say(_describe_resuming(files.path, checkpoint, settings.epochs))
            if checkpoint and model.weights_from:
                display.say(f"{model.weights_from} is not used: the checkpoint has the weights.")
            del checkpoint  # It is as large as the weights and the optimizer together.

        if dropped := settings.drop_last and len(train) % settings.batch_size:
            display.say(f"drop_last leaves out {dropped:,} of {len(train):,} samples per epoch.")
        feeds = [train, valid] if valid else [train]
        learnt = model.data.preprocessing()
        prepare = partial(setup.prepare, blueprint, layers, learnt, updater, feeds, processes)
        loop = Loop(run, prepare, processes, display)
        loop.start()
        processes.on_leader(lambda: _begin(run))
        earlier_epochs = len(run.history)
        try:
            loop.run()
        except BaseException:
            run.settle_on_result()
            with suppress(RunError):  # The disk may be full, and that is already being reported.
                if processes.leads:
                    _write_report(run, None)
            raise
        run.settle_on_result()
        processes.adopt_leaders(model.weights.values())
        processes.on_leader(lambda: _write_report(run, loop.machinery))

    if run.progress.kept_epoch:
        display.say(f"The model has the weights of epoch {run.progress.kept_epoch}, its best.")
    model.starting_point, model.weights_from = Weights({}), None
    model.trained = (run.progress.epoch, run.progress.step)
    return History(run.history[earlier_epochs:])


def _rest_of_job(model: "Model", valid: Feed | None, out: Path | None) -> dict[str, str]:
    """What a resume may change, but all processes must agree on."""
    settings, learnt = model.blueprint.settings, model.data.preprocessing()
    return {
        "[model] epochs": str(settings.model.epochs),
        "[model] metrics": repr(settings.metrics),
        "the callbacks": repr([callback.name for callback in settings.callbacks]),
        "the validation data": str(valid and describe_data(valid)),
        "the classes": repr(list(learnt.classes)),
        "whether there is a run folder": str(out is None),
    }


def _claim(files: RunFolder, stack: ExitStack, *, resume: bool) -> Checkpoint | None:
    stack.enter_context(files.claimed(resume=resume))
    return Checkpoint.read(files.checkpoint) if files.checkpoint.exists() else None


def _describe_resuming(out: Path, checkpoint: Checkpoint | None, epochs: int) -> str:
    if checkpoint is None:
        return f"{out} has no checkpoint yet, so training starts from the beginning."
    progress = checkpoint.progress
    if progress.epoch >= epochs:
        return f"{out} has finished epoch {progress.epoch}. To go on, raise epochs."
    return f"Resuming {out} in epoch {progress.epoch + 1}, after update {progress.step}."


def _begin(run: RunState) -> None:
    if run.files:
        run.files.describe(run.model.blueprint)
        run.model.data.preprocessing().write(run.files.preprocessing)
    run.save(afresh=True)


def _write_report(run: RunState, machinery: setup.Machinery | None) -> None:
    if run.files is None:
        return
    config = run.files.config.read_text(encoding="utf-8")
    page = render_report(
        run.files.path.absolute().name,
        run.model.blueprint,
        config,
        run.history,
        run.progress.kept_epoch,
        _outcomes(run, machinery) if machinery else None,
    )
    # A name that comes from a folder need not be valid Unicode.
    write_atomically(run.files.report, page.encode(errors="replace"))


def _outcomes(run: RunState, machinery: setup.Machinery) -> Outcomes:
    evaluator, learnt = machinery.evaluator, run.model.data.preprocessing()
    pairs = evaluator.last_outcomes
    if pairs is None or run.progress.kept_epoch not in (None, run.progress.epoch):
        pairs = evaluator.outcomes(
            machinery.valid or machinery.train.spread(_REPORTED_TRAINING_ROWS)
        )
    predicted, true = pairs.flatten(1, 2).numpy()
    rows = f"{pairs.shape[1]:,} {'validation' if machinery.valid else 'training'} samples"
    task = learnt.tasks[run.model.blueprint.outputs[0].name]
    return Outcomes(predicted, true, task, learnt.classes, rows)
