"""Each trained weight's clipping limit and pull towards zero."""

from collections.abc import Collection

from torch import Tensor, nn

from trainer.executor.network.modules import Layers
from trainer.executor.runtime.processes import whole
from trainer.graph.layers import Penalty
from trainer.realize.blueprint import Blueprint

_CLIP_EPSILON = 1e-6


class Penalties:
    def __init__(self, blueprint: Blueprint, layers: Layers) -> None:
        weights = layers.weights()
        optimizer = blueprint.settings.optimizer
        self._layers_decay = not (optimizer and optimizer.decays_weights)
        self._limits: dict[Tensor, float] = {}
        self._penalties: dict[Tensor, Penalty] = {}
        for node in blueprint.graph.walk():
            for name in node.weight_shapes if node.trainable else ():
                weight = weights[f"{node.weight_key}.{name}"]
                if weight.requires_grad and (node.clip_norm or 0) > _CLIP_EPSILON:
                    self._limits[weight] = node.clip_norm or 0
                if weight.requires_grad and any(penalty := node.layer.penalty(name)):
                    self._penalties[weight] = penalty

    def loss(self) -> Tensor | float:
        penalized = ((w.detach(), p.l2) for w, p in self._penalties.items() if p.l2)
        return sum(l2 / 2 * whole(weight.abs().square().sum()) for weight, l2 in penalized)

    def adjust_gradients(self, weights: Collection[Tensor]) -> None:
        """Of those among `weights`, which are clipped by their joint norm."""
        clipped = [(_gradient(w), limit) for w, limit in self._limits.items() if _moves(w, weights)]
        if clipped:
            norm = whole(nn.utils.get_total_norm([g.to_dense() for g, _ in clipped]))
            for gradient, limit in clipped:
                gradient.mul_((limit / (norm + _CLIP_EPSILON)).clamp(max=1))
        for weight, penalty in self._penalties.items():
            if _moves(weight, weights):
                pull = penalty.l2 + penalty.decay * self._layers_decay
                _gradient(weight).add_(weight.detach(), alpha=pull)


def _moves(weight: Tensor, weights: Collection[Tensor]) -> bool:
    return weight.grad is not None and weight in weights


def _gradient(weight: Tensor) -> Tensor:
    """A sparse one becomes dense, if its weight is."""
    assert weight.grad is not None
    if weight.grad.layout != weight.layout:
        weight.grad = weight.grad.to_dense()
    return weight.grad
