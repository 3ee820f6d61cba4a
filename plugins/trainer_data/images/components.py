"""The column type of images, and the input section that reads one such column."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from trainer.api import (
    ColumnType,
    ConfigError,
    DataError,
    Exhibit,
    Field,
    Footprint,
    InputLayer,
    Port,
    PureLayer,
    ReadsColumn,
    Shape,
    Specs,
    Starter,
    StarterJob,
    TensorSpec,
    lazy_module,
)
from trainer_data.readers.suffixes import IMAGE_SUFFIXES

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from torch import Tensor

    from trainer_data.images import decoding, starters
else:
    decoding = lazy_module("trainer_data.images.decoding")
    starters = lazy_module("trainer_data.images.starters")

Resize = Literal["stretch", "crop", "pad"]
_SHAPE_NEEDED = "images need an input of C:H:W with 1 to 4 channels"


class Images(ColumnType):
    """The files that an `image` section reads."""

    name = "image"
    gives_way = internal = True
    reads = "files"
    suffixes = IMAGE_SUFFIXES

    shape: tuple[int, int, int] = Field((3, 64, 64), description="`C:H:W`.")
    resize: Resize = Field("stretch", description="How an image gets that height and width.")
    all_levels: bool = Field(True, description="Whether a deep grey image keeps more than 8 bits.")

    @classmethod
    def for_plain_input(cls, port: Port, all_levels: bool) -> Self:
        if not _suits_images(port.spec.shape):
            raise DataError(f'{_SHAPE_NEEDED}, and "{port.name}" is {port.spec}.')
        return cls.parse({"shape": port.spec.shape, "all_levels": all_levels})

    def decode(self, file: Path) -> tuple[NDArray[Any], str]:
        return decoding.decode(file, self.shape, self.resize, self.all_levels), ""

    def exhibit(self, name: str, sample: NDArray[Any]) -> Exhibit:
        return Exhibit(name, "image/png", decoding.as_png(sample))

    def starter(self, job: StarterJob) -> Starter:
        return starters.fine_tuning(job) if job.pretrained else starters.small_net(job)


class ImageInput(PureLayer, InputLayer):
    """An input of the model: images from a folder, or from a table's column of paths.

    Pixels are 0 to 255.
    """

    name = "image"
    gives_way = True
    input_count = (0, 0)

    input_shape: Shape = Field(description="`C:H:W`: grey, grey with alpha, RGB or RGBA.")
    column: str | None = Field(None, description="By default, the one that names images.")
    resize: Resize = Field(
        "stretch",
        description="For an image of another aspect: `stretch` it, `crop` it about its centre, or "
        "`pad` it with black.",
    )
    raw: bool = Field(False, description="Exempt it from the data's `scale` and `standardize`.")

    @property
    def takes_any_strides(self) -> bool:
        return True

    def sample_shape(self) -> tuple[int, ...]:
        return self.input_shape

    def sample_is_raw(self) -> bool:
        return self.raw

    def output_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        if not _suits_images(self.input_shape):
            raise ConfigError(f"{_SHAPE_NEEDED}.", "input_shape")
        return [TensorSpec(self.input_shape)]

    def declared_traits(self, inputs: Specs) -> Iterable[object]:
        kind = Images.parse({"shape": self.input_shape, "resize": self.resize})
        return [ReadsColumn(kind, self.column)]

    def forward(self, x: Tensor) -> Tensor:
        return x

    def flops(self, inputs: Specs, outputs: Specs) -> int:
        return 0

    def footprint(self, inputs: Specs, outputs: Specs) -> Footprint:
        return Footprint(keeps_outputs=False)


def _suits_images(shape: Sequence[int]) -> bool:
    return len(shape) == 3 and shape[0] <= 4 and shape[1] > 1
