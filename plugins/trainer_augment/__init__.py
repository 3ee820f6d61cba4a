"""Transforms that mix the samples of a training batch, labels included."""

from trainer.api import Component, hookimpl
from trainer_augment.mixing import CheckMixing, CutMix, MixUp


@hookimpl
def trainer_components() -> list[type[Component]]:
    return [MixUp, CutMix, CheckMixing]
