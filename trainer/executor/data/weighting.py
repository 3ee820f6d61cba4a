"""How much each value of a batch counts: by its sample's weight, its padding and its label."""

from collections.abc import Mapping

import torch
from torch import Tensor

from trainer.executor.data.padding import along_steps, padding_of, real_steps
from trainer.plugin.batches import Batch
from trainer.plugin.data import Port
from trainer.realize.blueprint import Blueprint


class Weighting:
    def __init__(self, blueprint: Blueprint) -> None:
        self._terms = blueprint.terms
        inputs = {port.ref.node: port for port in blueprint.inputs}
        self._padded = [(t, inputs[t.node.padded_as]) for t in self._terms if t.node.padded_as]
        self._ignoring = [t.label for t in self._terms if t.label and t.ignores_labels]

    @property
    def is_needed(self) -> bool:
        return bool(self._padded or self._ignoring)

    def __call__(self, batch: Batch, of_samples: Tensor | None) -> Batch:
        weights: dict[str, Tensor] = {}
        labels = dict(batch.labels)
        if of_samples is not None:
            weights = {t.name: of_samples.view(-1, *[1] * len(t.spec.shape)) for t in self._terms}
        for term, port in self._padded:
            real = along_steps(real_steps(batch.inputs[port.name], port), term.spec.shape)
            weights[term.name] = _times(weights, term.name, real)
        for port in self._ignoring:
            counted, labels[port.name] = _counted(labels[port.name], port)
            weights[port.name] = _times(weights, port.name, counted)
        return Batch(batch.inputs, labels, weights)


def _times(weights: Mapping[str, Tensor], name: str, counted: Tensor) -> Tensor:
    return weights[name] * counted if name in weights else counted.float()


def _counted(labels: Tensor, port: Port) -> tuple[Tensor, Tensor]:
    """Where the labels count, and the labels with a harmless one everywhere else."""
    counted = labels.ne(padding_of(port))
    if labels.dtype == torch.int64:
        return counted.unsqueeze(-1), labels * counted
    if port.task == "classes":
        is_class = labels.argmax(-1, keepdim=True).eq(padding_of(port))
        counted = counted.any(-1, keepdim=True) & ~is_class
    return counted, labels * counted
