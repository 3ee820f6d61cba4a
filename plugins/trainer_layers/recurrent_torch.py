from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Protocol, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from trainer.api import Specs, WeightShapes
from trainer_layers.activation_torch import activation_module
from trainer_layers.padding.masks_torch import last_step, reverse_steps

State = tuple[Tensor, ...]
_GRU_GATES, _LSTM_GATES = 3, 4


class Recurrence(Protocol):
    gates: ClassVar[int]
    states: ClassVar[int]
    unit: int
    disable_bias: bool
    integrate_bias: bool

    @property
    def activations(self) -> tuple[str, str | None]: ...
    @property
    def resets_after(self) -> bool: ...
    @property
    def dropout(self) -> float: ...
    @property
    def directions(self) -> Sequence[str]: ...
    def weight_shapes(self, inputs: Specs) -> WeightShapes: ...


class SequenceRecurrence(Recurrence, Protocol):
    return_sequences: bool
    reads_mask: bool


class _Recurrent(nn.Module):
    def __init__(self, layer: Recurrence, inputs: Specs) -> None:
        super().__init__()
        self.layer = layer
        for name, shape in layer.weight_shapes(inputs).items():
            self.register_parameter(name, nn.Parameter(torch.empty(shape)))
        for_state, for_gates = layer.activations
        self.activation = activation_module(for_state)
        if for_gates:
            self.gate = activation_module(for_gates)

    def affine(self, side: str, direction: str = "") -> tuple[Tensor, Tensor | None]:
        """The matrix and the bias for the input (`ih`) or for the state (`hh`)."""
        ending = f"_{side}{direction}"
        return getattr(self, f"weight{ending}"), getattr(self, f"bias{ending}", None)

    def advance(self, projected: Tensor, state: State, direction: str = "") -> State:
        """One step. `projected` is the input after its matrix."""
        weight, bias = self.affine("hh", direction)
        if self.layer.gates == _GRU_GATES:
            state = (self._gru(projected, state[0], weight, bias, self.layer.resets_after),)
        elif self.layer.gates == _LSTM_GATES:
            state = self._lstm(projected + functional.linear(state[0], weight, bias), state[1])
        else:
            state = (self.activation(projected + functional.linear(state[0], weight, bias)),)
        if self.training and self.layer.dropout:
            return functional.dropout(state[0], self.layer.dropout), *state[1:]
        return state

    def _lstm(self, gates: Tensor, cell: Tensor) -> State:
        admit, forget, candidate, emit = gates.chunk(4, -1)
        cell = self.gate(forget) * cell + self.gate(admit) * self.activation(candidate)
        return self.gate(emit) * self.activation(cell), cell

    def _gru(
        self, projected: Tensor, h: Tensor, weight: Tensor, bias: Tensor | None, reset_after: bool
    ) -> Tensor:
        x_reset, x_update, x_new = projected.chunk(3, -1)
        h_reset, h_update, h_new = functional.linear(h, weight, bias).chunk(3, -1)
        reset, update = self.gate(x_reset + h_reset), self.gate(x_update + h_update)
        if reset_after:
            h_new = reset * h_new
        else:
            rows = slice(2 * self.layer.unit, None)
            h_new = functional.linear(reset * h, weight[rows], None if bias is None else bias[rows])
        result: Tensor = update * h + (1 - update) * self.activation(x_new + h_new)
        return result


class Cell(_Recurrent):
    def __init__(self, layer: Recurrence, inputs: Specs, zoneout: Sequence[float] = ()) -> None:
        super().__init__(layer, inputs)
        self.zoneout = zoneout

    def forward(self, x: Tensor, *state: Tensor) -> State:
        new = self.advance(functional.linear(x, *self.affine("ih")), state)
        if not (self.training and any(self.zoneout)):
            return new
        return tuple(
            torch.where(torch.rand_like(after) < rate, before, after)
            for rate, before, after in zip(self.zoneout, state, new, strict=True)
        )


