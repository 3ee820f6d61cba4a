"""The keys of a folder of samples, and those that it shares with a table that names files."""

import io
from pathlib import Path
from typing import Self

from pydantic import field_validator

from trainer.api import Blueprint, DataRequest, DataSet, Field


def is_overridden(blueprint: Blueprint, key: str, section: str = "train_set") -> bool:
    """Whether it was set for this command, and not in the config."""
    return blueprint.config.section(section).origin.locate(key).file.startswith("--set")


class ReadingKeys(DataSet):
    encoding: str = Field("utf-8", description="The text encoding, such as `cp1252` or `utf-16`.")
    skip_broken: bool = Field(
        False, description="Leave out a sample whose file is missing or damaged, with a warning."
    )

    def with_training_keys(self, request: DataRequest) -> Self:
        """Where it leaves them open."""
        training = request.blueprint.settings.data_sets.get("train_set")
        if not isinstance(training, ReadingKeys):
            return self
        # How a table is encoded says nothing of a folder's files.
        applies = type(training) is type(self) or is_overridden(request.blueprint, "encoding")
        keys = {"skip_broken", "encoding"} if applies else {"skip_broken"}
        keys &= training.model_fields_set - self.model_fields_set
        return self.model_copy(update={key: getattr(training, key) for key in keys})

    @field_validator("encoding")
    @classmethod
    def _is_text_encoding(cls, encoding: str) -> str:
        try:
            io.TextIOWrapper(io.BytesIO(), encoding)
        except LookupError:
            raise ValueError("not a known text encoding") from None
        return encoding


class FolderOptions(ReadingKeys):
    path: Path = Field(description="The folder.")
    masks: Path | None = Field(
        None, description="For segmentation: a folder with a mask for each image, of the same name."
    )

    def at(self, path: Path) -> Self:
        """Masks are found only where the folders have the same names, so none is mistaken."""
        if self.masks is None or path.resolve() == self.path.resolve():
            return super().at(path)
        own = self.path, self.masks
        if self.path.name == self.masks.name:  # As in `images/train` and `masks/train`.
            own = self.path.parent, self.masks.parent
        for folder in (path, *([path.parent] if path.name == own[0].name else [])):
            images, masks = (folder / each.name for each in own)
            if images.is_dir() and masks.is_dir():
                return self.model_copy(update={"path": images, "masks": masks})
        return self.model_copy(update={"path": path, "masks": None})
