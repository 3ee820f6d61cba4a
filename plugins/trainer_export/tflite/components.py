"""The two formats."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from trainer.api import ConfigError, Field, lazy_module
from trainer_export.common.whole_model import INT8_HELP, WholeModel
from trainer_export.tflite.dialects import CIRCLE, TFLITE, Dialect

if TYPE_CHECKING:
    from trainer.api import Model
    from trainer_export.tflite import writer
else:
    writer = lazy_module("trainer_export.tflite.writer")


class Tflite(WholeModel):
    """A file for LiteRT, of built-in operators, with the numeric preprocessing."""

    name = "tflite"
    gives_way = True
    dialect: ClassVar[Dialect] = TFLITE

    int8: bool = Field(False, description=INT8_HELP)
    integer_io: bool = Field(False, description="With `int8`, take and give int8 as well.")

    def write(self, model: Model, path: Path) -> None:
        if self.integer_io and not self.int8:
            raise ConfigError("--integer-io needs --int8.")
        self.dialect.require()
        layout = self.layout_for(model)
        writer.write(model, path, self.dialect, layout, int8=self.int8, integer_io=self.integer_io)


class Circle(Tflite):
    """The same for Samsung's ONE, for one sample at a time."""

    name = "circle"
    gives_way = True
    dialect = CIRCLE


ALL = (Tflite, Circle)
