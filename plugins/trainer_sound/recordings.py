"""The column type of recordings, and the input section that reads one such column."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from trainer.api import (
    ColumnType,
    Component,
    Exhibit,
    Field,
    InputLayer,
    PureLayer,
    ReadsColumn,
    Specs,
    Starter,
    StarterJob,
    TensorSpec,
    lazy_module,
    require_extra,
)

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from torch import Tensor

    from trainer_sound import decoding, starter
else:
    decoding = lazy_module("trainer_sound.decoding")
    starter = lazy_module("trainer_sound.starter")

Rate = Annotated[int, Field(ge=1000, le=384_000)]
USUAL_RATE = 16_000


class _Clip(Component):
    rate: Rate = Field(USUAL_RATE, description="Samples a second. Files are resampled to it.")
    seconds: float = Field(
        1, ge=0.01, le=600, description="A shorter recording gets silence on both sides."
    )
    keep: Literal["loudest", "start"] = Field(
        "loudest", description="The part that is taken of a longer one."
    )

    @property
    def length(self) -> int:
        return round(self.rate * self.seconds)


class Sounds(_Clip, ColumnType):
    """The files that a `sound` section reads."""

    name = "sound"
    gives_way = internal = True
    reads = "files"
    suffixes = (".aif", ".aiff", ".flac", ".mp3", ".oga", ".ogg", ".opus", ".wav")

    def decode(self, file: Path) -> tuple[NDArray[Any], str]:
        _require_libraries()
        clip, is_cut = decoding.decode(file, self.rate, self.length, self.keep)
        return clip, f"are cut to seconds = {self.seconds:g}" if is_cut else ""

    def exhibit(self, name: str, sample: NDArray[Any]) -> Exhibit:
        return Exhibit(name, "audio/wav", decoding.as_wav(sample, self.rate))

    def starter(self, job: StarterJob) -> Starter:
        _require_libraries()
        return starter.keyword_spotter(job)


class SoundInput(_Clip, PureLayer, InputLayer):
    """An input of the model: recordings from a folder, or from a table's column of paths.

    Each is one channel of `1:1:T`, from -1 to 1. It needs the `sound` extra.
    """

    name = "sound"
    gives_way = True
    input_count = (0, 0)

    column: str | None = Field(None, description="By default, the one that names recordings.")

    @property
    def takes_any_strides(self) -> bool:
        return True

    def sample_shape(self) -> tuple[int, ...]:
        return (self.length,)

    def sample_is_raw(self) -> bool:
        return True

    def output_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        return [TensorSpec([1, 1, self.length])]

    def declared_traits(self, inputs: Specs) -> Iterable[object]:
        kind = Sounds(rate=self.rate, seconds=self.seconds, keep=self.keep)
        return [ReadsColumn(kind, self.column)]

    def forward(self, x: Tensor) -> Tensor:
        return x

    def flops(self, inputs: Specs, outputs: Specs) -> int:
        return 0


def _require_libraries() -> None:
    require_extra("sound", "soundfile", "soxr")
