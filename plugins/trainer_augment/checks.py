"""Refuses a transform for a model whose inputs or labels it cannot change."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence

from trainer.api import Blueprint, Diagnostics, Extension, Port, Transform


class Choosy(Transform):
    gives_way = True

    @abstractmethod
    def refusals(self, inputs: Sequence[Port], labels: Sequence[Port]) -> Iterator[str]:
        """Each is said after the transform's name."""


class CheckTransforms(Extension):
    """Refuses the transforms of images and `mixup` for inputs and labels that do not suit them."""

    name = "check_transforms"
    gives_way = internal = True

    def check(self, blueprint: Blueprint, diagnostics: Diagnostics) -> None:
        for transform in blueprint.settings.transforms:
            if isinstance(transform, Choosy):
                origin = blueprint.config.section(f"augment.{transform.name}").origin
                for refusal in transform.refusals(blueprint.inputs, blueprint.labels):
                    diagnostics.error(f"{transform.name} {refusal}.", origin)
