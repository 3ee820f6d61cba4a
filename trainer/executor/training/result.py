"""Which weights a run ends with: the last, an average, a callback's choice, or earlier ones."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

import torch
from torch import Tensor

from trainer.executor.network.modules import Layers
from trainer.executor.runtime.tensor_files import tied_names

#: Far enough below float32's limit that other samples, and sums over them, stay finite too.
_SANE_LOSS = 1e24


class Result:
    def __init__(self, layers: Layers) -> None:
        self._layers = layers
        #: What callbacks have chosen: for good, and in place of the weights that train.
        self.kept: Mapping[str, Tensor] = {}
        self.stand_ins: Mapping[str, Tensor] = {}
        #: Those of the last save, and the last ones that are known to give a sane loss.
        self.saved = self.sane = self.copy()
        # A layer may well hold an infinity from the start, as in a mask.
        self._finite = [name for name, weight in self.saved.items() if _sum(weight).isfinite()]

    @property
    def weights(self) -> Mapping[str, Tensor]:
        return self.kept or self.saved

    def live(self) -> dict[str, Tensor]:
        """Fetched each time, since a layer or an optimizer may assign a new tensor."""
        return {name: weight.detach() for name, weight in self._layers.weights().items()}

    def copy(self) -> dict[str, Tensor]:
        """Of what validation sees."""
        return self._copies(lambda name, weight: weight.clone())

    def remember(self) -> None:
        self.saved = self._copies(lambda name, weight: _copy_unless_same(weight, self.saved[name]))

    def note_loss(self, loss: float) -> None:
        """Of the first batch, or of the validation rows, that the saved weights have seen."""
        if abs(loss) < _SANE_LOSS:
            self.sane = self.saved

    def is_finite(self) -> bool:
        weights = self.live()
        sums = [_sum(weights[name]) for name in self._finite]
        return not sums or bool(torch.stack(sums).isfinite().all())

    @contextmanager
    def using(self, weights: Mapping[str, Tensor]) -> Iterator[None]:
        """The model has these for a while."""
        own = {name: weight.clone() for name, weight in self.live().items() if name in weights}
        self._layers.assign(weights)
        try:
            yield
        finally:
            self._layers.assign(own)

    def _copies(self, copy: Callable[[str, Tensor], Tensor]) -> dict[str, Tensor]:
        weights = self.live()
        tied, weights = tied_names(weights), {**weights, **self.stand_ins}
        copies = {name: copy(name, weight) for name, weight in weights.items() if name not in tied}
        return copies | {name: copies[first] for name, first in tied.items()}


def _sum(weight: Tensor) -> Tensor:
    """It is NaN or infinite if any term is, and needs no mask the size of the weights."""
    values = weight.to_dense()
    return (values.abs() if values.is_complex() else values).sum(dtype=torch.float32)


def _copy_unless_same(weight: Tensor, earlier: Tensor) -> Tensor:
    """So frozen weights are held once, however many states are remembered."""
    comparable = weight.layout == torch.strided and weight.device == earlier.device
    return earlier if comparable and torch.equal(weight, earlier) else weight.clone()
