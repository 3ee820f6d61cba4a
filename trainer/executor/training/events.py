"""Tells the callbacks what happens."""

from contextlib import suppress
from functools import partial
from typing import Any

from trainer.errors import TrainerError
from trainer.executor.runtime.faults import blaming
from trainer.executor.runtime.process_state import seed
from trainer.executor.training.state import RunState
from trainer.plugin.training import Callback, Step


class Events:
    def __init__(self, run: RunState) -> None:
        self._run, self._blueprint = run, run.model.blueprint
        self.callbacks = self._blueprint.settings.all_callbacks
        self._everywhere = [c for c in self.callbacks if c.follows_steps]

    @property
    def wants_steps(self) -> bool:
        return bool(self._everywhere)

    @property
    def steps_change_model(self) -> bool:
        return any(callback.changes_weights_in_steps for callback in self._everywhere)

    def tell(self, event: str) -> list[str]:
        """Gives the names of the callbacks that answer yes, in any process."""
        processes, agreeing = self._run.processes, []
        for callback in self.callbacks:
            call = partial(self._call, callback, event)
            if any(callback is other for other in self._everywhere):
                answer = any(yes for (yes,) in processes.gather(call()))
            else:
                answer = processes.on_leader(call)
            agreeing += [callback.name] if answer else []
        return agreeing

    def tell_step(self, step: Step) -> None:
        # Without the rank, so that random changes to the weights are the same in every process.
        seed(
            f"{self._blueprint.settings.model.seed} {step.index} events", self._run.processes.device
        )
        for callback in self._everywhere:
            self._call(callback, "on_step", step)

    def tell_failure(self, error: BaseException) -> None:
        """Without waiting for the other processes, which may be gone."""
        for callback in self.callbacks if self._run.leads else self._everywhere:
            with suppress(TrainerError):  # It must not hide the first error, such as a full disk.
                self._call(callback, "on_failure", error)

    def _call(self, callback: Callback, event: str, *arguments: Any) -> bool:
        self._run.caller = callback.name
        section = self._blueprint.config.settings.get(f"callbacks.{callback.name}")
        with blaming(type(callback), self._blueprint, section.origin if section else None):
            answer = getattr(callback, event)(self._run, *arguments)
            return event == "should_stop" and bool(answer)
