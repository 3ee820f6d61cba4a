"""The training loop."""

import math
import time
from collections.abc import Callable, Sequence

from torch import Tensor

from trainer.errors import RunError
from trainer.executor.data.feed import Feed
from trainer.executor.runtime.faults import blaming
from trainer.executor.runtime.process_state import Interrupts, exit_on
from trainer.executor.step.transforms import Transforms
from trainer.executor.training.events import Events
from trainer.executor.training.progress import ProgressDisplay
from trainer.executor.training.state import RunState
from trainer.plugin.batches import Batch
from trainer.plugin.training import Step

#: Reading a loss waits for a GPU, so there it is done only this often.
_STEPS_BETWEEN_READS = 50


class Loop:
    def __init__(
        self, run: RunState, events: Events, transforms: Transforms, display: ProgressDisplay
    ) -> None:
        self._run, self._events, self._transforms, self._display = run, events, transforms, display
        self._setup, self._progress, self._processes = run.setup, run.progress, run.processes
        self._blueprint, self._layers = run.model.blueprint, run.model.layers
        self._settings = self._blueprint.settings.model
        self._interrupts = Interrupts()
        self._save_due = time.monotonic() + self._settings.checkpoint_seconds
        #: Each batch's terms, its penalty and its size, until they are read.
        self._unread: list[tuple[dict[str, Tensor], Tensor | float, int]] = []

    def run(self) -> None:
        with self._interrupts.deferred():
            while self._progress.epoch < self._settings.epochs and not self._should_stop():
                started = time.perf_counter()
                self._train_epoch()
                figures = self._validate()
                self._end_epoch(figures | {"seconds": round(time.perf_counter() - started, 4)})
            self._save_or_stop(self._read_losses())

    def _train_epoch(self) -> None:
        run, progress = self._run, self._progress
        self._processes.copy_from_leader(run.result.live().values())  # It ran more callbacks.
        self._refresh()
        rates, steps = self._rates(), run.source.steps_per_epoch
        eager = self._layers.on_cpu or self._events.wants_steps
        batches = run.source.rest_of_epoch(progress.batch)
        with (
            self._layers.mode(training=True),
            self._display.bar(batches, progress.epoch + 1, progress.batch, steps) as bar,
        ):
            for batch in bar:
                self._update(batch, rates)
                if eager or len(self._unread) == _STEPS_BETWEEN_READS:
                    self._end_step(self._read_losses())
        self._save_or_stop(self._read_losses())

    def _update(self, batch: Feed | Batch, rates: Callable[[int], float] | None) -> None:
        progress, groups = self._progress, self._setup.groups
        if rates:
            groups.set_rate(rates(progress.step))
        penalty, batch = groups.penalties.loss(), self._transforms(batch, progress.step)
        self._unread.append((self._setup.updater.update(batch, progress.step), penalty, len(batch)))
        progress.step, progress.batch = progress.step + 1, progress.batch + 1

    def _end_step(self, losses: Sequence[float]) -> None:
        if self._events.wants_steps:
            self._events.tell_step(
                Step(self._progress.step - 1, losses[0], self._setup.groups.rate)
            )
        if self._events.steps_change_model:
            self._refresh()
        self._save_or_stop(losses)

    def _read_losses(self) -> list[float]:
        """The loss of each batch since the last call, over all processes."""
        weights = {term.name: term.node.loss_weight for term in self._blueprint.terms}
        parts = [mean.item() for means, _, _ in self._unread for mean in means.values()]
        values, losses = iter(self._processes.add_up(parts)), []
        for means, penalty, samples in self._unread:
            terms = {name: next(values) for name in means}
            losses.append(
                sum(weights[name] * mean for name, mean in terms.items()) + float(penalty)
            )
            self._progress.add("train_loss", losses[-1] * samples, samples)
            for name, mean in terms.items() if len(weights) > 1 else ():
                self._progress.add(f"train_{name}/loss", mean * samples, samples)
        self._unread.clear()
        if losses:
            self._run.result.note_loss(losses[0])
        if not all(map(math.isfinite, losses)):
            raise self._diverged()
        return losses

    def _save_or_stop(self, losses: Sequence[float]) -> None:
        """As the processes agree."""
        signal, due = self._interrupts.received, time.monotonic() >= self._save_due and bool(losses)
        if self._processes.size > 1:
            signals, dues = zip(*self._processes.gather(signal, due), strict=True)
            signal, due = int(max(signals)), any(dues)
        if signal or due:
            self._save()
        if signal:
            if self._run.folder:
                self._display.say(f"Interrupted. {self._run.folder} is saved; --resume goes on.")
            exit_on(signal)

    def _validate(self) -> dict[str, float]:
        result, feed, processes = self._run.result, self._setup.valid, self._processes
        # Each process has moved the statistics by its own part of the last batch.
        processes.copy_from_leader(self._layers.buffers())
        if not result.is_finite():
            raise self._diverged()
        if feed is None:
            return {}
        # With shards, each process has its own stand-ins, and none may stop before the others.
        is_sharded, interrupts = self._layers.shards is not None, self._interrupts
        stand_ins = (
            result.stand_ins if is_sharded else processes.on_leader(lambda: result.stand_ins)
        )
        with result.using(stand_ins):
            stops = bool if is_sharded else lambda: interrupts.received
            figures = self._setup.evaluator.run(feed, processes, stops)
        if not math.isfinite(figures["loss"]):
            raise self._diverged()
        self._save_or_stop([])  # After a signal the figures are incomplete, and this never returns.
        return {f"valid_{name}": value for name, value in figures.items() if name != "samples"}

    def _end_epoch(self, measured: dict[str, float]) -> None:
        run, progress = self._run, self._progress
        progress.epoch, progress.batch = progress.epoch + 1, 0
        means = {name: total / count for name, (total, count) in progress.sums.items() if count}
        run.history.append({"epoch": progress.epoch, "train_loss": 0, **means, **measured})
        run.between_epochs = True
        self._events.tell("on_epoch_end")
        run.follow_leader()
        run.history[-1] = self._processes.on_leader(lambda: run.history[-1])
        run.between_epochs, progress.sums = False, {}
        self._display.epoch_done(run.history[-1])
        self._save()
        run.result.note_loss(measured.get("valid_loss", math.inf))

    def _refresh(self) -> None:
        self._setup.refresh(self._progress.epoch + 1)
        self._run.source.feed = self._setup.train

    def _rates(self) -> Callable[[int], float] | None:
        scheduler = self._blueprint.settings.scheduler
        if scheduler is None:
            return None
        origin = self._blueprint.config.section("scheduler").origin
        with blaming(type(scheduler), self._blueprint, origin):
            return blaming(type(scheduler), self._blueprint, origin)(scheduler.rates_in(self._run))

    def _save(self) -> None:
        if not self._run.result.is_finite():
            raise self._diverged()
        self._run.save()
        self._save_due = time.monotonic() + self._settings.checkpoint_seconds

    def _should_stop(self) -> bool:
        if self._progress.batch:  # They were asked before this epoch, which is being resumed.
            return False
        names = self._events.tell("should_stop")
        for name in names:
            self._display.say(f"Stopped by {name} after epoch {self._progress.epoch}.")
        return bool(names)

    def _diverged(self) -> RunError:
        self._run.fall_back()
        progress, folder = self._progress, self._run.folder
        return RunError(
            f"the loss became NaN or infinite in epoch {progress.epoch + 1}, by update "
            f"{progress.step}. Try a lower learning_rate, clip_grad_by_norm, or standardize = true "
            f"on the data. The last good weights are kept{f' in {folder}' if folder else ''}."
        )
