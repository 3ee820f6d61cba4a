"""What `init` has found in the data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from trainer.api import ColumnType
from trainer_data.encoders.cells import Array

#: The keys of `[train_set]` for a model with an `input_shape`.
COMMON_KEYS = {"validation_split": 0.2, "standardize": True}


class Values(NamedTuple):
    """A column, in the rows that make samples."""

    #: NaN for a missing cell.
    numbers: Array
    #: Whether they number classes or categories, and are no amounts.
    are_codes: bool


@dataclass(frozen=True)
class Column:
    """A feature of a table."""

    name: str
    #: The name of its column type, such as `number`, `category` or `date`.
    type: str
    #: The number of different values in it.
    distinct: int


class Medium(NamedTuple):
    """Documents or files, whose type writes the layers for them."""

    type: ColumnType
    #: `None` in a folder.
    column: str | None
    #: Some of the documents, or of the files' paths.
    cells: Sequence[str]


@dataclass(frozen=True)
class Target:
    """What one output predicts."""

    #: Several only for regression.
    columns: Sequence[str]
    #: The samples of each class. Empty for regression.
    class_counts: Sequence[int] = ()

    @property
    def units(self) -> int:
        return len(self.class_counts or self.columns)


@dataclass(frozen=True)
class Survey:
    #: The keys of `[train_set]` and of any other data section.
    sections: Mapping[str, Mapping[str, Any]]
    samples: int
    targets: Sequence[Target]
    #: For windows of a table's rows.
    input_shape: tuple[int, int, int] | None = None
    columns: Sequence[Column] = ()
    #: Why the keys are as they are. The config has these as comments.
    reasons: Sequence[str] = ()
    #: Keys that the user may want to add.
    hints: Sequence[str] = ()
    #: These are not among `columns`.
    media: Sequence[Medium] = ()
