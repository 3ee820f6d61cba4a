"""Layers that give the same values another shape."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BeforeValidator

from trainer.api import AlongAxes, ConfigError, Count, Field, Footprint, Shape, Specs, TensorSpec
from trainer_layers.bases import AnyStrides, Axis, MovesAxes, View

if TYPE_CHECKING:
    from torch import Tensor


class Identity(AnyStrides, View):
    """Output `i` is input `i`."""

    name = "identity"
    input_count = (1, None)

    def output_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        return inputs

    def forward(self, *inputs: Tensor) -> Tensor | tuple[Tensor, ...]:
        return inputs if len(inputs) > 1 else inputs[0]

    def footprint(self, inputs: Specs, outputs: Specs) -> Footprint:
        return Footprint(keeps_inputs=False, keeps_outputs=False, reuses_input=True)


class Flatten(View):
    """Merges axes into the last of them, and leaves the others with a length of 1."""

    name = "flatten"

    start_dimension: Axis = Field(1, description="The first axis to merge.")
    end_dimension: Axis = Field(3, description="The last axis to merge.")

    def output_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        if self.start_dimension > self.end_dimension:
            raise ConfigError("start_dimension is after end_dimension.", "start_dimension")
        shape = [1, 1, inputs[0].size] if self._whole else self._merged(inputs[0].chw)
        return [TensorSpec(shape, inputs[0].dtype)]

    def declared_traits(self, inputs: Specs) -> Iterable[object]:
        merged = tuple(range(self.start_dimension, self.end_dimension + 1))
        return [] if self._whole else [AlongAxes(merged)]

    def forward(self, x: Tensor) -> Tensor:
        if self._whole:
            return x.flatten(1)[:, None, None]
        return x.reshape(-1, *self._merged(x.shape[1:]))

    @property
    def takes_any_strides(self) -> bool:
        return self._whole

    @property
    def _whole(self) -> bool:
        return (self.start_dimension, self.end_dimension) == (1, 3)

    def _merged(self, shape: Sequence[int]) -> list[int]:
        start, end = self.start_dimension, self.end_dimension
        lengths = [shape[0], shape[1], shape[2]]
        lengths[start - 1 : end] = [1] * (end - start) + [math.prod(lengths[start - 1 : end])]
        return lengths


def _none_for_wildcard(items: Any) -> Any:
    text = ":".join(map(str, items)).replace(" ", "")
    return None if text in ("-1", "1:-1", "1:1:-1") else items


class Reshape(View):
    """Gives the values another shape, in the same order."""

    name = "reshape"

    target_shape: Annotated[Shape | None, BeforeValidator(_none_for_wildcard)] = Field(
        description="`C:H:W`, `H:W` or `W`. `-1` flattens."
    )

    def output_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        target = TensorSpec.padded(self.target_shape or [inputs[0].size])
        if target.size != inputs[0].size:
            sizes = f"{inputs[0].size} values are not {target.size}"
            raise ConfigError(f"cannot reshape {{inputs}} to {target}: {sizes}.", "target_shape")
        return [TensorSpec(target.shape, inputs[0].dtype)]

    def forward(self, x: Tensor) -> Tensor:
        if self.target_shape is None:
            return x.flatten(1)[:, None, None]
        return x.reshape(-1, *TensorSpec.padded(self.target_shape).shape)


class Permute(AnyStrides, View):
    """Reorders the axes."""

    name = "permute"

    direction: tuple[Axis, Axis, Axis] = Field(description="The input's axes in their new order.")

    def output_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        if len(set(self.direction)) != 3:
            raise ConfigError("direction must name each of 1, 2 and 3 once.", "direction")
        shape = (inputs[0].chw[axis - 1] for axis in self.direction)
        order = (self.direction.index(axis) + 1 for axis in inputs[0].memory_order)
        return [TensorSpec(shape, inputs[0].dtype, order)]

    def declared_traits(self, inputs: Specs) -> Iterable[object]:
        return [MovesAxes({axis: place for place, axis in enumerate(self.direction, start=1)})]

    def forward(self, x: Tensor) -> Tensor:
        return x.permute(0, *self.direction)


class ChannelShuffle(View):
    """Interleaves groups of channels."""

    name = "channel_shuffle"

    split_number: Count = Field(description="The number of groups.")

    def output_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        if inputs[0].chw[0] % self.split_number:
            message = f"the channels of {{inputs}} do not divide by {self.split_number}."
            raise ConfigError(message, "split_number")
        return [inputs[0].with_order()]

    def declared_traits(self, inputs: Specs) -> Iterable[object]:
        return [AlongAxes((1,))]

    def forward(self, x: Tensor) -> Tensor:
        groups: Tensor = x.unflatten(1, (self.split_number, -1))
        return groups.transpose(1, 2).flatten(1, 2)


LAYERS = (Identity, Flatten, Reshape, Permute, ChannelShuffle)
