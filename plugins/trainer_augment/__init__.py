"""Transforms that change the images of a training batch, or mix its samples."""

from trainer.api import Component, hookimpl
from trainer_augment import images
from trainer_augment.checks import CheckTransforms
from trainer_augment.mixing import CutMix, MixUp


@hookimpl
def trainer_components() -> list[type[Component]]:
    return [*images.TRANSFORMS, MixUp, CutMix, CheckTransforms]
