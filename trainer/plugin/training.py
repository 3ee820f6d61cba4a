"""The components that take part in training."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

from pydantic import Field

from trainer.plugin.component import Component
from trainer.plugin.layers import Task

if TYPE_CHECKING:
    from torch import Tensor, nn

    from trainer.executor.model import Model
    from trainer.plugin.formats import Weights


class Stepper(Protocol):
    """The part of `torch.optim.Optimizer` that training uses."""

    #: Training sets `"lr"` in each group.
    param_groups: list[dict[str, Any]]
    #: Per parameter, the tensors and numbers that a checkpoint stores.
    state: Any

    def step(self) -> Any: ...


class Optimizer(Component):
    """The `[optimizer]` section."""

    kind = "optimizer"
    #: Whether it decays weights itself, in which case the layers' decay is left out.
    decays_weights: ClassVar[bool] = False

    learning_rate: float = Field(0.001, ge=0, description="The rate, if there is no scheduler.")

    @abstractmethod
    def build(self, parameters: list[nn.Parameter]) -> Stepper: ...

    def build_unfused(self, parameters: list[nn.Parameter]) -> Stepper:
        """The same arithmetic without fused kernels, for `disable_rewrites = fused_optimizer`."""
        return self.build(parameters)


class Scheduler(Component):
    """The `[scheduler]` section, which INI calls `[LearningRateScheduler]`."""

    kind = "scheduler"

    @abstractmethod
    def rate(self, step: int) -> float:
        """The learning rate of an update. Updates count from 0."""


class Metric(Component):
    """A figure that `[model] metrics` can name. Its own keys stand in `[model]` too."""

    kind = "metric"
    tasks: ClassVar[Sequence[Task]] = ("classes", "flags", "values")
    #: The tasks for which it is reported when the config names no metrics.
    default_for: ClassVar[Sequence[Task]] = ()
    higher_is_better: ClassVar[bool] = True

    @abstractmethod
    def measure(self, predictions: Tensor, labels: Tensor, task: Task) -> Tensor:
        """A sum over the batch's samples. Sums are added up, so each sample counts once."""

    def summarize(self, total: Tensor, samples: int) -> float:
        return float(total) / samples


class Run(Protocol):
    """What a callback sees of a training run."""

    @property
    def model(self) -> Model: ...

    @property
    def folder(self) -> Path | None:
        """The run folder, if there is one."""

    @property
    def history(self) -> Sequence[Mapping[str, float]]:
        """The figures of each finished epoch, from before a resume too."""

    @property
    def figure_names(self) -> Sequence[str]:
        """The keys that each entry of `history` will have."""

    @property
    def state(self) -> dict[str, Any]:
        """JSON values that survive a resume. Use the callback's name as the key."""

    def higher_is_better(self, figure: str) -> bool: ...

    def snapshot(self) -> Weights:
        """A copy of the current weights, with the optimizer's state and the counters."""

    def keep_weights(self) -> None:
        """Make the current weights the run's result, whatever later epochs do."""


class Callback(Component):
    """A `[callbacks.NAME]` section. With several processes it runs in the first only."""

    kind = "callback"

    def on_start(self, run: Run) -> None: ...

    def on_epoch_end(self, run: Run) -> None:
        """Called after validation, and before the epoch's checkpoint."""

    def should_stop(self, run: Run) -> bool:
        """Asked before each epoch."""
        return False

    def on_end(self, run: Run) -> None:
        """Called when training has finished, but not when it failed or was interrupted."""
