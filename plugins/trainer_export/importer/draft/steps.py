"""The sections that have been made so far."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from trainer.api import ConfigError, Layer, Registry, TensorSpec
from trainer_export.checks.samples import Array

Shape = tuple[int, ...]

MOST_STEPS = 50_000
#: A constant with more values goes into the weight file.
_MOST_WRITTEN_VALUES = 8


class Unsupported(Exception):
    """The text completes "it has ..."."""


@dataclass(eq=False)
class Step:
    """A section, with one output."""

    type: str
    keys: dict[str, Any]
    inputs: list["Step"]
    #: `C:H:W`.
    shape: Shape
    weights: dict[str, Array] = field(default_factory=dict)
    #: What the file calls its weight or its result.
    label: str = ""
    #: For a constant, its values in its shape.
    values: Array | None = None

    @property
    def size(self) -> int:
        return math.prod(self.shape)


class Draft:
    def __init__(self, registry: Registry) -> None:
        self.registry = registry
        self.steps: list[Step] = []
        self._weightless: dict[object, Step] = {}

    def add(self, type: str, /, *inputs: Step, **keys: Any) -> Step:
        """`weights` may be among the keys. A step without any is made only once."""
        weights: Mapping[str, Array] = keys.pop("weights", {})
        identity = type, inputs, repr(keys)
        is_unique = bool(weights) or type == "input"
        if not is_unique and identity in self._weightless:
            return self._weightless[identity]
        if len(self.steps) == MOST_STEPS:
            raise Unsupported(f"more than the limit of {MOST_STEPS:,} layers before it")
        try:
            (spec,) = self.layer(type, keys).output_specs(specs_of(*inputs))
        except ConfigError as error:
            shapes = (":".join(map(str, step.shape)) for step in inputs)
            reason = str(error).replace("{inputs}", " and ".join(shapes))
            raise Unsupported(f"settings that the layer {type} refuses: {reason}") from None
        arrays = {name: np.array(x, np.float32, order="C") for name, x in weights.items()}
        self.steps.append(step := Step(type, keys, list(inputs), spec.shape, arrays))
        if not is_unique:
            self._weightless[identity] = step
        return step

    def layer(self, type: str, keys: Mapping[str, Any]) -> Layer:
        return self.registry.get(Layer, type).parse(keys)

    def fixed(self, values: Array) -> Step:
        """A constant of `C:H:W`."""
        values = values.astype(np.float32)
        flat = values.flat[:1] if (values == values.flat[0]).all() else values.ravel()
        if len(flat) <= _MOST_WRITTEN_VALUES and np.isfinite(flat).all():
            shape = {"shape": list(values.shape)} if values.shape != (1, 1, len(flat)) else {}
            step = self.add("constant", value=list(map(short, flat)), **shape)
        else:
            step = self.add("weight", weights={"weight": values}, dim=list(values.shape))
            step.keys["trainable"] = False
        step.values = values
        return step


def specs_of(*steps: Step) -> tuple[TensorSpec, ...]:
    return tuple(TensorSpec(step.shape) for step in steps)


def short(number: Any) -> float:
    """With no more digits than float32 has."""
    return float(str(np.float32(number)))
