"""What the rule for an operator is given. docs/import.md describes it for plugin authors."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from trainer_export.checks.samples import Array
from trainer_export.importer.draft import frames
from trainer_export.importer.draft.steps import Draft, Shape, Unsupported
from trainer_export.importer.draft.values import Operand, Value, arranged, contents, like, whole
from trainer_export.importer.sources.source import Flow
from trainer_export.onnx.builder import OPSET

#: A result that can't be had is `None`, which is an error only if something reads it.
Results = Sequence[Operand | None]
#: What is kept of a file's quantization. All but `nothing` serve to check the result.
Imitation = Literal["nothing", "limits", "steps"]


@dataclass(frozen=True)
class Target:
    kind: str
    #: An array for a constant, `None` for one that is left out, and else a value with a `shape`.
    inputs: Sequence[Any]
    attributes: Mapping[str, Any]
    output_count: int
    opset: int
    draft: Draft
    #: The length of the file's batch axis, which its constant shapes may repeat.
    batch: int
    imitates: Imitation
    apply_onnx: Callable[["Target"], Results]
    run: Callable[[Flow, Sequence[Operand]], list[Operand]]

    @property
    def x(self) -> Any:
        return self.inputs[0]

    def onnx(self, kind: str, /, *inputs: Any, outputs: int = 1, **attributes: Any) -> Any:
        """An operator of opset 18, and its output or a list of them. Numbers become constants."""
        operands = [None if x is None else _operand(x) for x in inputs]
        call = replace(self, kind=kind, inputs=operands, attributes=attributes)
        results = self.apply_onnx(replace(call, output_count=outputs, opset=OPSET, batch=1))
        return results[0] if outputs == 1 else list(results)

    def each(self, type: str, /, *inputs: Any, **keys: Any) -> Value:
        """A layer that works on each value alone. The inputs are broadcast."""
        return frames.each(self.draft, type, list(map(_operand, inputs)), keys)

    def layer(self, type: str, /, *inputs: Value, **keys: Any) -> Value:
        """A layer that reads the last axes as `C:H:W`, and gives `1, C, H, W`."""
        step = self.draft.add(type, *(arranged(self.draft, x) for x in inputs), **keys)
        return whole(step, (1, *step.shape))

    def optional(self, index: int) -> Any:
        return self.inputs[index] if index < len(self.inputs) else None

    def constant(self, index: int, default: Any = None) -> Array:
        given = self.optional(index)
        if isinstance(given, Value):
            raise Unsupported(
                f"an input {index} that depends on the data, where we need a constant"
            )
        return np.asarray(default if given is None else given)

    def setting(self, name: str, index: int, default: Any = None) -> Any:
        """What is an attribute in old opsets, and an input in new ones."""
        return self.attributes.get(name, self.constant(index, default).tolist())

    def axis(self, default: int) -> int:
        return int(self.attributes.get("axis", default)) % int(self.x.ndim)


Rule = Callable[[Target], Operand | Results]


def reshaped(x: Any, shape: Shape) -> Any:
    return like(x, contents(x).reshape(shape))


def transposed(x: Any, *axes: int) -> Any:
    return like(x, contents(x).transpose(axes))


def part(x: Any, index: Any) -> Any:
    """As NumPy indexes."""
    return like(x, np.asarray(contents(x)[index]))


def _operand(x: Any) -> Operand:
    if isinstance(x, Value):
        return x
    array = np.asarray(x)
    return array.astype(np.float32) if array.dtype == float and x is not array else array
