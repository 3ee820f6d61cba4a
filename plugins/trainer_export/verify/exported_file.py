"""What `verify` asks of a file, in any format."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from statistics import median

from trainer.api import DataError, Node, Ref, listing
from trainer_export.checks.samples import Array, Batch
from trainer_export.checks.session import Session
from trainer_export.verify.findings import Cost, Quantization
from trainer_export.verify.trials import Trials

#: Of one sample, by name.
Shapes = Mapping[str, Sequence[int]]

_FEWEST_RUNS, _MOST_RUNS, _ENOUGH_SECONDS = 3, 100, 1


class ExportedFile(ABC):
    path: Path
    runtime: str
    layout: str | None
    inputs: Shapes
    outputs: Shapes
    quantized: bool
    #: Whether it takes a table's columns.
    raw = False

    @abstractmethod
    def hides_body(self, node: Node) -> bool:
        """Whether the layers inside that one have no tensors to compare."""

    @abstractmethod
    def tensor_of(self, ref: Ref) -> str | None:
        """The tensor with a layer's values."""

    @abstractmethod
    def as_read(self, tensor: str) -> tuple[str, Quantization | None]:
        """The tensor that later layers read in its place, and how that was rounded."""

    @abstractmethod
    def weight(self, name: str) -> tuple[Array, float] | None:
        """Its values in floats, and how far rounding to integers may have moved them."""

    @abstractmethod
    def session(self, trials: Trials, tensors: Sequence[str]) -> Session:
        """One that hands out these tensors."""

    @abstractmethod
    def timer(self, trials: Trials, sample: Batch) -> Callable[[], float]:
        """A function that runs the file as it is, and gives the seconds."""

    def in_batches(self, batches: Sequence[Batch]) -> Sequence[Batch]:
        """As the file takes them, since an input's `normalization` depends on its batch."""
        return batches

    def check_edges(self, inputs: Shapes, outputs: Shapes) -> None:
        for what, *sides in (("inputs", self.inputs, inputs), ("outputs", self.outputs, outputs)):
            found, wanted = ({name: list(s) for name, s in side.items()} for side in sides)
            if found != wanted:
                theirs, ours = (
                    listing(f"{n} {s}" for n, s in side.items()) for side in (found, wanted)
                )
                raise DataError(
                    f"{self.path} is not of this model: its {what} are {theirs}, and not {ours}."
                )

    def cost(self, trials: Trials, sample: Batch) -> Cost:
        run = self.timer(trials, sample)
        seconds = [run() for _ in range(_FEWEST_RUNS)]
        while len(seconds) < _MOST_RUNS and sum(seconds) < _ENOUGH_SECONDS:
            seconds.append(run())
        return Cost(self.path.stat().st_size, 1000 * median(seconds), self.runtime)
