"""What a run remembers of each typed column. The field names are part of the run format."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from trainer.api import CellForm

COLUMNS = "columns"


@dataclass(frozen=True)
class TypedColumn:
    name: str
    #: The name of its `ColumnType`, and what that reads and has learnt.
    type: str
    form: CellForm
    learnt: Any
    #: What a cell is encoded as: that many values of that type.
    width: int = 1
    dtype: str = "float32"
    date_order: Literal["day_first", "month_first"] | None = None
    #: What stands in for a missing number, with `missing = mean`.
    mean: float | None = None
    #: The share of the training rows that a vocabulary leaves out.
    rare: float = 0


def stored_columns(fitted: Mapping[str, Any] | None) -> list[TypedColumn]:
    return [TypedColumn(**stored) for stored in (fitted or {}).get(COLUMNS, ())]
