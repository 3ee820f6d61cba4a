"""The format, and the layers that are written in it without tracing."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from trainer.api import Field, Node, lazy_module, require_extra
from trainer_export.common.translations import OwnTranslation
from trainer_export.common.whole_model import INT8_HELP, WholeModel

if TYPE_CHECKING:
    from trainer.api import Model
    from trainer_export.onnx import writer
    from trainer_export.onnx.target import Result, Target
    from trainer_export.onnx.translations import containers, recurrent, rounding
else:
    containers = lazy_module("trainer_export.onnx.translations.containers")
    recurrent = lazy_module("trainer_export.onnx.translations.recurrent")
    rounding = lazy_module("trainer_export.onnx.translations.rounding")
    writer = lazy_module("trainer_export.onnx.writer")


class Onnx(WholeModel):
    """One ONNX file for inference, with a free batch axis and the numeric preprocessing."""

    name = "onnx"

    int8: bool = Field(False, description=INT8_HELP)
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


class Rounding(OwnTranslation):
    """`QuantizeLinear` and `DequantizeLinear`."""

    name = "onnx.int8_rounding"

    def translate(self, node: Node, target: Target) -> Result:
        return rounding.add_rounding(target)


ALL = (Onnx, Distribute, Loop, Rnn, Gru, Lstm, Rounding)
