"""Recurrent layers as ONNX's own LSTM, GRU and RNN, which device converters know.

Those take only a few activations. With any other, a layer becomes its cell, once for each step.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray
from torch import Tensor

from trainer.api import Node, Recurrent
from trainer_export.onnx.builder import tensor
from trainer_export.onnx.target import Target
from trainer_export.onnx.translations import cells

#: Our gates, which are in PyTorch's order, as ONNX orders them.
_GATE_ORDER = {"rnn": [0], "gru": [1, 0, 2], "lstm": [0, 3, 1, 2]}
_ACTIVATIONS = {"Tanh", "Sigmoid", "Relu"}


def add_recurrent(node: Node, target: Target) -> ir.Value | None:
    trait = node.trait(Recurrent)
    if trait is None:
        return None
    if _ACTIVATIONS.issuperset(_activations(trait)):
        return _add_native(node, trait, target)
    return cells.add_unrolled(node, trait, target)


def arranged_weights(trait: Recurrent, weights: Mapping[str, Tensor]) -> dict[str, NDArray[Any]]:
    """As these operators take them: `W`, `R` and perhaps `B`."""
    order = _GATE_ORDER[trait.cell]

    def arranged(name: str) -> NDArray[Any]:
        stacked = np.stack([weights[name + end].numpy() for end in cells.directions(trait)])
        gates = np.split(stacked, len(order), axis=1)
        return np.concatenate([gates[index] for index in order], axis=1)

    arrays = {name: arranged(name) for name in ("weight_ih", "weight_hh")}
    if "bias_ih" in weights:
        first = arranged("bias_ih")
        second = arranged("bias_hh") if "bias_hh" in weights else np.zeros_like(first)
        arrays["bias"] = np.concatenate([first, second], axis=1)
    return arrays


def _add_native(node: Node, trait: Recurrent, target: Target) -> ir.Value:
    builder, (_, steps, features) = target.builder, node.input_specs[0].shape
    ways, unit = len(cells.directions(trait)), trait.unit
    direction = "bidirectional" if trait.bidirectional else "forward"
    attributes: dict[str, Any] = {"hidden_size": unit, "direction": direction}
    if _activations(trait) not in (["Tanh"], ["Sigmoid", "Tanh"], ["Sigmoid", "Tanh", "Tanh"]):
        attributes["activations"] = _activations(trait) * ways
    if trait.cell == "gru":
        attributes["linear_before_reset"] = int(trait.reset_after)
    arrays = arranged_weights(trait, target.module.state_dict())
    weights = [target.store(name, array) for name, array in arrays.items()]

    x = builder.reshape(target.inputs[0], (None, steps, features))
    x = builder.op("Transpose", x, shape=(steps, None, features), perm=[1, 0, 2])
    outputs = [tensor((steps, ways, None, unit))]
    outputs += [tensor((ways, None, unit)) for _ in range(2 if trait.cell == "lstm" else 1)]
    every, last, *_ = builder.add(trait.cell.upper(), [x, *weights], attributes, outputs)
    if trait.return_sequences:
        last = builder.op("Transpose", every, shape=(None, steps, ways, unit), perm=[2, 0, 1, 3])
    elif ways > 1:  # ONNX's last backward state is that of the first step, and ours of the last.
        last = builder.op("Gather", every, builder.constant(steps - 1), shape=(ways, None, unit))
        last = builder.op("Transpose", last, shape=(None, ways, unit), perm=[1, 0, 2])
    return builder.reshape(last, (None, *node.output_specs[0].shape))


def _activations(trait: Recurrent) -> list[str]:
    state = [trait.activation] * (2 if trait.cell == "lstm" else 1)
    gates = [trait.gate_activation] if trait.gate_activation else []
    return [name.capitalize() for name in gates + state]
