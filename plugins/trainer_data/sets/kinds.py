"""The data sets and their keys. The files are read in sibling modules."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from trainer.api import (
    ConfigError,
    DataRequest,
    DataSet,
    Field,
    Samples,
    Stream,
    TableColumn,
    lazy_module,
)
from trainer_data.network.section import is_typed
from trainer_data.network.series.sections import takes_history
from trainer_data.readers.suffixes import IMAGE_SUFFIXES, TABLE_SUFFIXES, is_pattern, is_table
from trainer_data.sets.files.options import FolderOptions
from trainer_data.sets.tables.options import TableOptions

if TYPE_CHECKING:
    from trainer_data.sets import array_samples, torch_items
    from trainer_data.sets.folders import samples as file_samples
    from trainer_data.sets.forecasts import samples as forecast_samples
    from trainer_data.sets.streams import samples as stream_samples
    from trainer_data.sets.tables import frames as frame_samples
    from trainer_data.sets.tables import samples as table_samples
else:
    array_samples = lazy_module("trainer_data.sets.array_samples")
    torch_items = lazy_module("trainer_data.sets.torch_items")
    file_samples = lazy_module("trainer_data.sets.folders.samples")
    forecast_samples = lazy_module("trainer_data.sets.forecasts.samples")
    frame_samples = lazy_module("trainer_data.sets.tables.frames")
    stream_samples = lazy_module("trainer_data.sets.streams.samples")
    table_samples = lazy_module("trainer_data.sets.tables.samples")


class Csv(TableOptions):
    """A table with a row per sample: CSV, TSV, Excel, JSON Lines or Parquet. Columns go by name."""

    name = "csv"
    suffixes = TABLE_SUFFIXES
    gives_way = ("weight", "quotes", "shuffle_buffer")
    learns = True
    understands = ("dir",)

    def read(self, request: DataRequest) -> Samples | Stream:
        if self.path and is_pattern(self.path):
            return stream_samples.read(self, request)
        if self.path and self._is_one_sample(self.path, request):
            return Dir.of(self.path).read(request)
        if takes_history(request.blueprint):
            return forecast_samples.read(self, request)
        return table_samples.read(self, request)

    def read_frame(self, frame: Any, labels: Any, request: DataRequest) -> Samples | None:
        if takes_history(request.blueprint):
            return forecast_samples.read_frame(frame, labels, self, request)
        return frame_samples.read(frame, labels, self, request)

    def table_columns(self, request: DataRequest) -> Sequence[TableColumn]:
        return (
            () if takes_history(request.blueprint) else table_samples.table_columns(self, request)
        )

    @classmethod
    def reads(cls, path: Path) -> bool:
        return is_table(path)

    def _is_one_sample(self, path: Path, request: DataRequest) -> bool:
        """Such as a recording. A `.txt` file is a table if one of the config's is."""
        sets = request.blueprint.settings.data_sets.values()
        tables = {each.path.suffix.lower() for each in sets if isinstance(each, Csv) and each.path}
        is_other = not is_table(path) and path.suffix.lower() not in tables
        return is_other and file_samples.takes_file(path, request)


class Dir(FolderOptions):
    """A folder of images, sounds or texts with a subfolder per class, or of images with masks."""

    name = "dir"
    suffixes = IMAGE_SUFFIXES
    learns = True
    understands = ("csv",)

    def read(self, request: DataRequest) -> Samples:
        return file_samples.read(self.with_training_keys(request), Csv.parse({}), request)

    def read_frame(self, frame: Any, labels: Any, request: DataRequest) -> Samples | None:
        table = Csv.parse({"validation_split": self.validation_split})
        return table.read_frame(frame, labels, request) if is_typed(request.blueprint) else None

    def table_columns(self, request: DataRequest) -> Sequence[TableColumn]:
        return Csv.parse({}).table_columns(request) if is_typed(request.blueprint) else ()

    @classmethod
    def reads(cls, path: Path) -> bool:
        return not is_table(path) if path.is_dir() else super().reads(path)


class Idx(DataSet):
    """The files of MNIST and its kin, gzipped or not."""

    name = "idx"
    suffixes = (".idx", "-ubyte", "-ubyte.gz")

    images: Path = Field(description="The file of inputs.")
    labels: Path | None = Field(
        None, description="The file of labels. By default, the one whose name goes with `images`."
    )

    def read(self, request: DataRequest) -> Samples:
        return array_samples.read_idx(self.images, self.labels, request)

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

    gives_way = ("weights",)

    path: Path = Field(description="The archive.")
    weights: str | None = Field(
        None, description="The array that says how much each sample counts in the loss."
    )

    def read(self, request: DataRequest) -> Samples:
        return array_samples.read_npz(self.path, self.weights, request)


class Npy(DataSet):
    """NumPy arrays in files of their own. They are memory-mapped, so they may be of any size."""

    name = "npy"
    suffixes = (".npy",)
    gives_way = ("weights",)

    path: Path = Field(description="The file of inputs.")
    labels: Path | None = Field(None, description="The file of labels.")
    weights: Path | None = Field(
        None, description="The file that says how much each sample counts in the loss."
    )

    def read(self, request: DataRequest) -> Samples:
        return array_samples.read_npy(self.path, self.labels, self.weights, request)

    def at(self, path: Path) -> Self:
        return self.model_copy(update={"path": path, "labels": None, "weights": None})


class TorchItems(DataSet):
    """A torch `Dataset` or `IterableDataset`, which only Python can give."""

    name = "torch_dataset"
    gives_way = internal = True

    def read(self, request: DataRequest) -> Samples:
        raise ConfigError("a torch Dataset is given to fit, and is no section's type.", "type")

    @classmethod
    def of_object(cls, given: object) -> Samples | Stream | None:
        return torch_items.read(given)
