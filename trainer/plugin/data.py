"""The component that reads samples, and what it is asked for."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Literal, Protocol, Self, TypeVar

from pydantic import Field

from trainer.config.component import Component
from trainer.errors import ConfigError
from trainer.graph.layers import Task
from trainer.graph.node import Ref
from trainer.graph.specs import TensorSpec
from trainer.lazy import lazy_module
from trainer.plugin.columns import Exhibit, ReadsColumn, TableColumn

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from trainer.plugin import splitting
else:
    splitting = lazy_module("trainer.plugin.splitting")


@dataclass(frozen=True)
class Port:
    """An input or an output of the model, as users see it."""

    #: Its key in a dict of arrays.
    name: str
    #: Its place in the graph.
    ref: Ref
    #: What the layers see.
    spec: TensorSpec
    #: The shape of one sample in the user's arrays.
    shape: tuple[int, ...]
    #: Whether the user's images are `H:W:C`.
    channels_last: bool = False
    #: For an output that needs a label from the data, the kind of label.
    task: Task | None = None
    #: The element type in the user's arrays.
    dtype: str = "float32"
    #: For an input, the value that pads shorter sequences. For a label, one that does not count.
    padding: float | None = None
    #: Whether an input takes floats as they are, with NaN for a missing one.
    raw: bool = False
    #: For an input that takes documents or files, what reads them.
    reads: ReadsColumn | None = None


class Column(Protocol):
    """One input or label of all samples: an array, or anything that loads rows on demand.

    With `repeatable = True`, it promises the same rows each time, so that a change is noticed.
    """

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of samples, and then the shape of one."""

    def __getitem__(self, rows: NDArray[Any], /) -> NDArray[Any]: ...


@dataclass(frozen=True)
class Chart:
    """Lines over the same places, for a run's report. NaN leaves a place out."""

    #: Its heading.
    title: str
    #: A sentence under that.
    note: str
    #: The name of each place, such as its date.
    places: Sequence[str]
    #: By name, a value for each place.
    lines: Mapping[str, Sequence[float]]
    #: By name, the lower and the upper edge of an area.
    bands: Mapping[str, tuple[Sequence[float], Sequence[float]]] = field(default_factory=dict)


@dataclass(frozen=True)
class Samples:
    """What a data set gives. A bare column will do where the model has one input or output."""

    #: By the name of each input, its values.
    inputs: Mapping[str, Column] | Column
    #: Values in the output's shape, or class numbers.
    labels: Mapping[str, Column] | Column | None = None
    #: The class names of the first output.
    classes: Sequence[str] = ()
    #: JSON values learnt from the training rows. They come back as `DataRequest.fitted`.
    fitted: Mapping[str, Any] = field(default_factory=dict)
    #: The rows to train and to validate on, from a data set that splits itself.
    split: tuple[NDArray[Any], NDArray[Any]] | None = None
    #: What to call each sample in a file of predictions.
    names: Sequence[str] = ()
    #: For `standardize`: images get one mean per channel, other data one per feature.
    images: bool = False
    #: For `standardize`: the columns of a table, whatever shape they fill. A flag stays 0 or 1.
    columns: Sequence[Literal["number", "flag"]] = ()
    #: How much each sample counts in the loss.
    weights: Column | None = None
    #: By output, the class names of those after the first.
    other_classes: Mapping[str, Sequence[str]] = field(default_factory=dict)
    #: For `standardize`: the mean and the deviation of `columns`, if they are known already.
    column_moments: tuple[NDArray[Any], NDArray[Any]] | None = None
    #: By name, trivial predictions of the first label. The best replaces the mean as the baseline.
    baselines: Mapping[str, Column] = field(default_factory=dict)
    #: The size of a usual error of that label in each sample, for `needs_error_scales`.
    error_scales: Column | None = None
    #: Is given the trained model's `predict`, and shows what that makes of these samples.
    charts: Callable[[Callable[[Samples], Any]], Iterable[Chart]] | None = None
    #: For a row, its texts and files, so that a report can show it.
    exhibits: Callable[[int], Sequence[Exhibit]] | None = None
    #: The rows of a `held_fold`, unless those are all that `split` leaves out.
    held_out: NDArray[Any] | None = None
    #: For some rows, the columns that tell people which they are, such as an id.
    row_keys: Callable[[NDArray[Any]], Mapping[str, NDArray[Any]]] | None = None


