"""`[augment.mixup]` and `[augment.cutmix]`, and the models that they suit."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from trainer.api import Batch, Field, Fraction, Port, lazy_module
from trainer_augment.checks import Choosy

if TYPE_CHECKING:
    from trainer_augment import mixing_torch
else:
    mixing_torch = lazy_module("trainer_augment.mixing_torch")

_ALPHA_HELP = "The shares are drawn from Beta(alpha, alpha). Near 0, one sample has nearly all."


class _Mixing(Choosy):
    probability: Fraction = Field(1, description="The share of the batches that are mixed.")

    def refusals(self, inputs: Sequence[Port], labels: Sequence[Port]) -> Iterator[str]:
        return (f"cannot mix samples: {each}" for each in self.obstacles(inputs, labels))

    def obstacles(self, inputs: Sequence[Port], labels: Sequence[Port]) -> Iterator[str]:
        for port in inputs:
            if not port.dtype.startswith("float"):
                yield f'the input "{port.name}" is {port.dtype}'
            elif port.padding is not None:
                yield f'the input "{port.name}" is padded'
        for port in labels:
            if not port.spec.dtype.startswith("float"):
                yield f'the label of "{port.name}" is {port.spec.dtype}'


class MixUp(_Mixing):
    """Blends each sample, and its label, with another of the batch."""

    name = "mixup"

    alpha: float = Field(0.2, gt=0, description=_ALPHA_HELP)

    def prepare(
        self, inputs: Sequence[Port], labels: Sequence[Port], batches: Iterable[Batch]
    ) -> Callable[[Batch], Batch]:
        return mixing_torch.Blend(inputs, labels, self.alpha, self.probability)


class CutMix(_Mixing):
    """Pastes a box from another image of the batch into each, and mixes their labels by area.

    A label that is a map of the image gets the same box.
    """

    name = "cutmix"

    alpha: float = Field(1, gt=0, description=_ALPHA_HELP)

    def obstacles(self, inputs: Sequence[Port], labels: Sequence[Port]) -> Iterator[str]:
        yield from super().obstacles(inputs, labels)
        size = inputs[0].spec.shape[-2:]
        for port in inputs:
            if port.spec.size == port.spec.shape[-1]:
                yield f'the input "{port.name}" is {port.spec}, and no image'
            elif port.spec.shape[-2:] != size:
                yield f'the inputs "{inputs[0].name}" and "{port.name}" differ in height or width'
        for port in labels:
            places = port.spec.shape[-3:-1] if port.task == "classes" else port.spec.shape[-2:]
            if port.spec.size != port.spec.shape[-1] and places != size:
                yield f'the label of "{port.name}" is neither one row nor a map of the image'

    def prepare(
        self, inputs: Sequence[Port], labels: Sequence[Port], batches: Iterable[Batch]
    ) -> Callable[[Batch], Batch]:
        return mixing_torch.Paste(inputs, labels, self.alpha, self.probability)
