"""The component that says what a table's column means, and how a column enters a model."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

from pydantic import Field

from trainer.config.component import Component
from trainer.graph.graph import Node
from trainer.plugin.starters import Starter, StarterJob

if TYPE_CHECKING:
    from numpy.typing import NDArray

#: Floats with NaN for a missing cell; tidied strings with ""; int64 seconds since 1970 with NaT's;
#: strings as they were written; or paths, whose files go to `decode` and to no other method.
CellForm = Literal["numbers", "text", "dates", "documents", "files"]


class Exhibit(NamedTuple):
    """One input of one sample, as a report shows it."""

    #: The text, or the name of the file.
    caption: str
    #: `image/png` or `audio/wav`, if there is content.
    media_type: str = ""
    #: The bytes of a file of that type.
    content: bytes = b""


class ColumnType(Component):
    """A `[columns.NAME]` section: how a section of `type = columns` reads columns of one kind."""

    kind = "column type"
    #: What `fit` and `encode` are given.
    reads: ClassVar[CellForm] = "numbers"
    #: For documents and files: those that it reads from a folder.
    suffixes: ClassVar[Sequence[str]] = ()

    of: tuple[str, ...] = Field(default=(), description="Columns of this type, whatever they hold.")

    def recognizes(self, name: str, cells: Sequence[str]) -> bool:
        """Whether a column that the config gives no type has this one. `cells` are a sample."""
        return False

    def fit(self, values: NDArray[Any]) -> Any:
        """What to remember of a column's training rows, as JSON values."""
        return None

    def vocabulary(self, learnt: Any) -> Sequence[str] | None:
        """With one, text enters as ids: 0 if missing, 1 if unknown, and these from 2."""
        return None

    def encode(self, values: NDArray[Any], learnt: Any) -> NDArray[Any]:
        """A number, or a row of them, for each cell. No exported file can hold what this does."""
        return values

    def embed(self, node: Node, learnt: Sequence[Any]) -> Sequence[Node]:
        """Layers from the input `node`, with these columns side by side, to a row of floats."""
        return []

    def decode(self, file: Path) -> tuple[NDArray[Any], str]:
        """A file as a sample, and any remark such as "was cut". Runs in threads."""
        raise NotImplementedError(f"{type(self).__name__} needs a decode method")

    def exhibit(self, name: str, sample: NDArray[Any]) -> Exhibit:
        """What `decode` has made of the file of that name, for a report."""
        return Exhibit(name)

    def companions(self, learnt: Any) -> Mapping[str, str]:
        """By name, text files that do what `encode` does. An export writes them beside itself."""
        return {}

    def starter(self, job: StarterJob) -> Starter:
        """What `trainer init` writes for documents or files."""
        return Starter()


class ReadsColumn(NamedTuple):
    """A trait of an input layer: it takes one column of documents or files, or a folder of them."""

    #: What encodes or decodes them.
    type: ColumnType
    #: By default, the one that the type recognizes.
    column: str | None = None


@dataclass(frozen=True)
class TableColumn:
    """Where a table's column enters a model, and what is done to its cells on the way."""

    #: As the training table spells it.
    name: str
    #: The name of the model's input.
    input: str
    #: The values that it fills in a sample or, with windows, in each step.
    places: range
    #: `None` if a column type's own code encodes it.
    form: CellForm | None
    #: For text, the id of each known spelling.
    ids: Mapping[str, int] = field(default_factory=dict)
    #: The id of any other text.
    unknown: int = -1
    #: Whether an id sets that one of `places` to 1. A negative id sets none.
    one_hot: bool = False
    #: Numbers that mean a missing cell, as NaN and infinities do.
    markers: Sequence[float] = ()
    #: What stands in for a missing number, unless it enters as NaN.
    fill: float | None = None
    #: The `companions` of its type.
    companions: Mapping[str, str] = field(default_factory=dict)