@dataclass(frozen=True)
class Stream:
    """Data of unknown length, which is read in order and never held whole."""

    #: For the number of a pass, from 0, the samples in pieces of any size. To resume, a pass is
    #: read again up to where it stopped, so the same number must give the same samples.
    open: Callable[[int], Iterable[Samples]]
    #: Samples from all over it, to learn from. Those that its `split` holds back validate.
    survey: Samples | None = None


class _HasPorts(Protocol):
    @property
    def inputs(self) -> Sequence[Port]: ...

    @property
    def outputs(self) -> Sequence[Port]: ...

    @property
    def labels(self) -> Sequence[Port]: ...


#: `trainer.api` fills this in with `Blueprint`, which is made of these components.
BlueprintT = TypeVar("BlueprintT", bound=_HasPorts, covariant=True)


@dataclass(frozen=True)
class DataRequest(Generic[BlueprintT]):
    """What the model needs, and what was learnt from its training data."""

    #: The model that is to be fed.
    blueprint: BlueprintT
    #: False when reading for `predict`.
    needs_labels: bool
    #: `None` while the training set is read for the first time.
    fitted: Mapping[str, Any] | None = None
    #: The class names that the training set gave.
    classes: Sequence[str] = ()
    #: Likewise its `Samples.other_classes`.
    other_classes: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @property
    def inputs(self) -> Sequence[Port]:
        """The model's inputs."""
        return self.blueprint.inputs

    @property
    def outputs(self) -> Sequence[Port]:
        """The model's outputs, with a label or without."""
        return self.blueprint.outputs

    @property
    def labels(self) -> Sequence[Port]:
        """The outputs that need a label, each with its label's shape."""
        return self.blueprint.labels


class DataSet(Component):
    """A `[train_set]`, `[valid_set]` or `[test_set]` section."""

    kind = "data set"
    #: The files that `trainer predict` reads with it, for any model.
    suffixes: ClassVar[Sequence[str]] = ()
    #: Whether it gives `classes` or `fitted`, so that other files are read after the training set.
    learns: ClassVar[bool] = False
    #: Other kinds, by name, whose `fitted` it understands as its own.
    understands: ClassVar[Sequence[str]] = ()

    validation_split: float = Field(
        0, ge=0, lt=1, description="The share of the training set that is held back to validate."
    )
    scale: float = Field(1, gt=0, description="Multiplies the inputs, in `predict` too.")
    standardize: bool = Field(
        False,
        description="Gives each feature or channel, and a regression label, a mean of 0 and a "
        "deviation of 1 over the training rows.",
    )

    _held_fold: tuple[int, int] | None = None

    @abstractmethod
    def read(self, request: DataRequest[Any]) -> Samples | Stream:
        """Open the data. Raise `DataError` if it is wrong."""

    def read_frame(self, frame: Any, labels: Any, request: DataRequest[Any]) -> Samples | None:
        """A `DataFrame`, an Arrow table, records or strings, read as this kind's files are.

        `labels` are class names that came apart from it, or `None`. With `None` as the result, its
        values are taken as an array.
        """
        return None

    def table_columns(self, request: DataRequest[Any]) -> Sequence[TableColumn]:
        """If it is a table: where each column enters the model, going by `request.fitted`."""
        return ()

    def split(
        self, count: int, classes: NDArray[Any] | None = None
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        """The training and validation rows. Each class is in proportion, and never all held back.

        The split ignores the model's seed, so that runs with different seeds can be compared.
        The rows of a `held_fold` are in neither part.
        """
        return splitting.split_rows(count, classes, self.validation_split, self._held_fold)

    def held_fold(self) -> tuple[int, int] | None:
        """The fold, from 0, that `fit` leaves out, and the number of folds."""
        return self._held_fold

    def without_fold(self, fold: tuple[int, int] | None) -> Self:
        """A copy whose `held_fold` that is."""
        copy = self.model_copy()
        copy._held_fold = fold
        return copy

    @classmethod
    def of(cls, path: Path) -> Self:
        """The default settings, for a file that this kind `reads`."""
        return cls.parse({"path": path})

    @classmethod
    def of_object(cls, given: object) -> Samples | Stream | None:
        """The samples of what `fit`, `evaluate` or `predict` was given, if it is of this kind."""
        return None

    def at(self, path: Path) -> Self:
        """The same settings for another file."""
        if "path" not in self.declared_keys():
            raise ConfigError(f'a "{self.name}" data set cannot be pointed at another file.')
        return self.model_copy(update={"path": path})

    @classmethod
    def reads(cls, path: Path) -> bool:
        """Whether the file is of this kind. By default, its suffix tells."""
        return path.suffix.lower() in cls.suffixes
