"""A batch of samples, and the component that changes it before an update."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar

from trainer.config.component import Component
from trainer.plugin.columns import Exhibit
from trainer.plugin.data import Port

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class Batch:
    """Tensors by the names of the model's ports. `dataclasses.replace` makes a changed copy."""

    #: In the user's shape and units: scaling comes later.
    inputs: Mapping[str, Tensor]
    #: In the layers' shape or, as int64 class numbers, without its last axis.
    labels: Mapping[str, Tensor] = field(default_factory=dict)
    #: For an output, how much each of its values counts. It broadcasts to the layers' shape.
    weights: Mapping[str, Tensor] = field(default_factory=dict)
    #: From `Run.trying_result`: `Samples.exhibits`, for a place in this batch.
    exhibits: Callable[[int], Sequence[Exhibit]] | None = field(default=None, kw_only=True)

    def __len__(self) -> int:
        return next(iter(self.inputs.values())).shape[0]

    def __getitem__(self, samples: slice | Tensor) -> Batch:
        sides = self.inputs, self.labels, self.weights
        return Batch(*({name: x[samples] for name, x in side.items()} for side in sides))


class Transform(Component):
    """An `[augment.NAME]` section. It changes each training batch, in the order of the file.

    Draw random numbers from torch's default generator, which is seeded by the update.
    """

    kind = "transform"
    #: False if it neither reads nor changes them: a frozen first part can then still be cached.
    changes_inputs: ClassVar[bool] = True

    def transform(self, batch: Batch) -> Batch:
        """The batch to train on. Leave the given tensors as they are."""
        raise NotImplementedError(f"{type(self).__name__} needs a transform or a prepare method")

    def prepare(
        self, inputs: Sequence[Port], labels: Sequence[Port], batches: Iterable[Batch]
    ) -> Callable[[Batch], Batch]:
        """The function to use, for a transform that needs the ports or the training data."""
        return self.transform
