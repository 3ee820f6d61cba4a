"""Logs a run for TensorBoard."""

from typing import TYPE_CHECKING

from trainer.api import Run, Step, lazy_module, require_extra, warn
from trainer_callbacks.logger import Logger

if TYPE_CHECKING:
    from trainer_callbacks import event_file
else:
    event_file = lazy_module("trainer_callbacks.event_file")


class TensorBoard(Logger):
    """Writes each epoch's figures to `tensorboard/` in the run folder. Needs its extra."""

    name = "tensorboard"
    gives_way = ("steps",)

    def on_start(self, run: Run) -> None:
        require_extra("tensorboard", "tensorboard")
        if run.folder is None:
            warn("[callbacks.tensorboard] writes nothing without a run folder: pass out.")
        elif run.leads:
            # Written anew, since a killed run may have logged an epoch that its checkpoint lacks.
            event_file.start(run.folder, run.history)
            if self.steps:  # The state is the file's size, so that a resume can cut it back.
                size = run.state.get(self.name, 0)
                run.state[self.name] = event_file.start_steps(run.folder, size)

    def on_step(self, run: Run, step: Step) -> None:
        if run.folder and run.leads:
            run.state[self.name] = event_file.append_step(run.folder, step)

    def on_epoch_end(self, run: Run) -> None:
        if run.folder and run.leads:
            event_file.append(run.folder, run.history[-1])
