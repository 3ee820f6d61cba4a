"""The tensors and operators of a file."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from trainer_export.checks.samples import Array

#: A length of `-k` is `k` for each sample, so that lengths still multiply as numbers do.
Shape = tuple[int, ...]


def for_one_sample(shape: Shape) -> Shape:
    return tuple(map(abs, shape))


class Grid(NamedTuple):
    """A whole number `n` stands for `(n - zero) * scale`. Several scales lie along `axis`."""

    scales: tuple[float, ...]
    zeros: tuple[int, ...]
    axis: int = 0

    def rounded(self, values: Array, dtype: Any) -> Array:
        scales, zeros = self._along(values)
        limits = np.iinfo(dtype)
        return np.asarray((np.rint(values / scales) + zeros).clip(limits.min, limits.max), dtype)

    def restored(self, integers: Array) -> Array:
        scales, zeros = self._along(integers)
        return np.asarray((integers - zeros) * scales, np.float32)

    def _along(self, array: Array) -> tuple[Array, Array]:
        # Some converters give a bias the axis of its filter.
        axis = min(self.axis, array.ndim - 1)
        shape = [-1 if index == axis else 1 for index in range(array.ndim)]
        return np.reshape(self.scales, shape), np.reshape(self.zeros, shape)


@dataclass(eq=False)
class Tensor:
    shape: Shape
    dtype: np.dtype[Any]
    name: str = ""
    #: The values of a constant.
    data: Array | None = None
    grid: Grid | None = None

    @classmethod
    def constant(cls, values: Any, name: str = "", grid: Grid | None = None) -> Self:
        array = np.asarray(values, order="C")
        return cls(array.shape, array.dtype, name, array, grid)

    def in_floats(self, values: Array) -> Array:
        return self.grid.restored(values) if self.grid else values


@dataclass(eq=False)
class Operator:
    #: As the schema spells it, such as `CONV_2D`.
    kind: str
    inputs: Sequence[Tensor | None]
    outputs: Sequence[Tensor]
    options: Mapping[str, Any] = field(default_factory=dict)
    #: The layer that it does a part of.
    layer: str = ""

    @property
    def variables(self) -> list[Tensor]:
        """The inputs that are no constants."""
        return [tensor for tensor in self.inputs if tensor and tensor.data is None]


@dataclass
class Program:
    inputs: Sequence[Tensor]
    outputs: Sequence[Tensor]
    operators: Sequence[Operator]
    metadata: Mapping[str, str] = field(default_factory=dict)
    #: False if it is known to be right for one sample only.
    takes_batch: bool = True

    def tensors(self) -> list[Tensor]:
        used = (t for operator in self.operators for t in (*operator.inputs, *operator.outputs))
        return list(dict.fromkeys([*self.inputs, *filter(None, used), *self.outputs]))

    def readers(self) -> dict[Tensor, list[Operator]]:
        readers: dict[Tensor, list[Operator]] = {tensor: [] for tensor in self.tensors()}
        for operator in self.operators:
            for tensor in filter(None, operator.inputs):
                readers[tensor].append(operator)
        return readers

    def giving(self, outputs: Iterable[Tensor]) -> Self:
        """With these outputs, and only the operators that they need."""
        outputs = list(outputs)
        needed, kept = set(outputs), []
        for operator in reversed(self.operators):
            if needed.intersection(operator.outputs):
                needed.update(operator.variables)
                kept.append(operator)
        return replace(self, outputs=outputs, operators=kept[::-1])

    def with_unread_outputs(self) -> Self:
        """onert overwrites an output that an operator reads, so each such one is copied."""
        readers = self.readers()
        inner = {t: replace(t, name=f"{t.name}/inner") for t in self.outputs if readers[t]}
        operators = [
            replace(
                operator,
                inputs=[tensor and inner.get(tensor, tensor) for tensor in operator.inputs],
                outputs=[inner.get(tensor, tensor) for tensor in operator.outputs],
            )
            for operator in self.operators
        ]
        copies = (copying(source, output, operators[-1].layer) for output, source in inner.items())
        return replace(self, operators=[*operators, *copies])


def copying(source: Tensor, result: Tensor, layer: str) -> Operator:
    lengths = np.maximum(result.shape, -1).astype(np.int32)
    shape = Tensor.constant(lengths, f"{result.name}/shape")
    return Operator("RESHAPE", [source, shape], [result], layer=layer)
