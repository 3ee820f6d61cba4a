"""What is known about a tensor before any data is read."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

from trainer.errors import ConfigError


@dataclass(frozen=True, slots=True, init=False)
class TensorSpec:
    """The shape and element type of one sample. The batch size is free."""

    #: Without the batch. Most layers take `C:H:W`.
    shape: tuple[int, ...]
    #: As torch names it, such as `float32`.
    dtype: str
    #: A hint: the order of `C:H:W` (1, 2, 3) in memory that suits the layer that makes the values.
    memory_order: tuple[int, ...] = field(compare=False, repr=False)

    def __init__(
        self, shape: Iterable[int], dtype: str = "float32", memory_order: Iterable[int] = ()
    ) -> None:
        object.__setattr__(self, "shape", tuple(shape))
        object.__setattr__(self, "dtype", dtype)
        object.__setattr__(self, "memory_order", tuple(memory_order))

    @classmethod
    def padded(cls, shape: Iterable[int]) -> "TensorSpec":
        """With leading ones up to `C:H:W`."""
        shape = tuple(shape)
        return cls((1,) * (3 - len(shape)) + shape)

    def __str__(self) -> str:
        return ":".join(map(str, self.shape))

    @property
    def size(self) -> int:
        """The number of values in one sample."""
        return math.prod(self.shape)

    @property
    def chw(self) -> tuple[int, int, int]:
        """Channels, height and width. Any other rank is reported as the user's mistake."""
        if len(self.shape) != 3:
            hint = " For a sequence of images, set distribute = true." * (len(self.shape) == 4)
            raise ConfigError(f"needs an input of C:H:W, not {self}.{hint}")
        channels, height, width = self.shape
        return channels, height, width

    def with_axis(self, axis: int, length: int) -> "TensorSpec":
        """Another length on one axis, counted as torch does: 0 is the batch and -1 the last."""
        shape = [1, *self.shape]
        shape[axis] = length
        return TensorSpec(shape[1:], self.dtype)

    def with_order(self, memory_order: Iterable[int] = ()) -> "TensorSpec":
        """A copy with another `memory_order`."""
        return TensorSpec(self.shape, self.dtype, memory_order)

    def over_time(self, steps: int) -> "TensorSpec":
        """A sequence of these. Steps of `1:1:F` stack to `1:T:F`, and any others to `T:C:H:W`."""
        if self.shape[:-1] == (1, 1):
            return TensorSpec((1, steps, self.size), self.dtype)
        return TensorSpec((steps, *self.shape), self.dtype, self.memory_order)

    def split_time(self) -> "tuple[int, TensorSpec]":
        """The number of steps of a sequence, and the spec of one."""
        if len(self.shape) > 3:
            return self.shape[0], TensorSpec(self.shape[1:], self.dtype, self.memory_order)
        if len(self.shape) < 3 or self.shape[0] != 1:
            raise ConfigError(f"needs a sequence of 1:T:F or T:C:H:W, not {self}.")
        return self.shape[1], self.with_axis(2, 1)


#: The spec of each input, or of each output.
Specs = tuple[TensorSpec, ...]
