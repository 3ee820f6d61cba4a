"""What a layer may say of itself in `declared_traits`, so that others need not know its type.

Axes count as in torch: 0 is the batch, and 1, 2 and 3 are `C:H:W`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    from torch import Tensor

#: A layer's weights, under the names that its module uses.
Tensors = Mapping[str, "Tensor"]


@dataclass(frozen=True)
class TrainingOnly:
    """In inference it passes its input on."""


class Affine(NamedTuple):
    """Each feature of its output is linear in one slice of `weight`, plus one value of `bias`."""

    #: The axis of the features in the output.
    axis: int
    #: The axis of the features in `weight`.
    weight_axis: int
    #: The key that leaves the bias out.
    no_bias_key: str
    #: For a convolution, the cells that it adds first: left, right, top, bottom.
    padding: tuple[int, ...] = ()


class BatchNorm(NamedTuple):
    """In inference it is torch's batch norm, with the same names for its weights."""

    #: The axis of the features.
    axis: int
    #: Added to the variance.
    epsilon: float
    #: As torch counts it: the share of a new statistic in the moving one.
    momentum: float


class Mergeable(NamedTuple):
    """Without `keys`, and with the weights that `merge` gives, it computes the same."""

    #: The layer's keys that an export may drop.
    keys: tuple[str, ...]
    #: From the layer's weights to those of the layer without `keys`.
    merge: Callable[[Tensors], Tensors]


class Recurrent(NamedTuple):
    """It runs over `1:T:F` from a zero state, with torch's gate order and weights but no `_l0`."""

    #: The kind of step.
    cell: Literal["rnn", "gru", "lstm"]
    #: The width of the state.
    unit: int
    #: As the `activation` key spells them. An `rnn` has no gates.
    activation: str
    #: The function of the gates, spelt likewise.
    gate_activation: str | None
    #: Whether a second cell runs backwards.
    bidirectional: bool
    #: For a `gru`, whether the reset gate comes after the product, as in torch.
    reset_after: bool
    #: Whether it gives every step, or only the last.
    return_sequences: bool


class AlongAxes(NamedTuple):
    """It keeps each axis in its place, and mixes values along these only. So it suits padding."""

    #: With none, it works on each value alone.
    axes: tuple[int, ...] = ()


class TakesMask(NamedTuple):
    """With `key` set, it reads one more input: `1:T:1`, 1 at each real step and 0 at padding."""

    #: The layer's key that switches the mask on.
    key: str
    #: The input whose steps the mask is of.
    input: int = 0
    #: The input whose steps the output has, if it has steps.
    steps_of: int | None = 0


class AddsLoss(NamedTuple):
    """The mean of one of its outputs is added to the loss, as the term `SECTION/name`."""

    #: The end of the term's name.
    name: str
    #: The index of that output.
    output: int
