"""The keys that say what a table's columns and rows are for."""

from typing import Literal, Self

from pydantic import field_validator, model_validator

from trainer.api import Field
from trainer_data.network.series.keys import SeriesKeys
from trainer_data.sets.tables.file_options import FileOptions


class TableOptions(SeriesKeys, FileOptions):
    label: tuple[str, ...] = Field(
        (),
        description="The column to predict, one for each unit of the output, or one for each of "
        "several outputs.",
    )
    rename_classes: tuple[str, ...] = Field(
        (), description="Other spellings of the label's classes, such as `Yes -> yes, Y -> yes`."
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
    dates: tuple[str, ...] = Field((), description="Columns that are dates or times.")
    text: tuple[str, ...] = Field((), description="Columns that are free text.")
    date_order: Literal["day_first", "month_first"] | None = Field(
        None, description="What `03/04/2024` means. By default, what the other dates show."
    )
    id: str | None = Field(
        None,
        description="The column that names each row. It is no feature, and `predict` copies it.",
    )
    group: str | None = Field(
        None,
        description="`validation_split` keeps rows with one value of this column together. It is "
        "no feature, unless `features` names it.",
    )
    missing: Literal["error", "mean", "drop"] = Field(
        "error",
        description="What an empty cell does: it stops the run, stands for the column's mean "
        "over the training rows, or leaves its sample out. If it is not set, a layer of "
        "`type = columns` learns what an empty feature means, and rows without a label are "
        "left out.",
    )

    @field_validator("rename_classes")
    @classmethod
    def _are_pairs(cls, items: tuple[str, ...]) -> tuple[str, ...]:
        pairs = set(map(_old_and_new, items))
        if len(dict(pairs)) < len(pairs):
            raise ValueError("a class has two new names")
        return items

    @property
    def renamed_classes(self) -> dict[str, str]:
        return dict(map(_old_and_new, self.rename_classes))

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        if self.features and self.ignore:
            raise ValueError("use features or ignore, not both")
        if self.group and self.time:
            raise ValueError("validation follows group or time, not both")
        if self.window and (self.id or self.group):
            raise ValueError("id and group are for single rows. Windows have time and series")
        for key in {"weight", "missing", "standardize"} & self.model_fields_set:
            if self.forecast and getattr(self, key):
                raise ValueError(f"a forecast takes no {key}")
        return self

    @property
    def other_columns(self) -> list[str]:
        """Those that are named, and not as features."""
        return [
            *self.label,
            *self.ignore,
            *self.time,
            *self.series,
            *filter(None, [self.weight, self.id, self.group]),
        ]


def _old_and_new(item: str) -> tuple[str, str]:
    names = [" ".join(name.split()) for name in item.split(" -> " if " -> " in item else "->")]
    if len(names) != 2 or not all(names):
        raise ValueError(f'expected OLD -> NEW, not "{item}"')
    return names[0], names[1]
