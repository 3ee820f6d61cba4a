"""The format, and the layers that are written in it without tracing."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from trainer.api import Node, lazy_module
from trainer_export.common.translations import OwnTranslation
from trainer_export.common.whole_model import WholeModel

if TYPE_CHECKING:
    from trainer.api import Model
    from trainer_export.python import containers, stock, writer
    from trainer_export.python.target import Result, Target
else:
    containers = lazy_module("trainer_export.python.containers")
    stock = lazy_module("trainer_export.python.stock")
    writer = lazy_module("trainer_export.python.writer")


class Python(WholeModel):
    """A plain PyTorch module, with its weights in a `.safetensors` file beside it."""

    name = "py"

    def write(self, model: Model, path: Path) -> None:
        writer.write(model, path, self.layout_for(model))


class Distribute(OwnTranslation):
    """Its body, between two reshapes."""

    name = "py.distribute"

    def translate(self, node: Node, target: Target) -> Result:
        return containers.write_distributed(node, target)


class Loop(OwnTranslation):
    """Its body as a method, which a function calls step by step."""

    name = "py.loop"

    def translate(self, node: Node, target: Target) -> Result:
        return containers.write_loop(node, target)


class BatchNormalization(OwnTranslation):
    """Torch's `BatchNorm2d`."""

    name = "py.batch_normalization"

    def translate(self, node: Node, target: Target) -> Result:
        return stock.write_batch_norm(node, target)


class Conv2d(OwnTranslation):
    """Torch's `Conv2d`, after a padding that differs on opposite sides."""

    name = "py.conv2d"

    def translate(self, node: Node, target: Target) -> Result:
        return stock.write_padded_convolution(node, target)


class Rnn(OwnTranslation):
    """Torch's own module, if it has one with these activations."""

    name = "py.rnn"

    def translate(self, node: Node, target: Target) -> Result:
        return stock.write_recurrent(node, target)


class Gru(Rnn):
    """The same for a GRU."""

    name = "py.gru"


class Lstm(Rnn):
    """The same for an LSTM."""

    name = "py.lstm"


ALL = (Python, Distribute, Loop, BatchNormalization, Conv2d, Rnn, Gru, Lstm)
