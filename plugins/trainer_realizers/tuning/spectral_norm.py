"""Spectral normalization: a matrix is divided by an estimate of its largest singular value."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from trainer.api import Context, Field, Node, lazy_module
from trainer_realizers.tuning.matrices import OfMatrices
from trainer_realizers.tuning.training import Outermost

if TYPE_CHECKING:
    import torch
    from torch import Tensor
    from torch.nn import functional
else:
    torch = lazy_module("torch")
    functional = lazy_module("torch.nn.functional")

_SETTLING_ITERATIONS = 15


class SpectralNorm(Outermost):
    """Keeps the largest singular value of each of a section's matrices near 1."""

    name = "spectral_norm"
    gives_way = True
    after = ("lora",)

    spectral_norm: bool = Field(False, description="Divide each matrix by its spectral norm.")

    def realize(self, node: Node, context: Context) -> list[Node]:
        return [PowerIteration().added_to(node) if self.spectral_norm else node]


class PowerIteration(OfMatrices):
    """`u` and `v` approach the first singular vectors, by one iteration in each training pass."""

    name = "spectral_norm"
    deterministic = False

    def matrix_additions(self, rows: int, columns: int) -> Mapping[str, tuple[int, ...]]:
        return {"u": (rows,), "v": (columns,)}

    def start(self, weight: Tensor) -> Mapping[str, Tensor]:
        matrix = self.as_matrix(weight.detach())
        u, v = (torch.randn(length).to(matrix) for length in matrix.shape)
        u, v = _iterated(matrix, u, v, _SETTLING_ITERATIONS)
        return {"u": u, "v": v}

    def apply(self, weight: Tensor, additions: Mapping[str, Tensor], training: bool) -> Tensor:
        matrix = self.as_matrix(weight)
        # In inference the stored vectors are only a first guess: they may be stale, or averages.
        iterations = 1 if training else _SETTLING_ITERATIONS
        u, v = _iterated(matrix.detach(), additions["u"], additions["v"], iterations)
        if training:
            additions["u"].copy_(u)
            additions["v"].copy_(v)
        norm = u @ (matrix @ v)
        return weight / norm.where(norm != 0, 1)


def _iterated(matrix: Tensor, u: Tensor, v: Tensor, times: int) -> tuple[Tensor, Tensor]:
    for _ in range(times):
        u = _direction(matrix @ v, otherwise=u)
        v = _direction(matrix.T @ u, otherwise=v)
    return u, v


def _direction(image: Tensor, otherwise: Tensor) -> Tensor:
    """A matrix of zeros leaves the vectors alone: from zero they would never recover."""
    return functional.normalize(image.where(image.any(), otherwise), dim=0)
