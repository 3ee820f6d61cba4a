"""What the importer asks of a file."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from trainer_export.checks.samples import Array

#: Our own operation, after one of TFLite whose result is quantized. It has `low` and `high`.
LIMITS = "limits"


@dataclass(frozen=True)
class Operation:
    kind: str
    #: For messages.
    name: str
    #: Of tensors. An input that is left out has an empty one.
    inputs: Sequence[str]
    outputs: Sequence[str]
    #: A body is a `Flow`.
    attributes: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Flow:
    inputs: Sequence[str]
    outputs: Sequence[str]
    operations: Sequence[Operation]
    constants: Mapping[str, Array]
    producer: str = ""


@dataclass(frozen=True)
class Input:
    name: str
    #: `None` is a length that the file leaves open.
    shape: tuple[int | None, ...]
    dtype: np.dtype[Any]
    #: For a quantized one, the lowest and the highest value that it stands for.
    limits: tuple[float, float] | None = None


@dataclass(frozen=True)
class Source:
    path: Path
    #: As translations spell it: `onnx` or `tflite`.
    format: str
    inputs: Sequence[Input]
    flow: Flow
    #: ONNX's version of the operators.
    opset: int
    #: The layouts that its images may have, the likelier first.
    layouts: Sequence[str]
    #: Whether it rounds the values between its layers.
    quantized: bool
    runtime: str
    #: The outputs for some inputs, both in floats where they are quantized.
    run: Callable[[Sequence[Array]], list[Array]]
