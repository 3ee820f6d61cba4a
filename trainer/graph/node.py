"""The parts of a node."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from trainer.errors import ConfigError
from trainer.graph.layers import Layer
from trainer.graph.specs import Specs

NAME_PATTERN = r"[^\W_][\w./-]*"
_REF = re.compile(rf"({NAME_PATTERN})(?:\(([0-9]{{1,9}})\))?")


class Ref(NamedTuple):
    """One output of a node."""

    #: The node's name.
    node: str
    #: The index of the output.
    output: int = 0

    @classmethod
    def parse(cls, text: str) -> Ref:
        """From `name` or `name(1)`."""
        match = _REF.fullmatch(text.replace(" ", "").lower())
        if match is None:
            raise ConfigError(f'"{text}" is not a layer\'s name, or a name with an output: x(1).')
        return cls(match[1], int(match[2] or 0))

    def __str__(self) -> str:
        return f"{self.node}({self.output})" if self.output else self.node


class WeightSource(NamedTuple):
    """Trained weights that a node starts from."""

    #: A run folder or a weight file.
    path: Path
    #: The node's weight key there.
    key: str
    #: The config that gives meaning to a weight file without names.
    config: Path


@dataclass(frozen=True, slots=True)
class Resolution:
    """What checking a node found out."""

    layer: Layer
    input_specs: Specs
    output_specs: Specs
    weight_shapes: Mapping[str, tuple[int, ...]]
    #: Those of them that reparametrizations have added.
    added_weights: tuple[str, ...] = ()
