"""The training loop."""

import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from torch import Tensor

from trainer.errors import RunError
from trainer.executor.runtime.faults import blaming
from trainer.executor.runtime.process_state import Interrupts, exit_on
from trainer.executor.runtime.processes import Processes
from trainer.executor.training.progress import ProgressDisplay
from trainer.executor.training.setup import Machinery
from trainer.executor.training.state import RunState
from trainer.plugin.training import Callback

#: Reading a loss waits for a GPU, so there it is done only this often.
_STEPS_BETWEEN_READS = 50


class Loop:
    def __init__(
        self,
        run: RunState,
        prepare: Callable[[], Machinery],
        processes: Processes,
        display: ProgressDisplay,
    ) -> None:
        self._run, self._prepare = run, prepare
        self.machinery = machinery = prepare()
        self._processes, self._display = processes, display
        self._blueprint = run.model.blueprint
        settings = self._blueprint.settings
        self._settings = settings.model
        self._callbacks = [
            *settings.callbacks,
            *(c for e in settings.extensions for c in e.callbacks()),
        ]
        self._interrupts = Interrupts()
        self._save_due = time.monotonic() + self._settings.checkpoint_seconds
        #: Each batch's mean loss and size, until they are read.
        self._losses: list[tuple[Tensor, int]] = []
        if machinery.valid:
            figures = machinery.evaluator.figures
            run.directions["valid_loss"] = False
            run.directions |= {f"valid_{n}": f.metric.higher_is_better for n, f in figures.items()}

    def start(self) -> None:
        """Lets callbacks refuse the run before anything is written."""
        self._run.forget_kept_unless([callback.name for callback in self._callbacks])
        self._tell(lambda callback: callback.on_start(self._run))

    def run(self) -> None:
        progress = self._run.progress
        with self._interrupts.deferred():
            while progress.epoch < self._settings.epochs and not self._should_stop():
                started = time.perf_counter()
                self._follow_callbacks()
                figures = {"epoch": progress.epoch + 1, "train_loss": self._train_epoch()}
                figures |= self._validate()
                figures["seconds"] = round(time.perf_counter() - started, 4)
                progress.epoch, progress.batch, progress.loss_sum = progress.epoch + 1, 0, 0.0
                progress.history.append(figures)
                self._display.epoch_done(figures)
                self._tell(lambda callback: callback.on_epoch_end(self._run))
                self._save()
                self._run.note_loss(figures.get("valid_loss", math.inf))
            self._confer()
        self._tell(lambda callback: callback.on_end(self._run))

    def _follow_callbacks(self) -> None:
        """They may have changed weights that a cache rests on, or added hooks."""
        if self._callbacks:
            self._processes.adopt_leaders(self._run.model.weights.values())
            if any(stale for (stale,) in self._processes.gather(self.machinery.is_stale())):
                self.machinery = self._prepare()

    def _train_epoch(self) -> float:
        progress, step, size = self._run.progress, self.machinery.step, self._settings.batch_size
        rows = self._shuffled_rows()
        every = 1 if self._processes.device.type == "cpu" else _STEPS_BETWEEN_READS
        batches = math.ceil(len(rows) / size)
        with (
            self._run.model.layers.mode(training=True),
            self._display.bar(progress.epoch + 1, progress.batch, batches) as bar,
        ):
            for index in bar:
                batch = rows[index * size : (index + 1) * size]
                self._losses.append((step.run(batch, progress.step), batch.shape[0]))
                progress.step, progress.batch = progress.step + 1, index + 1
                if len(self._losses) == every or progress.batch == batches:
                    self._confer()
        return progress.loss_sum / len(rows)

    def _shuffled_rows(self) -> Tensor:
        feed, size = self.machinery.train, self._settings.batch_size
        seeds = np.random.SeedSequence([self._settings.seed, self._run.progress.epoch])
        order = np.random.RandomState(seeds.generate_state(4)).permutation(len(feed))
        rows = feed.rows[order[: len(feed) - len(feed) % size * self._settings.drop_last]]
        # Rows on a GPU would have to come back, in each step, for any column that is not there.
        on_device = all(s.tensor is not None and s.tensor.is_cuda for s in feed.sources)
        return rows.to(feed.device) if on_device else rows

    def _confer(self) -> None:
        """Read the losses, and agree with the other processes on whether to save or to stop."""
        means = [mean.item() for mean, _ in self._losses]
        loss = sum(mean * samples for mean, (_, samples) in zip(means, self._losses, strict=True))
        if means:
            self._run.note_loss(means[0])
        self._losses.clear()
        signal, due = self._interrupts.received, time.monotonic() >= self._save_due
        if self._processes.count > 1:
            losses, signals, dues = zip(*self._processes.gather(loss, signal, due), strict=True)
            loss, signal, due = sum(losses), int(max(signals)), any(dues)
        self._run.progress.loss_sum += loss
        if not math.isfinite(loss):
            raise self._diverged()
        if signal or due:
            self._save()
        if signal:
            if self._run.folder:
                self._display.say(f"Interrupted. {self._run.folder} is saved; --resume goes on.")
            exit_on(signal)

    def _validate(self) -> dict[str, float]:
        feed, processes = self.machinery.valid, self._processes
        if processes.count > 1:  # Each has moved the statistics by its own part of the last batch.
            weights = self._run.model.layers.weights().values()
            processes.adopt_leaders(weight for weight in weights if not weight.requires_grad)
        if not self._run.weights_are_finite():
            raise self._diverged()
        if feed is None:
            return {}
        figures = self.machinery.evaluator.run(feed, processes, lambda: self._interrupts.received)
        if not math.isfinite(figures["loss"]):
            raise self._diverged()
        self._confer()  # After a signal the figures are incomplete, and this does not return.
        return {f"valid_{name}": value for name, value in figures.items()}

    def _save(self) -> None:
        if not self._run.weights_are_finite():
            raise self._diverged()
        self._processes.on_leader(self._run.save)
        self._save_due = time.monotonic() + self._settings.checkpoint_seconds

    def _should_stop(self) -> bool:
        answers = self._tell(lambda callback: callback.should_stop(self._run))
        for callback in (c for c, stop in zip(self._callbacks, answers, strict=True) if stop):
            self._display.say(f"Stopped by {callback.name} after epoch {self._run.progress.epoch}.")
        return any(answers)

    def _tell(self, call: Callable[[Callback], Any]) -> list[bool]:
        def tell(callback: Callback) -> bool:
            self._run.caller = callback.name
            section = self._blueprint.config.settings.get(f"callbacks.{callback.name}")
            with blaming(type(callback), self._blueprint, section.origin if section else None):
                return bool(call(callback))

        return self._processes.on_leader(lambda: [tell(c) for c in self._callbacks])

    def _diverged(self) -> RunError:
        self._run.fall_back(write=self._processes.leads)
        progress, folder = self._run.progress, self._run.folder
        return RunError(
            f"the loss became NaN or infinite in epoch {progress.epoch + 1}, by update "
            f"{progress.step}. Try a lower learning_rate, clip_grad_by_norm, or standardize = true "
            f"on the data. The last good weights are kept{f' in {folder}' if folder else ''}."
        )