class OverSequence(_Recurrent):
    layer: SequenceRecurrence
    #: On a GPU, what stands for the second bias under `integrate_bias`, by direction.
    zero_biases: dict[str, Tensor]
    #: The default is for modules that were pickled without it.
    reads_mask = False

    def __init__(self, layer: SequenceRecurrence, inputs: Specs) -> None:
        super().__init__(layer, inputs)
        self.steps, self.kernel = inputs[0].shape[1], _torch_kernel(layer)
        self.reads_mask = layer.reads_mask

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """Runs when the module moves to a device."""
        super()._apply(fn, recurse)  # type: ignore[no-untyped-call]
        if self.kernel and self.affine("ih")[0].is_cuda:
            self.zero_biases = {
                direction: nn.Parameter(torch.zeros_like(bias), requires_grad=False)
                for direction in self.layer.directions
                if self.layer.integrate_bias
                and (bias := self.affine("ih", direction)[1]) is not None
            }
            ways = self.layer.directions
            for directions in [[way] for way in ways] if self.reads_mask else [ways]:
                self._flatten_weights(directions)
        return self

    def _flatten_weights(self, directions: Sequence[str]) -> None:
        """Unless they lie in one block of memory, cuDNN copies them into one in every call."""
        layer, width = self.layer, self.affine("ih")[0].shape[1]
        kind = {1: nn.RNN, _GRU_GATES: nn.GRU, _LSTM_GATES: nn.LSTM}[layer.gates]
        holder = kind(
            width,
            layer.unit,
            1,
            bias=not layer.disable_bias,
            bidirectional=len(directions) == 2,
            device="meta",
        )
        names = [name for name, _ in holder.named_parameters()]
        for name, weight in zip(names, self._kernel_weights(directions), strict=True):
            setattr(holder, name, weight)
        holder.flatten_parameters()

    def _kernel_weights(self, directions: Sequence[str]) -> list[Tensor]:
        weights = []
        for direction in directions:
            weight_ih, bias_ih = self.affine("ih", direction)
            weight_hh, bias_hh = self.affine("hh", direction)
            weights += [weight_ih, weight_hh]
            if bias_ih is not None:
                if bias_hh is None:
                    is_flat = bias_ih.is_cuda
                    bias_hh = self.zero_biases[direction] if is_flat else torch.zeros_like(bias_ih)
                weights += [bias_ih, bias_hh]
        return weights

    def forward(self, x: Tensor, mask: Tensor | None = None) -> Tensor:
        steps = x.squeeze(1).transpose(0, 1)
        if mask is not None:
            states = self._run_real_steps(steps, mask.squeeze(1).transpose(0, 1))
            return states.transpose(0, 1).unsqueeze(1)
        if self._is_fused:
            states = self._run_kernel(steps, self.layer.directions)
        else:
            ways = [self._run_steps(steps, d, backwards=bool(d)) for d in self.layer.directions]
            states = torch.cat(ways, -1)
        return (states if self.layer.return_sequences else states[-1:]).transpose(0, 1).unsqueeze(1)

    @property
    def _is_fused(self) -> bool:
        return self.kernel is not None and not (self.training and self.layer.dropout)

    def _run_real_steps(self, steps: Tensor, real: Tensor) -> Tensor:
        """The padding comes last in each direction, where it reaches no real step."""
        states = self._run_forwards(steps, "")
        for direction in self.layer.directions[1:]:
            backward = self._run_forwards(reverse_steps(steps, real), direction)
            states = torch.cat([states, reverse_steps(backward, real)], -1)
        return states if self.layer.return_sequences else last_step(states, real)

    def _run_forwards(self, steps: Tensor, direction: str) -> Tensor:
        if self._is_fused:
            return self._run_kernel(steps, [direction])
        return self._run_steps(steps, direction, backwards=False)

    def _run_kernel(self, steps: Tensor, directions: Sequence[str]) -> Tensor:
        assert self.kernel
        if self.layer.gates == _LSTM_GATES and torch.is_autocast_enabled("cpu"):
            # Given 32 bits, torch chooses oneDNN without asking whether it has 16 on this CPU.
            steps = steps.to(torch.get_autocast_dtype("cpu"))
        layer, weights = self.layer, self._kernel_weights(directions)
        zeros = steps.new_zeros(len(directions), steps.shape[1], layer.unit)
        state = zeros if layer.states == 1 else (zeros, zeros)
        # cuDNN has a backward pass only in training mode, which a frozen layer is not in.
        modes = torch.is_grad_enabled(), len(directions) == 2, False
        states: Tensor = self.kernel(steps, state, weights, not layer.disable_bias, 1, 0.0, *modes)[
            0
        ]
        return states

    def _run_steps(self, steps: Tensor, direction: str, *, backwards: bool) -> Tensor:
        projected = functional.linear(steps, *self.affine("ih", direction)).unbind()
        # A batch may be trimmed to fewer steps, and a tracer cannot count them.
        count = len(projected) if isinstance(steps, Tensor) else self.steps
        state = (steps.new_zeros(steps.shape[1], self.layer.unit),) * self.layer.states
        states = {}
        for step in range(count)[:: -1 if backwards else 1]:
            state = self.advance(projected[step], state, direction)
            states[step] = state[0]
        return torch.stack([states[step] for step in range(count)])


def _torch_kernel(layer: Recurrence) -> Callable[..., Any] | None:
    """Torch's fused function with the same arithmetic, if there is one."""
    for_state, for_gates = layer.activations
    if for_gates is None:
        return {"tanh": torch.rnn_tanh, "relu": torch.rnn_relu}.get(for_state)
    if (for_state, for_gates) != ("tanh", "sigmoid"):
        return None
    if layer.gates == _GRU_GATES:
        return torch.gru if layer.resets_after else None
    return torch.lstm
