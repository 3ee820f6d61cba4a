"""Mixes each sample with the one before it. Batches are shuffled, so that is a random one."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from trainer.api import Batch, Port


@dataclass(frozen=True)
class _Mixer(ABC):
    inputs: Sequence[Port]
    labels: Sequence[Port]
    alpha: float
    probability: float

    def __call__(self, batch: Batch) -> Batch:
        if torch.rand(()) >= self.probability:
            return batch
        alpha = torch.tensor(self.alpha, dtype=torch.float64)
        taken = self._taken(torch.distributions.Beta(alpha, alpha).sample().float())
        inputs = {p.name: _mix(batch.inputs[p.name], _of_input(p, taken)) for p in self.inputs}
        labels = {}
        weights = {name: _mix(weight, taken.mean()) for name, weight in batch.weights.items()}
        for port in self.labels:
            name, share = port.name, _of_label(port, taken)
            label = _dense(port, batch.labels[name])
            if name in batch.weights:
                # Each label keeps its own weight, so one that does not count leaves no trace.
                weight = batch.weights[name]
                total = weights[name] = _mix(weight, share)
                labels[name] = (_mix(label * weight, share) / total).where(total > 0, label)
            else:
                labels[name] = _mix(label, share)
        return Batch(inputs, labels, weights)

    @abstractmethod
    def _taken(self, share: Tensor) -> Tensor:
        """How much is taken from the other sample: one number, or one for each pixel."""


class Blend(_Mixer):
    def _taken(self, share: Tensor) -> Tensor:
        return share


class Paste(_Mixer):
    def _taken(self, share: Tensor) -> Tensor:
        height, width = self.inputs[0].spec.shape[-2:]
        side = math.sqrt(share)
        box = torch.zeros(height, width)
        box[_span(height, side), _span(width, side)] = 1
        return box


def _span(length: int, share: float) -> slice:
    """About a random centre, and cut off at the borders, so that they are covered too."""
    size = round(length * share)
    start = int(torch.randint(length, ())) - size // 2
    return slice(max(0, start), start + size)


def _of_input(port: Port, taken: Tensor) -> Tensor:
    return taken[..., None] if port.channels_last else taken


def _of_label(port: Port, taken: Tensor) -> Tensor:
    if port.spec.size == port.spec.shape[-1]:
        return taken.mean()
    return taken[..., None] if port.task == "classes" else taken


def _mix(values: Tensor, share: Tensor) -> Tensor:
    return values.lerp(values.roll(1, 0), share.to(values))


def _dense(port: Port, labels: Tensor) -> Tensor:
    if labels.is_floating_point():
        return labels
    return torch.nn.functional.one_hot(labels, port.spec.shape[-1]).float()
