"""Recurrent layers and their cells. A layer and its cell have the same weights."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, ClassVar, Literal

from trainer import api
from trainer.api import (
    Count,
    Field,
    Footprint,
    Fraction,
    Specs,
    TakesMask,
    TensorSpec,
    WeightShapes,
    lazy_module,
)
from trainer_layers.activation import Function
from trainer_layers.bases import (
    MASK_KEY,
    AnyStrides,
    Causal,
    Maskable,
    Weighted,
    expect_shape,
    sequence_shape,
)

if TYPE_CHECKING:
    from torch import nn

    from trainer_layers import initializers_torch, recurrent_torch
else:
    initializers_torch = lazy_module("trainer_layers.initializers_torch")
    recurrent_torch = lazy_module("trainer_layers.recurrent_torch")

_NEGLIGIBLE_RATE = 0.001
_CELLS: dict[int, Literal["rnn", "gru", "lstm"]] = {1: "rnn", 3: "gru", 4: "lstm"}


class Recurrent(AnyStrides, Weighted):
    pure_in_inference = True
    #: Blocks of `unit` rows in each matrix, in PyTorch's order.
    gates: ClassVar[int] = 1
    states: ClassVar[int] = 1

    unit: Count = Field(description="The width of the state.")
    hidden_state_activation: Function = Field("tanh", description="For the state.")
    integrate_bias: bool = Field(False, description="One bias in place of two.")
    dropout_rate: float = Field(
        0, ge=0, lt=1, description="Drops out each step's state, in training. Up to 0.001 is none."
    )

    @property
    def activations(self) -> tuple[str, str | None]:
        """For the state, and for the gates if there are any."""
        return self.hidden_state_activation, None

    @property
    def resets_after(self) -> bool:
        return False

    @property
    def dropout(self) -> float:
        return self.dropout_rate if self.dropout_rate > _NEGLIGIBLE_RATE else 0

    @property
    def directions(self) -> Sequence[str]:
        """The endings of the weights' names."""
        return [""]

    @property
    def deterministic(self) -> bool:
        return not self.dropout

    @property
    def per_sample(self) -> bool:
        return True

    def weight_shapes(self, inputs: Specs) -> WeightShapes:
        rows = self.gates * self.unit
        shapes = {"weight_ih": (rows, inputs[0].shape[-1]), "weight_hh": (rows, self.unit)}
        biases = [] if self.disable_bias else ["bias_ih", "bias_hh"][: 2 - self.integrate_bias]
        one_way: WeightShapes = {**shapes, **dict.fromkeys(biases, (rows,))}
        return {name + ending: one_way[name] for ending in self.directions for name in one_way}

    def flops(self, inputs: Specs, outputs: Specs) -> int:
        return 2 * self._gate_values(inputs) * (inputs[0].shape[-1] + self.unit)

    def footprint(self, inputs: Specs, outputs: Specs) -> Footprint:
        return Footprint(keeps=3 * self._gate_values(inputs), scratch=self._gate_values(inputs))

    def _gate_values(self, inputs: Specs) -> int:
        return inputs[0].shape[-2] * len(self.directions) * self.gates * self.unit


class Gated(Recurrent):
    recurrent_activation: Function = Field("sigmoid", description="For the gates.")

    @property
    def activations(self) -> tuple[str, str | None]:
        return self.hidden_state_activation, self.recurrent_activation


class LstmFamily(Gated):
    gates, states = 4, 2


class GruFamily(Gated):
    gates = 3

    reset_after: bool = Field(True, description="Apply the reset gate after the state's matrix.")

    @property
    def resets_after(self) -> bool:
        return self.reset_after


class OverSequence(Maskable, Recurrent):
    input_count = (1, 2)

    return_sequences: bool = Field(False, description="Give every step's state, not the last.")

    def output_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        steps, _ = sequence_shape(inputs[0])
        self.check_mask(inputs)
        width = self.unit * len(self.directions)
        return [TensorSpec([1, steps if self.return_sequences else 1, width])]

    def declared_traits(self, inputs: Specs) -> Iterable[object]:
        masks = TakesMask(MASK_KEY, steps_of=0 if self.return_sequences else None)
        if self.reads_mask:
            return [masks]  # It is no longer the recurrence that others know.
        trait = api.Recurrent(
            cell=_CELLS[self.gates],
            unit=self.unit,
            activation=self.hidden_state_activation,
            gate_activation=self.activations[1],
            bidirectional=len(self.directions) == 2,
            reset_after=self.resets_after,
            return_sequences=self.return_sequences,
        )
        if self.return_sequences and not trait.bidirectional:
            return [trait, masks, Causal()]
        return [trait, masks]

    def build(self, inputs: Specs) -> nn.Module:
        return initializers_torch.initialize_matrices(
            recurrent_torch.OverSequence(self, inputs), self
        )


class Cell(Recurrent):
    input_count = (2, 2)

    def output_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        expect_shape(inputs[0], (1, 1, inputs[0].shape[-1]), "a first input")
        for state in inputs[1:]:
            expect_shape(state, (1, 1, self.unit), "a state")
        return [state.with_order() for state in inputs[1:]]

    def build(self, inputs: Specs) -> nn.Module:
        return initializers_torch.initialize_matrices(recurrent_torch.Cell(self, inputs), self)


class Rnn(OverSequence):
    """A plain recurrent layer over `1:T:F`, from a zero state."""

    name = "rnn"


class Gru(OverSequence, GruFamily):
    """A GRU over `1:T:F`, from a zero state."""

    name = "gru"


class Lstm(OverSequence, LstmFamily):
    """An LSTM over `1:T:F`, from a zero state."""

    name = "lstm"

    bidirectional: bool = Field(
        False,
        description="Also run backwards, and join both states at each step. At the last step, "
        "the backward half has seen that step alone.",
    )

    @property
    def directions(self) -> Sequence[str]:
        return ["", "_reverse"] if self.bidirectional else [""]


class RnnCell(Cell):
    """One step of `rnn`. It reads `x, h` and gives `h`."""

    name = "rnncell"


class GruCell(Cell, GruFamily):
    """One step of `gru`. It reads `x, h` and gives `h`."""

    name = "grucell"


class LstmCell(Cell, LstmFamily):
    """One step of `lstm`. It reads `x, h, c` and gives `h, c`."""

    name = "lstmcell"
    input_count = (3, 3)


class ZoneoutLstmCell(LstmCell):
    """An `lstmcell` whose states, in training, keep some of their previous values."""

    name = "zoneout_lstmcell"

    hidden_state_zoneout_rate: Fraction = Field(0, description="The chance of that in `h`.")
    cell_state_zoneout_rate: Fraction = Field(0, description="The chance of that in `c`.")

    @property
    def deterministic(self) -> bool:
        return not (self.dropout or self.hidden_state_zoneout_rate or self.cell_state_zoneout_rate)

    def build(self, inputs: Specs) -> nn.Module:
        rates = self.hidden_state_zoneout_rate, self.cell_state_zoneout_rate
        return initializers_torch.initialize_matrices(
            recurrent_torch.Cell(self, inputs, rates), self
        )


LAYERS = (Rnn, Gru, Lstm, RnnCell, GruCell, LstmCell, ZoneoutLstmCell)
