"""The components that take part in training."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self, TypeVar

from pydantic import Field

from trainer.config.component import Component
from trainer.graph.layers import Task
from trainer.plugin.batches import Batch

if TYPE_CHECKING:
    from torch import Tensor, nn

#: `trainer.api` fills this in with `Model`, which is made of these components.
ModelT = TypeVar("ModelT", covariant=True)


@dataclass(frozen=True)
class Weights:
    """Tensors by name, and where training would go on from."""

    #: By name, such as `conv1.weight`.
    tensors: Mapping[str, Tensor]
    #: By the weight's name, what the optimizer keeps for it.
    optimizer_state: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    #: Finished epochs.
    epoch: int = 0
    #: Finished updates.
    step: int = 0


class Stepper(Protocol):
    """The part of `torch.optim.Optimizer` that training uses."""

    #: Training sets `"lr"` in each group. A checkpoint stores what else they hold.
    param_groups: list[dict[str, Any]]
    #: Per parameter, the tensors and numbers that a checkpoint stores.
    state: Any

    def step(self) -> Any:
        """Update the weights from their gradients."""


#: The weights that train, by name.
Parameters = Mapping[str, "nn.Parameter"]
#: What an optimizer has built.
Steppers = Sequence[Stepper]
#: Is given an output's name, and a batch's predictions and labels as a metric is.
Watcher = Callable[[str, "Tensor", "Tensor"], None]


class Update(Protocol):
    """One batch, as `Optimizer.run_update` is given it."""

    @property
    def index(self) -> int:
        """The number of the update, from 0."""

    def backward(self, *terms: str, keep_statistics: bool = False) -> None:
        """Run forward and backward, and leave new gradients on the weights.

        Each call draws the same random numbers. The first value of each term is the one logged.

        Args:
            terms: The names of the loss terms. By default, all.
            keep_statistics: Leave buffers, such as those of batch norm, as they are.
        """

    def apply(self, *steppers: Stepper) -> None:
        """Clip the gradients of their weights together, add the penalties, and take the steps."""


class Optimizer(Component):
    """The `[optimizer]` section. Write `build` or `build_named`."""

    kind = "optimizer"
    #: Whether it decays weights itself, in which case the layers' decay is left out.
    decays_weights: ClassVar[bool] = False

    learning_rate: float = Field(0.001, ge=0, description="The rate, if there is no scheduler.")

    def build(self, parameters: list[nn.Parameter]) -> Stepper:
        """A torch optimizer for the weights that train."""
        raise NotImplementedError(f"{type(self).__name__} needs a build or a build_named method")

    def build_named(self, parameters: Parameters) -> Steppers:
        """One or more torch optimizers, which share out the weights, given by name."""
        return [self.build(list(parameters.values()))]

    def build_unfused(self, parameters: Parameters) -> Steppers:
        """The same arithmetic without fused kernels, for `disable_rewrites = fused_optimizer`."""
        return self.build_named(parameters)

    def run_update(self, update: Update, steppers: Steppers) -> None:
        """Train on one batch, with what was built."""
        update.backward()
        update.apply(*steppers)

    @property
    def runs_own_update(self) -> bool:
        """Whether its class has a `run_update` of its own."""
        return type(self).run_update is not Optimizer.run_update


class Scheduler(Component):
    """`[scheduler]`, which INI calls `[LearningRateScheduler]`. Write `rate` or `rates_in`."""

    kind = "scheduler"

    def rate(self, step: int) -> float:
        """The learning rate of an update. Updates count from 0."""
        raise NotImplementedError(f"{type(self).__name__} needs a rate or a rates_in method")

    def rates_in(self, run: Run[Any]) -> Callable[[int], float]:
        """The rate by update, for a schedule that follows the run. Asked before each epoch."""
        return self.rate


class Metric(Component):
    """A figure that `[model] metrics` can name. Its own keys stand in `[model]` too."""

    kind = "metric"
    #: The kinds of label that it can measure.
    tasks: ClassVar[Sequence[Task]] = ("classes", "flags", "values")
    #: The tasks for which it is reported when the config names no metrics.
    default_for: ClassVar[Sequence[Task]] = ()
    #: Which way is an improvement, for callbacks that watch the figure.
    higher_is_better: ClassVar[bool] = True
    #: Whether predictions and labels are divided by `Samples.error_scales` first.
    needs_error_scales: ClassVar[bool] = False

    def matters_for(self, task: Task, means: Tensor) -> bool:
        """Narrows `default_for`, given the training rows' mean label: class shares, or NaN."""
        return True

    def adapted_to(self, task: Task, means: Tensor) -> Self:
        """The metric that measures an output with that mean label."""
        return self

    @abstractmethod
    def measure(self, predictions: Tensor, labels: Tensor, task: Task) -> Tensor:
        """What it needs of one batch: by default, a sum over the samples.

        Labels have the predictions' shape. With padding, each step that counts is a sample.
        """

    def merge_measures(self, measures: Sequence[Tensor]) -> Tensor:
        """Joins what `measure`, or this method, gave for different samples, in any order."""
        return sum(measures[1:], measures[0])

    def summarize(self, total: Tensor, samples: int) -> float:
        """The figure, from the merged measures of that many samples."""
        return float(total) / samples


