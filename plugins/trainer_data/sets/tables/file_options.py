"""The keys that say where a table is, and how it is written."""

import io
from pathlib import Path
from typing import Literal

from pydantic import field_validator

from trainer.api import DataSet, Field
from trainer_data.readers.table_file import TableFile


class FileOptions(DataSet):
    path: Path = Field(description="The table.")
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

    @property
    def file(self) -> TableFile:
        return TableFile(self.path, self.header, self.separator, self.encoding)
