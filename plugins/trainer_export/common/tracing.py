"""Finds out what a layer's module computes, by running it on symbols."""

import io
import logging
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stderr
from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.export import Dim, ExportedProgram

from trainer.api import ConfigError, InputLayer, Model, Node, Specs, TensorSpec


@dataclass(frozen=True, eq=False)
class Part:
    """A module with known inputs: a node's own, or the one at an edge of the model."""

    module: nn.Module
    inputs: Specs
    #: To blame if it can't be exported.
    node: Node

    @classmethod
    def of(cls, node: Node, model: Model) -> Self:
        inputs = node.input_specs
        if isinstance(node.layer, InputLayer) and not inputs:
            inputs = (TensorSpec(node.output_specs[0].shape, node.layer.sample_dtype()),)
        # A layer without inputs is handed some tensor, for the batch size.
        return cls(model.layers.module_for(node), inputs or (TensorSpec([1]),), node)

    def examples(self) -> list[Tensor]:
        return [random_batch(spec, 3, seed) for seed, spec in enumerate(self.inputs)]

    def tensors(self) -> dict[str, Tensor]:
        """The weights, and the buffers that are not saved."""
        parameters = self.module.named_parameters(remove_duplicate=False)
        return dict([*parameters, *self.module.named_buffers(remove_duplicate=False)])

    def refusal(self, target: str, error: Exception) -> ConfigError:
        while isinstance(error.__cause__, Exception):
            error = error.__cause__
        reason = next(iter(str(error).strip().splitlines()), type(error).__name__)[:300]
        if "data-dependent" in reason.lower():
            reason = "its Python code branches on a tensor's values, or reads them as numbers"
        elif missing := re.search(r"No ONNX function found for .*?op='(.*?)'", reason):
            reason = f"torch has no translation for {missing[1]}"
        elif "constraints violated" in reason.lower():
            reason = "its code fixes the batch size"
        message = (
            f'the layer "{self.node.type}" cannot be exported to {target}: {reason.rstrip(".")}.'
        )
        return ConfigError(message, origin=self.node.origin)


def edge_parts(model: Model) -> tuple[list[Part], list[Part]]:
    """What lies between the user's arrays and the layers, for each input and each output."""
    inlets, outlets = model.edges
    graph = model.blueprint.graph
    return (
        [
            Part(m, (TensorSpec(m.port.shape, m.port.dtype),), graph[m.port.ref.node])
            for m in inlets
        ],
        [Part(m, (m.port.spec,), graph[m.port.ref.node]) for m in outlets],
    )


def random_batch(spec: TensorSpec, size: int, seed: int = 0) -> Tensor:
    """Values from 0 to 1, which are valid as ids and indices too."""
    values = torch.rand(size, *spec.shape, generator=torch.Generator().manual_seed(seed))
    dtype = getattr(torch, spec.dtype)
    return (values > 0.5 if dtype == torch.bool else values).to(dtype)


def as_tuple(result: Any) -> tuple[Tensor, ...]:
    return tuple(result) if isinstance(result, tuple | list) else (result,)


def same_results(first: Any, second: Any) -> bool:
    first, second = as_tuple(first), as_tuple(second)
    return len(first) == len(second) and all(
        a.shape == b.shape and torch.allclose(a, b, equal_nan=True)
        for a, b in zip(first, second, strict=True)
    )


class _SideBySide(nn.Module):
    def __init__(self, parts: Sequence[Part]) -> None:
        super().__init__()
        self.parts = nn.ModuleList(part.module for part in parts)

    def forward(self, inputs: list[list[Tensor]]) -> list[tuple[Tensor, ...]]:
        return [as_tuple(part(*given)) for part, given in zip(self.parts, inputs, strict=True)]


def capture(parts: Sequence[Part]) -> ExportedProgram:
    """One program with each part's inputs and outputs in turn. Its weights are `parts.I.NAME`."""
    examples = [part.examples() for part in parts]
    free_batch = [[{0: Dim.DYNAMIC} for _ in inputs] for inputs in examples]
    arguments = _SideBySide(parts).eval(), (examples,)
    try:
        return torch.export.export(*arguments, dynamic_shapes=(free_batch,))
    except Exception:
        if len(parts) > 1:
            raise
    # Slower, but it reads the byte code, and so keeps the batch size free in `len(x)`.
    return torch.export.export(*arguments, dynamic_shapes=(free_batch,), strict=True)


@contextmanager
def quietly() -> Iterator[None]:
    """Torch and the ONNX tools log, warn and print about what users can't act on."""
    level = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(level)
