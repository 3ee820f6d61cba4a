"""What a translation to ONNX writes to. docs/export.md describes it for plugin authors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx_ir as ir
from numpy.typing import ArrayLike
from torch import nn

from trainer_export.onnx.builder import Builder, tensor

Result = ir.Value | Sequence[ir.Value] | None


@dataclass(frozen=True)
class Target:
    #: The layer's input tensors.
    inputs: Sequence[ir.Value]
    #: The layer as torch runs it.
    module: nn.Module
    #: Adds a container's body on these inputs, and gives its outputs.
    body: Callable[[Sequence[ir.Value]], list[ir.Value]]
    #: Stores an array as the layer's weight of that name, once for all layers that share it.
    store: Callable[[str, ArrayLike], ir.Value]
    #: For our own translations, which state every shape, so that reshapes can be left out.
    builder: Builder

    def weight(self, name: str) -> ir.Value:
        """One of the layer's weights, as it is."""
        return self.store(name, self.module.state_dict()[name])

    def op(self, op_type: str, *inputs: Any, outputs: int = 1, **attributes: Any) -> Any:
        """Adds an operator, and gives its output or a list of them. Numbers become constants."""
        operands = [x if x is None or isinstance(x, ir.Value) else self._number(x) for x in inputs]
        blanks = [tensor(None, None) for _ in range(outputs)]
        results = self.builder.add(op_type, operands, attributes, blanks)
        return results[0] if outputs == 1 else list(results)

    def _number(self, values: ArrayLike) -> ir.Value:
        array = np.asarray(values)
        return self.builder.constant(array.astype(np.float32) if array.dtype == float else array)
