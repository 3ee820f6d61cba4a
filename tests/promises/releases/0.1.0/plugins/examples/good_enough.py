"""A callback."""

from trainer.api import Callback, Component, ConfigError, Field, Run, hookimpl, listing


class GoodEnough(Callback):
    """Stops training once a figure has reached a target."""

    name = "good_enough"

    monitor: str = Field("valid_accuracy", description="The figure to watch.")
    target: float = Field(description="The value at which to stop.")

    def on_start(self, run: Run) -> None:
        if self.monitor not in run.figure_names:
            raise ConfigError(f"this run reports only {listing(run.figure_names)}.", "monitor")

    def should_stop(self, run: Run) -> bool:
        if not run.history:
            return False
        value = run.history[-1][self.monitor]
        return value >= self.target if run.higher_is_better(self.monitor) else value <= self.target


@hookimpl
def trainer_components() -> list[type[Component]]:
    return [GoodEnough]
