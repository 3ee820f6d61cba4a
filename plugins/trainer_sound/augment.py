"""`[augment.time_shift]`, `[augment.masking]` and `[augment.noise]`."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from trainer.api import (
    Batch,
    Blueprint,
    Diagnostics,
    Extension,
    Field,
    Fraction,
    Port,
    Transform,
    lazy_module,
)
from trainer_sound.recordings import Sounds

if TYPE_CHECKING:
    from torch import Tensor

    from trainer_sound import augment_torch
else:
    augment_torch = lazy_module("trainer_sound.augment_torch")


class _OfSounds(Transform):
    gives_way = True

    @abstractmethod
    def changed(self, waves: Tensor) -> Tensor:
        """Of `[sample, time]`."""

    def prepare(
        self, inputs: Sequence[Port], labels: Sequence[Port], batches: Iterable[Batch]
    ) -> Callable[[Batch], Batch]:
        names = _sound_inputs(inputs)

        def transform(batch: Batch) -> Batch:
            changed = {name: self.changed(batch.inputs[name]) for name in names}
            return replace(batch, inputs={**batch.inputs, **changed})

        return transform


class TimeShift(_OfSounds):
    """Moves each recording back or forth. Silence fills the gap."""

    name = "time_shift"

    share: Fraction = Field(0.1, description="The furthest shift, as a share of its length.")

    def changed(self, waves: Tensor) -> Tensor:
        return augment_torch.shifted(waves, self.share)


class Masking(_OfSounds):
    """Mutes one stretch of time and one range of frequencies in each recording."""

    name = "masking"

    time: Fraction = Field(0.1, description="The longest stretch, as a share of its length.")
    frequency: Fraction = Field(0.1, description="The widest range, as a share of a mel scale.")

    def changed(self, waves: Tensor) -> Tensor:
        return augment_torch.masked(waves, self.time, self.frequency)


class Noise(_OfSounds):
    """Adds white noise."""

    name = "noise"

    decibels: tuple[float, float] = Field(
        (10, 50), description="The range of how far it lies below the recording's own level."
    )
    probability: Fraction = Field(0.7, description="The share of the recordings that get any.")

    def changed(self, waves: Tensor) -> Tensor:
        return augment_torch.noisy(waves, self.decibels, self.probability)


class CheckSoundTransforms(Extension):
    """Refuses them for a model without sound, and for a label that has steps in time."""

    name = "check_sound_transforms"
    gives_way = internal = True

    def check(self, blueprint: Blueprint, diagnostics: Diagnostics) -> None:
        for transform in (t for t in blueprint.settings.transforms if isinstance(t, _OfSounds)):
            origin = blueprint.config.section(f"augment.{transform.name}").origin
            if not _sound_inputs(blueprint.inputs):
                diagnostics.error(f"{transform.name} needs an input of type = sound.", origin)
            for port in blueprint.labels if isinstance(transform, TimeShift) else ():
                if port.spec.size > port.spec.shape[-1]:
                    message = f'time_shift would not move the label of "{port.name}" along.'
                    diagnostics.error(message, origin)


def _sound_inputs(inputs: Sequence[Port]) -> list[str]:
    return [port.name for port in inputs if port.reads and isinstance(port.reads.type, Sounds)]
