"""The keys of a table."""

import io
from pathlib import Path
from typing import Literal, Self

from pydantic import field_validator, model_validator

from trainer.api import Count, DataSet, Field
from trainer_data.readers.table_file import TableFile


class TableOptions(DataSet):
    path: Path = Field(description="The table.")
    label: tuple[str, ...] = Field(
        (),
        description="The column to predict, one for each unit of the output, or one for each of "
        "several outputs.",
    )
    weight: str | None = Field(
        None, description="The column that says how much each sample counts in the loss."
    )
    features: tuple[str, ...] = Field(
        (), description="The input columns, in order. By default all but label and weight."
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

    @property
    def file(self) -> TableFile:
        return TableFile(self.path, self.header, self.separator, self.encoding)

    @property
    def other_columns(self) -> list[str]:
        """Those that are named, and not as features."""
        return [*self.label, *self.ignore, *filter(None, [self.weight])]
