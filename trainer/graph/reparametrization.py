"""The component that computes a layer's weights from what is stored."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, ClassVar

from trainer.config.component import Component

if TYPE_CHECKING:
    from torch import Tensor


class Reparametrization(Component):
    """A realizer adds one to `node.reparametrizations`. It needs no registering.

    Weights keep their names. What is added to `NAME` is stored as `NAME_SUFFIX`. An export has the
    weights that `apply` gives in inference, and no additions.
    """

    kind = name = "reparametrization"
    #: Whether the layer's own weights stay fixed, so that only the additions train.
    fixes_weights: ClassVar[bool] = False
    #: False if `apply` draws random numbers or changes a buffer.
    deterministic: ClassVar[bool] = True

    @abstractmethod
    def additions(
        self, weight: str, shape: tuple[int, ...]
    ) -> Mapping[str, tuple[int, ...]] | None:
        """The shapes to add to a weight, by suffix. `None` leaves that weight as it is."""

    def start(self, weight: Tensor) -> Mapping[str, Tensor]:
        """The additions' first values: an `nn.Parameter` trains, and a plain tensor is a buffer."""
        return {}

    @abstractmethod
    def apply(self, weight: Tensor, additions: Mapping[str, Tensor], training: bool) -> Tensor:
        """What the layer uses in place of the stored weight. Change a buffer only in place."""