@dataclass(frozen=True)
class Step:
    """An update that has been made."""

    #: Updates count from 0, over the whole run.
    index: int
    #: The batch's loss before the update, over all processes.
    loss: float
    #: The learning rate, before any layer's share of it.
    rate: float


class Run(Protocol[ModelT]):
    """What a callback sees of a training run."""

    @property
    def model(self) -> ModelT:
        """The model, with the weights that are being trained."""

    @property
    def folder(self) -> Path | None:
        """The run folder, if there is one. Of several processes, only the first may write there."""

    @property
    def leads(self) -> bool:
        """Whether this is the first process, or the only one."""

    @property
    def history(self) -> Sequence[Mapping[str, float]]:
        """The figures of each finished epoch, from before a resume too."""

    @property
    def figure_names(self) -> Sequence[str]:
        """The keys that each entry of `history` will have, beside those of `log`."""

    @property
    def total_steps(self) -> int | None:
        """The updates of all epochs, unless the data's length is unknown."""

    @property
    def kept_epoch(self) -> int | None:
        """The epoch in which `keep_weights` was last called."""

    @property
    def state(self) -> dict[str, Any]:
        """JSON values and tensors that survive a resume. Use the callback's name as the key."""

    def higher_is_better(self, figure: str) -> bool:
        """For one of `figure_names`."""

    def log(self, name: str, value: float) -> None:
        """Add a figure to this epoch's entry in `history`: the mean of the values logged in it."""

    def snapshot(self) -> Weights:
        """A copy of the current weights, with the optimizer's state and the counters."""

    def keep_weights(self) -> None:
        """Make the weights that were last validated the result, whatever later epochs do."""

    def use_weights(self, weights: Mapping[str, Tensor]) -> None:
        """Have validation and the result use these tensors, as they will be, for those names.

        `on_end` is too late for it: the result has been saved by then.
        """

    def evaluate(self, watch: Watcher | None = None) -> Mapping[str, float]:
        """The result's figures and baselines: on the validation data, or on some training rows."""

    def trying_result(self, most: int) -> AbstractContextManager[Batch | None]:
        """Gives a spread of any validation samples, while the model has the result's weights."""


class Callback(Component):
    """A `[callbacks.NAME]` section.

    One with `on_step` gets all events in every process. Any other runs in the first only.
    """

    kind = "callback"
    #: False if its `on_step` leaves the model as it is, so that a frozen part can be cached.
    changes_weights_in_steps: ClassVar[bool] = True

    @property
    def follows_steps(self) -> bool:
        """Whether its class has an `on_step` of its own."""
        return type(self).on_step is not Callback.on_step

    def on_start(self, run: Run[Any]) -> None:
        """Called before the first update, and again after a resume. It may refuse the run."""

    def on_step(self, run: Run[Any], step: Step) -> None:
        """Called after each update."""

    def on_epoch_end(self, run: Run[Any]) -> None:
        """Called after validation, and before the epoch's checkpoint."""

    def should_stop(self, run: Run[Any]) -> bool:
        """Asked before each epoch."""
        return False

    def on_end(self, run: Run[Any]) -> None:
        """Called when training has finished, but not when it failed or was interrupted."""

    def on_failure(self, run: Run[Any], error: BaseException) -> None:
        """Called when training has failed or was interrupted. `error` is raised afterwards."""
