"""Logs a run for TensorBoard."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self, cast

from trainer.api import Callback, Field, Origin, Run, Step, lazy_module, require_extra, warn

if TYPE_CHECKING:
    from trainer_callbacks import event_file
else:
    event_file = lazy_module("trainer_callbacks.event_file")


class TensorBoard(Callback):
    """Writes each epoch's figures to `tensorboard/` in the run folder. Needs its extra."""

    name = "tensorboard"
    changes_weights_in_steps = False
    gives_way = ("steps",)

    steps: bool = Field(False, description="Also log the loss and the rate of each update.")

    @classmethod
    def parse(cls, values: Mapping[str, Any], origin: Origin | None = None) -> Self:
        """A run pays for step events if a callback's class has `on_step`, so only one has."""
        callback = super().parse(values, origin)
        return cast("Self", _WithSteps(steps=True)) if callback.steps else callback

    def on_start(self, run: Run) -> None:
        require_extra("tensorboard", "tensorboard")
        if run.folder is None:
            warn("[callbacks.tensorboard] writes nothing without a run folder: pass out.")
        elif run.leads:
            # Written anew, since a killed run may have logged an epoch that its checkpoint lacks.
            event_file.start(run.folder, run.history)

    def on_epoch_end(self, run: Run) -> None:
        if run.folder and run.leads:
            event_file.append(run.folder, run.history[-1])


class _WithSteps(TensorBoard):
    """Its state is the size of its file, so that a resume can drop what followed the checkpoint."""

    def on_start(self, run: Run) -> None:
        super().on_start(run)
        if run.folder and run.leads:
            run.state[self.name] = event_file.start_steps(run.folder, run.state.get(self.name, 0))

    def on_step(self, run: Run, step: Step) -> None:
        if run.folder and run.leads:
            run.state[self.name] = event_file.append_step(run.folder, step)
