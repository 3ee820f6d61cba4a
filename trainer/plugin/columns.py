"""The component that says what a table's column means, and how a column enters a model."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from pydantic import Field

from trainer.config.component import Component
from trainer.graph.graph import Node

if TYPE_CHECKING:
    from numpy.typing import NDArray

#: Floats with NaN for a missing cell, strings with "", or int64 seconds since 1970 with NaT's.
CellForm = Literal["numbers", "text", "dates"]


class ColumnType(Component):
    """A `[columns.NAME]` section: how a section of `type = columns` reads columns of one kind."""

    kind = "column type"
    #: What `fit` and `encode` are given.
    reads: ClassVar[CellForm] = "numbers"

    of: tuple[str, ...] = Field((), description="Columns that have this type, whatever they hold.")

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
