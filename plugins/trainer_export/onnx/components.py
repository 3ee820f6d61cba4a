"""The format, and the layers that are written in it without tracing."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from trainer.api import Field, Node, lazy_module, require_extra
from trainer_export.common.translations import OwnTranslation
from trainer_export.common.whole_model import WholeModel

if TYPE_CHECKING:
    from trainer.api import Model
    from trainer_export.onnx import writer
    from trainer_export.onnx.target import Result, Target
    from trainer_export.onnx.translations import containers, recurrent
else:
    containers = lazy_module("trainer_export.onnx.translations.containers")
    recurrent = lazy_module("trainer_export.onnx.translations.recurrent")
    writer = lazy_module("trainer_export.onnx.writer")


class Onnx(WholeModel):
    """One ONNX file for inference, with a free batch axis and the numeric preprocessing."""

    name = "onnx"

    int8: bool = Field(False, description="Quantize to 8 bits, calibrated on the model's data.")
    raw: bool = Field(False, description="Take a table's columns as they are, each by its name.")

    def write(self, model: Model, path: Path) -> None:
        require_extra("onnx", "onnx", "onnx_ir", "onnxruntime", "onnxscript")
        writer.write(model, path, self.layout_for(model), int8=self.int8, raw=self.raw)


class Distribute(OwnTranslation):
    """Its body, between two reshapes."""

    name = "onnx.distribute"

    def translate(self, node: Node, target: Target) -> Result:
        return containers.add_distributed(node, target)


class Loop(OwnTranslation):
    """ONNX's `Loop`."""

    name = "onnx.loop"

    def translate(self, node: Node, target: Target) -> Result:
        return containers.add_loop(node, target)


class Rnn(OwnTranslation):
    """ONNX's own operator, or else one cell for each step."""

    name = "onnx.rnn"

    def translate(self, node: Node, target: Target) -> Result:
        return recurrent.add_recurrent(node, target)


class Gru(Rnn):
    """The same for a GRU."""

    name = "onnx.gru"


class Lstm(Rnn):
    """The same for an LSTM."""

    name = "onnx.lstm"


ALL = (Onnx, Distribute, Loop, Rnn, Gru, Lstm)
