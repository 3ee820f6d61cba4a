"""An exponential moving average of the weights."""

from __future__ import annotations

from typing import TYPE_CHECKING

from trainer.api import Callback, Field, Run, Step, lazy_module

if TYPE_CHECKING:
    from trainer_callbacks import ema_torch
else:
    ema_torch = lazy_module("trainer_callbacks.ema_torch")


class Ema(Callback):
    """Keeps a moving average of the weights, which validation and the result use."""

    name = "ema"
    changes_weights_in_steps = False
    gives_way = True

    decay: float = Field(
        0.999, ge=0, lt=1, description="How much an update's weights count, next to the next's."
    )

    def on_start(self, run: Run) -> None:
        state = run.state.setdefault(self.name, {"averages": {}, "updates": 0, "next_step": 0})
        run.use_weights(state["averages"])

    def on_step(self, run: Run, step: Step) -> None:
        state = run.state[self.name]
        # After a part of the run without this callback, the average starts again.
        state["updates"] = state["updates"] + 1 if step.index == state["next_step"] else 1
        state["next_step"] = step.index + 1
        # As in Adam, the shares add up to 1 without any for the starting weights.
        share = (1 - self.decay) / (1 - self.decay ** state["updates"])
        ema_torch.move(state["averages"], ema_torch.changing_weights(run.model), share)
        run.use_weights(state["averages"])
