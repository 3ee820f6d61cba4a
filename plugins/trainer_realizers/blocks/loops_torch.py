from collections.abc import Sequence
from typing import Protocol

import torch
from torch import Tensor, nn

from trainer.api import Body, Specs, TensorSpec


class LoopLayer(Protocol):
    @property
    def steps(self) -> int: ...
    @property
    def collected(self) -> tuple[bool, ...]: ...
    @property
    def keep_going(self) -> int | None: ...
    @property
    def sequence_span(self) -> tuple[int, int]: ...
    def body_specs(self, inputs: Specs) -> Sequence[TensorSpec]: ...


class Loop(nn.Module):
    """Samples that have stopped are left out of later steps, and keep their last results."""

    def __init__(self, layer: LoopLayer, body: Body, inputs: Specs, outputs: Specs) -> None:
        super().__init__()
        self.layer, self.body, self.outputs = layer, body, outputs
        first, last = layer.sequence_span
        self.roles = slice(first), slice(first, last), slice(last, len(inputs))
        self.step_specs = layer.body_specs(inputs)[first:last]

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        layer, batch = self.layer, inputs[0].shape[0]
        states, sequences, invariants = (inputs[role] for role in self.roles)
        parts = [
            sequence.reshape(batch, layer.steps, *spec.shape).unbind(1)
            for sequence, spec in zip(sequences, self.step_specs, strict=True)
        ]
        rows: Tensor | None = None  # Those still going, once any has stopped.
        histories: list[list[Tensor]] = [[] for _ in layer.collected]
        for step in range(layer.steps):
            counter = torch.full((batch, 1, 1, 1), float(step), device=inputs[0].device)
            given = [*(part[step] for part in parts), *invariants, counter]
            outputs = self.body(*states, *(x if rows is None else x[rows] for x in given))
            states, results = outputs[: len(states)], outputs[len(states) :]
            for history, result, collected in zip(histories, results, layer.collected, strict=True):
                latest = result if rows is None else history[-1].index_copy(0, rows, result)
                history[len(history) if collected else 0 :] = [latest]
            if layer.keep_going is not None:
                going = (results[layer.keep_going].flatten() > 0.5).nonzero()[:, 0]
                if len(going) == 0:
                    break
                if len(going) < len(results[0]):
                    rows = going if rows is None else rows[going]
                    states = tuple(state[going] for state in states)
        return tuple(
            self._stack(history).reshape(-1, *spec.shape) if collected else history[-1]
            for history, spec, collected in zip(
                histories, self.outputs, layer.collected, strict=True
            )
        )

    def _stack(self, history: list[Tensor]) -> Tensor:
        return torch.stack(history + history[-1:] * (self.layer.steps - len(history)), 1)
