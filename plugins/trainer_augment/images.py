"""Transforms of images. Each image of a batch gets its own, and its mask the same."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from trainer.api import Batch, Field, Fraction, Port, lazy_module
from trainer_augment.checks import Choosy
from trainer_augment.image_ports import image_inputs, is_map

if TYPE_CHECKING:
    from trainer_augment import images_torch
else:
    images_torch = lazy_module("trainer_augment.images_torch")

Function = Callable[[Batch], Batch]


class _OfImages(Choosy):
    def refusals(self, inputs: Sequence[Port], labels: Sequence[Port]) -> Iterator[str]:
        if not image_inputs(inputs):
            yield "needs an input of images, C:H:W"


class _Moving(_OfImages):
    def refusals(self, inputs: Sequence[Port], labels: Sequence[Port]) -> Iterator[str]:
        yield from super().refusals(inputs, labels)
        for image in image_inputs(inputs)[:1]:
            for port in labels:
                if min(port.spec.shape[-3:]) > 1 and not is_map(port, image):
                    yield f'cannot move the label of "{port.name}", which is no map of the image'


class Crop(_Moving):
    """Cuts a random part out of each image, and enlarges it to the whole."""

    name = "crop"

    least_area: float = Field(0.6, gt=0, le=1, description="The smallest part, as a share.")
    stretch: float = Field(1.2, ge=1, description="The most that the aspect changes, as a factor.")

    def prepare(
        self, inputs: Sequence[Port], labels: Sequence[Port], batches: Iterable[Batch]
    ) -> Function:
        draw = partial(images_torch.crops, least_area=self.least_area, stretch=self.stretch)
        return images_torch.Warp(image_inputs(inputs), labels, draw)


class Rotate(_Moving):
    """Turns each image about its centre. Its mirror image fills the corners."""

    name = "rotate"

    degrees: float = Field(15, ge=0, le=180, description="The furthest turn, either way.")

    def prepare(
        self, inputs: Sequence[Port], labels: Sequence[Port], batches: Iterable[Batch]
    ) -> Function:
        images = image_inputs(inputs)
        _, height, width = images[0].spec.chw
        draw = partial(images_torch.turns, degrees=self.degrees, aspect=width / height)
        return images_torch.Warp(images, labels, draw)


class Flip(_Moving):
    """Mirrors half of the images."""

    name = "flip"

    horizontal: bool = Field(True, description="Exchange left and right.")
    vertical: bool = Field(False, description="Exchange top and bottom.")

    def prepare(
        self, inputs: Sequence[Port], labels: Sequence[Port], batches: Iterable[Batch]
    ) -> Function:
        draw = partial(images_torch.flips, horizontal=self.horizontal, vertical=self.vertical)
        return images_torch.Warp(image_inputs(inputs), labels, draw, blends=False)


class Colour(_OfImages):
    """Scales each image's brightness, contrast and saturation, within the batch's range."""

    name = "colour"

    brightness: Fraction = Field(0.2, description="The factor is within this of 1.")
    contrast: Fraction = Field(0.2, description="Likewise, about the image's mean.")
    saturation: Fraction = Field(0.2, description="Likewise, about each pixel's grey.")

    def prepare(
        self, inputs: Sequence[Port], labels: Sequence[Port], batches: Iterable[Batch]
    ) -> Function:
        spreads = self.brightness, self.contrast, self.saturation
        return images_torch.Paint(image_inputs(inputs), partial(images_torch.tinted, by=spreads))


class Erase(_OfImages):
    """Covers a random box of an image with that image's mean. A mask stays as it is."""

    name = "erase"

    probability: Fraction = Field(0.25, description="The share of the images that get one.")
    most_area: Fraction = Field(0.25, description="The largest box, as a share of the image.")

    def prepare(
        self, inputs: Sequence[Port], labels: Sequence[Port], batches: Iterable[Batch]
    ) -> Function:
        erase = partial(images_torch.erased, probability=self.probability, most_area=self.most_area)
        return images_torch.Paint(image_inputs(inputs), erase)


TRANSFORMS = (Crop, Rotate, Flip, Colour, Erase)
