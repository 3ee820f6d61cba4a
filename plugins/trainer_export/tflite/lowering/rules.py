"""What a rule for one ONNX operator is given."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from trainer_export.tflite.file.program import Shape
from trainer_export.tflite.lowering.values import Value, Writer


@dataclass(frozen=True)
class Call:
    operator: str
    operands: Sequence[Value | None]
    attributes: Mapping[str, Any]
    #: Of each result.
    shapes: Sequence[Shape]
    #: Of the first result.
    dtype: np.dtype[Any]

    @property
    def inputs(self) -> list[Value]:
        return [value for value in self.operands if value is not None]

    @property
    def x(self) -> Value:
        return self.inputs[0]

    @property
    def shape(self) -> Shape:
        return self.shapes[0]

    def optional(self, index: int) -> Value | None:
        return self.operands[index] if index < len(self.operands) else None

    def setting(self, index: int, default: Any = None) -> Any:
        """An input that is a constant, as Python's numbers."""
        value = self.optional(index)
        return default if value is None else value.array.tolist()

    def axis(self, default: int) -> int:
        return int(self.attributes.get("axis", default)) % len(self.x.shape)


Rule = Callable[[Writer, Call], Value | Sequence[Value]]
