"""The data sets and their keys. The files are read in sibling modules."""

import io
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import field_validator, model_validator

from trainer.api import Count, DataRequest, DataSet, Field, Samples, lazy_module

if TYPE_CHECKING:
    from trainer_data import frames, idx_files, images, numpy_files, table_samples
else:
    frames = lazy_module("trainer_data.frames")
    idx_files = lazy_module("trainer_data.idx_files")
    images = lazy_module("trainer_data.images")
    numpy_files = lazy_module("trainer_data.numpy_files")
    table_samples = lazy_module("trainer_data.table_samples")


class Csv(DataSet):
    """A CSV, TSV or Parquet table with a row per sample. Columns are found by name."""

    name = "csv"
    suffixes = (".csv", ".tsv", ".parquet")
    learns = True

    path: Path = Field(description="The table.")
    label: tuple[str, ...] = Field(
        (), description="The column to predict, or one column for each unit of the output."
    )
    features: tuple[str, ...] = Field(
        (), description="The input columns, in order. By default all but the label."
    )
    ignore: tuple[str, ...] = Field((), description="Columns that are not features.")
    categorical: tuple[str, ...] = Field(
        (), description="Columns that are categories even though they hold numbers."
    )
    missing: Literal["error", "mean", "drop"] = Field(
        "error",
        description="What an empty cell does: it stops the run, stands for the column's mean "
        "over the training rows, or leaves its sample out.",
    )
    window: Count | None = Field(
        None, description="Makes each sample a sequence of this many consecutive rows."
    )
    horizon: int = Field(
        1, ge=0, lt=2**31, description="How many rows after a window's last row its label stands."
    )
    header: bool = Field(
        True, description="Whether the first row names the columns. If not, they are 1, 2, 3, ..."
    )
    separator: Literal["comma", "semicolon", "tab", "bar", "space"] | None = Field(
        None, description="What stands between cells. By default, what the first rows show."
    )
    decimal: Literal["point", "comma"] | None = Field(
        None, description="The decimal mark. By default, what the numbers show."
    )
    encoding: str = Field("utf-8", description="The text encoding, such as `cp1252` or `utf-16`.")

    @field_validator("encoding")
    @classmethod
    def _is_text_encoding(cls, encoding: str) -> str:
        try:
            io.TextIOWrapper(io.BytesIO(), encoding)
        except LookupError:
            raise ValueError("not a known text encoding") from None
        return encoding

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        if self.features and self.ignore:
            raise ValueError("use features or ignore, not both")
        if "horizon" in self.model_fields_set and self.window is None:
            raise ValueError("horizon needs a window")
        return self

    def read(self, request: DataRequest) -> Samples:
        return table_samples.read(self, request)

    def read_frame(self, frame: Any, request: DataRequest) -> Samples | None:
        return frames.read(frame, self, request)


class Dir(DataSet):
    """A folder of images with a subfolder per class. Pixels are 0 to 255, at the input's size."""

    name = "dir"
    suffixes = (".bmp", ".gif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp")
    learns = True

    path: Path = Field(description="The folder.")

    def read(self, request: DataRequest) -> Samples:
        return images.read(self.path, request)

    @classmethod
    def reads(cls, path: Path) -> bool:
        return path.is_dir() or super().reads(path)


class Idx(DataSet):
    """The files of MNIST and its kin, gzipped or not."""

    name = "idx"
    suffixes = (".idx", "-ubyte", "-ubyte.gz")

    images: Path = Field(description="The file of inputs.")
    labels: Path | None = Field(
        None, description="The file of labels. By default, the one whose name goes with `images`."
    )

    def read(self, request: DataRequest) -> Samples:
        return idx_files.read(self.images, self.labels, request)

    @classmethod
    def of(cls, path: Path) -> Self:
        return cls.parse({"images": path})

    def at(self, path: Path) -> Self:
        return self.model_copy(update={"images": path, "labels": None})

    @classmethod
    def reads(cls, path: Path) -> bool:
        return path.name.lower().endswith(tuple(cls.suffixes))


class Npz(DataSet):
    """A NumPy archive. Its arrays are named after the input and output layers, or `x` and `y`."""

    name = "npz"
    suffixes = (".npz",)

    path: Path = Field(description="The archive.")

    def read(self, request: DataRequest) -> Samples:
        return numpy_files.read_archive(self.path, request)


class Npy(DataSet):
    """NumPy arrays in files of their own. They are memory-mapped, so they may be of any size."""

    name = "npy"
    suffixes = (".npy",)

    path: Path = Field(description="The file of inputs.")
    labels: Path | None = Field(None, description="The file of labels.")

    def read(self, request: DataRequest) -> Samples:
        return numpy_files.read_arrays(self.path, self.labels, request)

    def at(self, path: Path) -> Self:
        return self.model_copy(update={"path": path, "labels": None})
