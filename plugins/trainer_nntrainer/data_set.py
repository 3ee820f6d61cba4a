"""NNTrainer's one kind of data file."""

from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING

from trainer.api import (
    Count,
    DataError,
    DataRequest,
    DataSet,
    Field,
    Loss,
    Samples,
    lazy_module,
    listing,
    warn,
)
from trainer_nntrainer.extension import NNTrainer
from trainer_nntrainer.order import input_order, label_order

if TYPE_CHECKING:
    import numpy
else:
    numpy = lazy_module("numpy")

_FLOAT_BYTES = 4


class RawFile(DataSet):
    """NNTrainer's raw float32 samples: every input, then every label, with classes one-hot."""

    name = "file"
    suffixes = (".dat",)

    path: Path = Field(description="The file. It is memory-mapped.")
    buffer_size: Count = Field(1, description="No effect.")

    def read(self, request: DataRequest) -> Samples:
        settings = request.blueprint.settings.extension(NNTrainer)
        inputs = input_order(request.blueprint, settings.input_layers)
        labels, graph = {port.name: port for port in request.labels}, request.blueprint.graph
        ports = inputs + [
            labels.get(end.name, end)
            for end in label_order(request.blueprint, settings.label_layers)
            # NNTrainer's files have a label for an end without a loss too.
            if end.task or not isinstance(graph[end.ref.node].layer, Loss)
        ]
        sizes = [port.spec.size for port in ports]
        with self.path.open("rb") as file:
            size = self.path.stat().st_size
            count, leftover = divmod(size, _FLOAT_BYTES * sum(sizes))
            parts = listing(f"{port.spec.size} for {port.name}" for port in ports)
            sample = f"A sample has {_FLOAT_BYTES * sum(sizes)} bytes, as floats: {parts}."
            if not count:
                raise DataError(f"{self.path} has {size} bytes, and so no whole sample. {sample}")
            if leftover:
                warn(
                    f"{self.path}: {leftover} bytes are left over after {count} samples, so the "
                    f"file may be for another model. {sample}"
                )
            rows = numpy.memmap(file, "<f4", "r", shape=(count, sum(sizes)))
        columns = [
            (port, rows[:, end - port.spec.size : end].reshape(count, *port.shape))
            for port, end in zip(ports, accumulate(sizes), strict=True)
        ]
        return Samples(
            {port.name: column for port, column in columns[: len(inputs)]},
            {port.name: column for port, column in columns[len(inputs) :] if port.task},
            images=all(len(port.shape) >= 3 and port.shape[-2] > 1 for port in inputs),
        )
