"""A recurrent layer step by step. Tracing would give the same, but takes long for many steps."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import onnx_ir as ir

from trainer.api import Node, Recurrent
from trainer_export.onnx.target import Target

#: `Target.op`.
Op = Callable[..., Any]

_OPERATORS = {
    "none": "Identity",
    "relu": "Relu",
    "leaky_relu": "LeakyRelu",
    "sigmoid": "Sigmoid",
    "tanh": "Tanh",
    "softmax": "Softmax",
    "softplus": "Softplus",
    "mish": "Mish",
    "elu": "Elu",
    "selu": "Selu",
    "hard_swish": "HardSwish",
}


def _normal_share(op: Op, x: ir.Value) -> Any:
    return op("Mul", op("Add", op("Erf", op("Mul", x, math.sqrt(0.5))), 1.0), 0.5)


def _normal_share_by_tanh(op: Op, x: ir.Value) -> Any:
    cubic = op("Add", x, op("Mul", op("Pow", x, 3.0), 0.044715))
    return op("Mul", op("Add", op("Tanh", op("Mul", cubic, math.sqrt(2 / math.pi))), 1.0), 0.5)


#: Activations that take more than one plain operator.
_FORMULAS: Mapping[str, Callable[[Op, ir.Value], Any]] = {
    "swish": lambda op, x: op("Mul", x, op("Sigmoid", x)),
    "sigmoid_gelu": lambda op, x: op("Mul", x, op("Sigmoid", op("Mul", x, 1.702))),
    "gelu": lambda op, x: op("Mul", x, _normal_share(op, x)),
    "tanh_gelu": lambda op, x: op("Mul", x, _normal_share_by_tanh(op, x)),
    "relu6": lambda op, x: op("Clip", x, 0.0, 6.0),
    "hard_sigmoid": lambda op, x: op("HardSigmoid", x, alpha=1 / 6),
}


def directions(trait: Recurrent) -> list[str]:
    """The endings of the weights' names."""
    return ["", "_reverse"] if trait.bidirectional else [""]


def add_unrolled(node: Node, trait: Recurrent, target: Target) -> ir.Value | None:
    """`None` for an activation that is not known here."""
    if {trait.activation, trait.gate_activation} - {None, *_OPERATORS, *_FORMULAS}:
        return None
    builder, (_, length, features) = target.builder, node.input_specs[0].shape
    rows = builder.reshape(target.inputs[0], (None, length, features))
    steps = [target.op("Gather", rows, index, axis=1) for index in range(length)]
    zeros = builder.filled(builder.constant(np.float32(0)), rows, (trait.unit,))
    states: list[list[ir.Value]] = [[] for _ in steps]
    for ending in directions(trait):
        cell, state = _Cell(trait, target, ending), (zeros, zeros)
        for index in range(length)[:: -1 if ending else 1]:
            state = cell.advance(steps[index], *state)
            states[index].append(state[0])
    kept = [state for step in states[0 if trait.return_sequences else -1 :] for state in step]
    spec = node.output_specs[0]
    joined = builder.op("Concat", *kept, shape=(None, spec.size), axis=1)
    return builder.reshape(joined, (None, *spec.shape))


class _Cell:
    def __init__(self, trait: Recurrent, target: Target, ending: str) -> None:
        self._trait, self._op = trait, target.op
        stored = target.module.state_dict()
        self._weights = {
            side: [target.weight(n) for n in _affine_names(side, ending) if n in stored]
            for side in ("ih", "hh")
        }
        self._squash = partial(self._activate, trait.activation)
        self._gate = partial(self._activate, trait.gate_activation or "none")

    def advance(self, x: ir.Value, h: ir.Value, c: ir.Value) -> tuple[ir.Value, ir.Value]:
        """The next states. Only an LSTM uses `c`."""
        op = self._op
        if self._trait.cell == "gru":
            return self._gru(x, h), c
        sums = op("Add", self._affine("ih", x), self._affine("hh", h))
        if self._trait.cell == "rnn":
            return self._squash(sums), c
        admit, forget, candidate, emit = self._chunks(sums, 4)
        news = op("Mul", self._gate(admit), self._squash(candidate))
        c = op("Add", op("Mul", self._gate(forget), c), news)
        return op("Mul", self._gate(emit), self._squash(c)), c

    def _gru(self, x: ir.Value, h: ir.Value) -> Any:
        op = self._op
        x_reset, x_update, x_new = self._chunks(self._affine("ih", x), 3)
        h_reset, h_update, h_new = self._chunks(self._affine("hh", h), 3)
        reset = self._gate(op("Add", x_reset, h_reset))
        update = self._gate(op("Add", x_update, h_update))
        if self._trait.reset_after:
            h_new = op("Mul", reset, h_new)
        else:
            h_new = self._chunks(self._affine("hh", op("Mul", reset, h)), 3)[2]
        new = self._squash(op("Add", x_new, h_new))
        return op("Add", op("Mul", update, h), op("Mul", op("Sub", 1.0, update), new))

    def _affine(self, side: str, x: ir.Value) -> Any:
        return self._op("Gemm", x, *self._weights[side], transB=1)

    def _chunks(self, x: ir.Value, count: int) -> Any:
        return self._op("Split", x, outputs=count, axis=1, num_outputs=count)

    def _activate(self, name: str, x: ir.Value) -> Any:
        if name in _OPERATORS:
            return self._op(_OPERATORS[name], x)
        return _FORMULAS[name](self._op, x)


def _affine_names(side: str, ending: str) -> Sequence[str]:
    return f"weight_{side}{ending}", f"bias_{side}{ending}"
