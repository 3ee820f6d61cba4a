"""What the callbacks that log a run elsewhere share."""

from trainer.api import Callback, Field


class Logger(Callback):
    changes_weights_in_steps = False

    steps: bool = Field(False, description="Also log the loss and the rate of each update.")

    @property
    def follows_steps(self) -> bool:
        """A run pays for step events only if they are wanted."""
        return self.steps
