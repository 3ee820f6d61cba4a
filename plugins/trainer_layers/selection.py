"""Layers that join tensors, or take parts of one."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from trainer.api import (
    AlongAxes,
    ConfigError,
    Count,
    Field,
    Specs,
    TensorSpec,
    lazy_module,
)
from trainer_layers.bases import (
    AXIS_HELP,
    AXIS_NAMES,
    AnyStrides,
    Axis,
    NeedsFloats,
    View,
    expect_shape,
)

if TYPE_CHECKING:
    from torch import Tensor, nn

    from trainer_layers import selection_torch
else:
    selection_torch = lazy_module("trainer_layers.selection_torch")

_MOST_PARTS = 100_000


class Concat(AnyStrides, NeedsFloats, View):
    """Joins its inputs along one axis, in the order of `input_layers`."""

    name = "concat"
    input_count = (1, None)

    axis: Axis | None = Field(
        None, description=f"{AXIS_HELP} By default 3, or 1 if the first input has one channel."
    )

    def output_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        axis = self._axis_for(inputs[0])
        for other in {1, 2, 3} - {axis}:
            if len({spec.chw[other - 1] for spec in inputs}) > 1:
                differ = AXIS_NAMES[other - 4]
                raise ConfigError(f"cannot join {{inputs}} on axis {axis}: the {differ} differ.")
        joined = inputs[0].with_axis(axis, sum(spec.shape[axis - 1] for spec in inputs))
        orders = {spec.memory_order for spec in inputs}
        return [joined.with_order(*orders) if len(orders) == 1 else joined]

    def build(self, inputs: Specs) -> nn.Module:
        return selection_torch.Concat(self._axis_for(inputs[0]))

    def declared_traits(self, inputs: Specs) -> Iterable[object]:
        return [AlongAxes((self._axis_for(inputs[0]),))]

    def float_inputs(self, inputs: Specs) -> Iterable[int]:
        return [] if len({spec.dtype for spec in inputs}) == 1 else range(len(inputs))

    def _axis_for(self, first: TensorSpec) -> int:
        return self.axis or (3 if first.chw[0] > 1 else 1)


class Split(AnyStrides, View):
    """Cuts its input into equal parts, which are read as `name(0)`, `name(1)` and so on."""

    name = "split"

    axis: Axis = Field(description=AXIS_HELP)
    split_number: Count | None = Field(None, description="The parts: by default one per index.")

    def output_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        length = inputs[0].chw[self.axis - 1]
        parts = self.split_number or length
        if length % parts:
            message = f"axis {self.axis} of {{inputs}} does not divide into {parts} equal parts."
            raise ConfigError(message, "split_number")
        if parts > _MOST_PARTS:
            raise ConfigError(f"{parts:,} parts are past the limit of {_MOST_PARTS:,}.", "axis")
        return [_part(inputs[0], self.axis, length // parts)] * parts

    def declared_traits(self, inputs: Specs) -> Iterable[object]:
        return [AlongAxes((self.axis,))]

    def build(self, inputs: Specs) -> nn.Module:
        return selection_torch.Split(self.axis, self.output_specs(inputs)[0].shape[self.axis - 1])


class Slice(AnyStrides, View):
    """A range of one axis. Indices count from 1, and the end is excluded."""

    name = "slice"

    axis: Axis = Field(description=AXIS_HELP)
    start_index: Count = Field(description="The first index that is kept.")
    end_index: Count = Field(description="The first index after those that are kept.")

    def output_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        last = inputs[0].chw[self.axis - 1] + 1
        if not self.start_index < self.end_index <= last:
            message = f"end_index must be above start_index and at most {last}."
            raise ConfigError(message, "end_index")
        return [_part(inputs[0], self.axis, self.end_index - self.start_index)]

    def declared_traits(self, inputs: Specs) -> Iterable[object]:
        return [AlongAxes((self.axis,))]

    def forward(self, x: Tensor) -> Tensor:
        return x.narrow(self.axis, self.start_index - 1, self.end_index - self.start_index)


class Pad(NeedsFloats, View):
    """Adds cells of one value at the ends of an axis."""

    name = "pad"
    gives_way = True

    axis: Axis = Field(description=AXIS_HELP)
    before: int = Field(0, ge=0, description="The cells to add at the start.")
    after: int = Field(0, ge=0, description="The cells to add at the end.")
    value: float = Field(0, description="What they hold.")

    def output_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        length = self.before + inputs[0].chw[self.axis - 1] + self.after
        return [TensorSpec(inputs[0].chw).with_axis(self.axis, length)]

    def forward(self, x: Tensor) -> Tensor:
        return selection_torch.pad(x, self.axis, (self.before, self.after), self.value)


class Gather(View):
    """Picks values of the first input by the indices in the second, as `torch.gather`."""

    name = "gather"
    input_count = (2, 2)

    axis: Axis = Field(description=f"The axis that the indices count along, from 0. {AXIS_HELP}")

    def output_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        data, indices = inputs
        if any(indices.chw[a - 1] > data.chw[a - 1] for a in {1, 2, 3} - {self.axis}):
            raise ConfigError(f"the indices may be longer than the data on axis {self.axis} only.")
        return [TensorSpec(indices.shape, data.dtype)]

    def forward(self, data: Tensor, indices: Tensor) -> Tensor:
        return selection_torch.gather(data, self.axis, indices)


class ScatterSum(NeedsFloats, View):
    """Adds each value of the first input to the cell that its index in the second names."""

    name = "scatter_sum"
    gives_way = True
    input_count = (2, 2)

    axis: Axis = Field(description=f"The axis that the indices count along, from 0. {AXIS_HELP}")
    length: Count = Field(description="The length of that axis in the output.")

    def output_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        expect_shape(inputs[1], inputs[0].chw, "indices")
        return [TensorSpec(inputs[0].chw).with_axis(self.axis, self.length)]

    def float_inputs(self, inputs: Specs) -> Iterable[int]:
        return [0]

    def forward(self, values: Tensor, indices: Tensor) -> Tensor:
        return selection_torch.scatter_sum(values, self.axis, indices, self.length)


def _part(whole: TensorSpec, axis: int, length: int) -> TensorSpec:
    return whole.with_axis(axis, length).with_order(whole.memory_order)


LAYERS = (Concat, Split, Slice, Pad, Gather, ScatterSum)
