"""Layers that compare values, and choose between them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from trainer.api import Field, Footprint, PureLayer, Specs, TensorSpec
from trainer_layers.arithmetic import Elementwise
from trainer_layers.bases import AXIS_HELP, Axis, NeedsFloats

if TYPE_CHECKING:
    from torch import Tensor


class Choice(Elementwise):
    verb = "compare"

    def footprint(self, inputs: Specs, outputs: Specs) -> Footprint:
        return Footprint(keeps_outputs=False)


class Maximum(Choice):
    """The larger of the first input and the second, which is broadcast."""

    name = "maximum"
    gives_way = True

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        return first.maximum(second)


class Minimum(Choice):
    """The smaller of the first input and the second, which is broadcast."""

    name = "minimum"
    gives_way = True

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        return first.minimum(second)


class Compare(Choice):
    """1 where the first input has a relation to the second, which is broadcast, and else 0."""

    name = "compare"
    gives_way = True

    relation: Literal["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"] = (
        Field(description="Of the first input to the second.")
    )

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        holds: Tensor = getattr(first, "eq" if self.relation == "equal" else self.relation)(second)
        return holds.to(first.dtype)

    def footprint(self, inputs: Specs, outputs: Specs) -> Footprint:
        return Footprint(keeps_inputs=False, keeps_outputs=False)


class Where(Choice):
    """The first input where the second is not 0, and else the third. Later ones are broadcast."""

    name, verb = "where", "choose between"
    gives_way = True
    input_count = (3, 3)

    def forward(self, chosen: Tensor, condition: Tensor, other: Tensor) -> Tensor:
        return chosen.where(condition != 0, other)


class ReduceMax(NeedsFloats, PureLayer):
    """The largest value along one axis."""

    name = "reduce_max"
    gives_way = True

    axis: Axis = Field(description=f"The axis that gets a length of 1. {AXIS_HELP}")

    def output_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        return [TensorSpec(inputs[0].chw).with_axis(self.axis, 1)]

    def forward(self, x: Tensor) -> Tensor:
        return x.amax(self.axis, keepdim=True)


LAYERS = (Maximum, Minimum, Compare, Where, ReduceMax)
