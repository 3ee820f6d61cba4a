"""A plugin that notes, after each training, the time, the epochs' share of it, and the memory."""

import resource
import time
from pathlib import Path

from trainer.api import Callback, Component, Run, hookimpl


class Meter(Callback):
    """Adds a line to a file."""

    name = "meter"

    log: Path

    def on_end(self, run: Run) -> None:
        seconds = sum(epoch["seconds"] for epoch in run.history)
        megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        with self.log.open("a", encoding="utf-8") as file:
            print(time.perf_counter(), seconds, megabytes, file=file)


@hookimpl
def trainer_components() -> list[type[Component]]:
    return [Meter]
