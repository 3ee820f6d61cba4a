"""The layers in which the members of an ensemble meet."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, cast

from trainer.api import (
    AddsLoss,
    ConfigError,
    Count,
    Field,
    Loss,
    Node,
    PureLayer,
    Specs,
    TakesMask,
    Task,
    TensorSpec,
    WeightShapes,
    lazy_module,
)

if TYPE_CHECKING:
    from torch import Tensor, nn

    from trainer_realizers.endings import averages_torch
else:
    averages_torch = lazy_module("trainer_realizers.endings.averages_torch")


def averaged(end: Node, members: Sequence[Node]) -> Node:
    """What takes the place of one of the model's ends, given each member's copy of it."""
    loss = end.layer
    if not isinstance(loss, Loss):
        return end.replace(type=MeanOutput.name, properties={}, inputs=members, body=None)
    if end.weight_shapes:
        raise ConfigError("a loss that learns cannot end an ensemble.", origin=end.origin)
    kind = MeanLoss if type(loss).losses is Loss.losses else UnreducedMeanLoss
    record = {end.type: loss.model_dump(exclude_defaults=True)}
    by_input = zip(*(member.inputs for member in members), strict=True)
    return end.replace(
        type=kind.name,
        properties={"members": len(members), "inner": loss, "of": record},
        inputs=[ref for refs in by_input for ref in refs],
    )


class MeanOutput(PureLayer):
    """The mean of the members' outputs, at an end without a loss."""

    name = "ensemble_mean"
    gives_way = internal = True
    input_count = (1, None)

    def output_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        return inputs[:1]

    def forward(self, *outputs: Tensor) -> Tensor:
        return averages_torch.mean(outputs)


class MeanLoss(Loss):
    """The mean of the members' losses. It predicts the mean of their predictions.

    It reads every member's first input, then every member's second, and so on.
    """

    name = "ensemble_loss"
    gives_way = internal = True
    input_count = (1, None)

    members: Count = Field(description="The number of members.")
    inner: Any = Field(exclude=True, description="Each member's loss.")
    of: dict[str, Any] = Field(description="Its type and keys, as a run folder records them.")

    @property
    def each(self) -> Loss:
        """`inner` has no type of its own, since keys that have one are read as text."""
        return cast("Loss", self.inner)

    @property
    def task(self) -> Task:  # type: ignore[override]
        return self.each.task

    @property
    def takes_class_numbers(self) -> bool:  # type: ignore[override]
        return self.each.takes_class_numbers

    @property
    def adds_rows(self) -> bool:  # type: ignore[override]
        return self.each.adds_rows

    @property
    def predicts_from(self) -> int:
        return self.each.predicts_from * self.members

    @property
    def ignored_label(self) -> float | None:
        return self.each.ignored_label

    @property
    def deterministic(self) -> bool:
        return self.each.deterministic

    @property
    def per_sample(self) -> bool:
        return self.each.per_sample

    @property
    def takes_any_strides(self) -> bool:
        return self.each.takes_any_strides

    def declared_traits(self, inputs: Specs) -> Iterable[object]:
        """Those of each member's loss, but for the ones that count its inputs and outputs."""
        traits = self.each.declared_traits(inputs[:: self.members])
        return [trait for trait in traits if not isinstance(trait, AddsLoss | TakesMask)]

    def label_spec(self, inputs: Specs) -> TensorSpec | None:
        return self.each.label_spec(inputs[:: self.members])

    def output_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        return self.each.output_specs(inputs[:: self.members])

    def weight_shapes(self, inputs: Specs) -> WeightShapes:
        return {}

    def build(self, inputs: Specs) -> nn.Module:
        predict = self.each.build(inputs[:: self.members])
        return averages_torch.MeanPrediction(predict, self.members)

    def loss(self, *tensors: Tensor, **unused: Any) -> Tensor:
        return averages_torch.over_members(self.each.loss, tensors, self.members)

    def criterion(self, module: nn.Module) -> Callable[..., Tensor]:
        criterion = self.each.criterion(module.get_submodule("predict"))
        return lambda *tensors: averages_torch.over_members(criterion, tensors, self.members)


class UnreducedMeanLoss(MeanLoss):
    """The same, of a loss that can weigh samples and leave out padding."""

    name = "ensemble_losses"

    def losses(self, *tensors: Tensor) -> Tensor:
        return averages_torch.over_members(self.each.losses, tensors, self.members)
