"""A whole run, from its folder to its result."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import torch

from trainer.errors import listing, warn
from trainer.executor.data.feed import Feed
from trainer.executor.data.source import Source
from trainer.executor.data.statistics import mean_label
from trainer.executor.runtime.processes import Processes
from trainer.executor.step.transforms import Transforms
from trainer.executor.training.checkpoint import Checkpoint
from trainer.executor.training.events import Events
from trainer.executor.training.identity import describe_data, identify
from trainer.executor.training.loop import Loop
from trainer.executor.training.progress import ProgressDisplay
from trainer.executor.training.setup import Setup
from trainer.executor.training.state import RunState, Trainee
from trainer.runs.folder import RunFolder, reading_stored
from trainer.runs.history import History, format_figures


class Outcome(NamedTuple):
    history: History
    #: The run's finished epochs and updates.
    counters: tuple[int, int]


@torch.inference_mode(False)
@torch.enable_grad()
def fit(
    model: Trainee, train: Feed, valid: Feed | None, out: Path | None, *, resume: bool, quiet: bool
) -> Outcome:
    blueprint, settings = model.blueprint, model.blueprint.settings.model
    processes = Processes.join(model.layers.device)
    display = ProgressDisplay(settings.epochs, quiet=quiet or not processes.leads)
    identity = identify(blueprint, train) if out or processes.size > 1 else {}
    if processes.size > 1:
        processes.refuse_differences(identity | _rest_of_job(model, valid, out))

    learnt, terms = model.data.preprocessing(), (t for t in blueprint.terms if t.predicts_label)
    means = {t.name: mean_label(train, t.label, learnt.tasks[t.name]) for t in terms if t.label}
    model.data.learnt = learnt = replace(learnt, label_means=processes.on_leader(lambda: means))
    setup = Setup(blueprint, model.layers, learnt, (train, valid), processes)
    files, source = RunFolder(out) if out else None, Source(train, settings)
    run = RunState(model, setup, source, processes, files, identity)
    events = Events(run)
    with _running(run) as stack:
        if files:
            _open_folder(run, files, identity, stack, display, resume=resume)
        if source.dropped:
            display.say(
                f"drop_last leaves out {source.dropped:,} of {len(train):,} samples per epoch."
            )
        processes.copy_from_leader(run.result.live().values())
        setup.refresh(run.progress.epoch + 1)
        loop = Loop(run, events, Transforms(blueprint, train), display)
        run.forget_kept_unless([callback.name for callback in events.callbacks])
        events.tell("on_start")  # They may refuse the run, before anything is written.
        run.save(afresh=True)
        earlier_epochs = len(run.history)
        with _ending(run, events):
            loop.run()
            run.join_shards()
            events.tell("on_end")

    if run.kept_epoch:
        display.say(f"The model has the weights of epoch {run.kept_epoch}, its best.")
    if valid and processes.leads and not quiet:
        display.say(f"validation  {format_figures(run.evaluate(), blueprint.settings.metrics)}")
    return Outcome(History(run.history[earlier_epochs:]), (run.progress.epoch, run.progress.step))


@contextmanager
def _running(run: RunState) -> Iterator[ExitStack]:
    """Changes what training needs in the process and in the model, and puts it back."""
    layers, blueprint = run.model.layers, run.model.blueprint
    with run.processes.reporting_lost_contact(), ExitStack() as stack:
        frugal = run.setup.plan.frugal or layers.shards is not None
        for engine in blueprint.settings.engines:
            stack.enter_context(engine.running(blueprint, frugal=frugal))
        gpus = [layers.device] if layers.device.type == "cuda" else []
        stack.enter_context(torch.random.fork_rng(gpus))
        stack.callback(layers.hold_for, None)
        yield stack


@contextmanager
def _ending(run: RunState, events: Events) -> Iterator[None]:
    """Leaves the model with the weights that its run folder has, however training ends."""
    layers = run.model.layers
    try:
        yield
    except BaseException as error:
        layers.assign(run.result.weights)
        events.tell_failure(error)
        raise
    layers.assign(run.result.weights)
    run.processes.copy_from_leader(run.result.live().values())
    if unsaved := layers.unsaved_weights():
        warn(f"{listing(unsaved)} came after the layer was built, and so cannot be saved.")


def _open_folder(
    run: RunState,
    files: RunFolder,
    identity: dict[str, str],
    stack: ExitStack,
    display: ProgressDisplay,
    *,
    resume: bool,
) -> None:
    blueprint, source = run.model.blueprint, run.source
    settings, samples = blueprint.settings.model, len(source.feed) - source.dropped

    def claim() -> bool:
        stack.enter_context(files.claimed(resume=resume))
        return files.checkpoint.exists()

    if not run.processes.on_leader(claim):
        if resume:
            display.say(
                f"{files.path} has no checkpoint yet, so training starts from the beginning."
            )
        return
    with reading_stored(files.checkpoint):
        checkpoint = Checkpoint.of(*run.read(files.checkpoint), samples, settings.batch_size)
    checkpoint = checkpoint.upgraded(blueprint)
    checkpoint.refuse_changes(identity, files.path)
    run.resume_from(checkpoint)
    epoch, step = run.progress.epoch, run.progress.step
    if epoch >= settings.epochs:
        display.say(f"{files.path} has finished epoch {epoch}. To go on, raise epochs.")
    else:
        display.say(f"Resuming {files.path} in epoch {epoch + 1}, after update {step}.")
    if run.model.weights_from:
        display.say(f"{run.model.weights_from} is not used: the checkpoint has the weights.")


def _rest_of_job(model: Trainee, valid: Feed | None, out: Path | None) -> dict[str, str]:
    """What a resume may change, but all processes must agree on."""
    settings = model.blueprint.settings
    return {
        "[model] epochs": str(settings.model.epochs),
        "[model] metrics": repr(settings.metrics),
        "the callbacks": repr([callback.name for callback in settings.all_callbacks]),
        "the validation data": str(valid and describe_data(valid)),
        "the classes": repr(list(model.data.preprocessing().classes)),
        "whether there is a run folder": str(out is None),
    }
