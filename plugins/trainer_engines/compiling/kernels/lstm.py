"""Puts `lstm.cpp` in the place of oneDNN's LSTM, whose threads meet several times in each step."""

from typing import Any

import torch
from torch import Tensor

from trainer_engines.compiling.kernels.library import WIDEST, parts_of, results_of, widened
from trainer_engines.compiling.recording import Rules

aten = torch.ops.aten
#: The columns that `product.h` takes at once.
_PANEL = 4 * WIDEST if torch.backends.cpu.get_cpu_capability() == "AVX512" else WIDEST


def _layer(x: Tensor, of_input: Tensor, of_state: Tensor, *others: Any) -> tuple[Tensor, ...]:
    """Units that are added to fill a vector have no weights, and stay at zero."""
    first_bias, second_bias, h, c, reverse, _, _, units, _, has_biases = others[:10]
    bias = first_bias + second_bias if has_biases else x.new_zeros(len(of_input))
    weights = _by_gate(torch.cat([bias[:, None], of_input, widened(of_state)], 1))
    tape = _forward(_in_order(x, reverse), widened(h), widened(c), _in_panels(weights.T))
    states, cells = (part[..., :units] for part in tape[1:, :, _start_of_h(x) :].chunk(6, -1)[:2])
    last = (part[-1].reshape(h.shape).clone() for part in (states, cells))
    return _in_order(states, reverse).contiguous(), *last, tape


def _layer_gradients(x: Tensor, of_input: Tensor, of_state: Tensor, *others: Any) -> Any:
    results, given, (reverse, _, units), tape = others[4:7], others[7:10], others[10:13], others[-1]
    pairs = zip(given, results, strict=True)
    dy, dh, dc = (widened(torch.zeros_like(y) if d is None else d) for d, y in pairs)
    sources = [widened(of_state), of_input] if x.requires_grad else [widened(of_state)]
    panels, width = _in_panels(_by_gate(torch.cat(sources, 1))), x.shape[-1]
    dh, dc, parts, dx = _backward(x, _in_order(dy, reverse), dh, dc, panels, tape)
    weights = parts.sum(0).unflatten(1, (4, -1))[: 1 + width + units, :, :units].flatten(1).T
    bias, *matrices = (part.contiguous() for part in weights.split([1, width, units], 1))
    biases = bias.flatten(), bias.flatten().clone()
    return _in_order(dx, reverse), *matrices, *biases, dh[..., :units], dc[..., :units]


def _in_order(steps: Tensor, reverse: bool) -> Tensor:
    return steps.flip(0) if reverse else steps


def _by_gate(matrix: Tensor) -> Tensor:
    """With each gate's rows widened."""
    return widened(matrix.unflatten(0, (4, -1)).mT).mT.flatten(0, 1)


def _in_panels(matrix: Tensor) -> Tensor:
    return widened(matrix, _PANEL).reshape(len(matrix), -1, _PANEL).transpose(0, 1).contiguous()


def _start_of_h(x: Tensor) -> int:
    return (x.shape[-1] // WIDEST + 1) * WIDEST


def _forward(x: Tensor, h: Tensor, c: Tensor, panels: Tensor) -> Tensor:
    (steps, samples, _), units = x.shape, h.shape[-1]
    tape = steps + 1, samples, _start_of_h(x) + 6 * units
    sizes = *x.shape, units, _PANEL, parts_of(samples), False
    return results_of("lstm_forward", [x, h, c, panels], [tape], sizes)[0]


def _backward(x: Tensor, dy: Tensor, *others: Tensor) -> list[Tensor]:
    """The gradients of h, of c, of the weights by part, and of `x` if that needs one."""
    (_, samples, width), units, parts = x.shape, dy.shape[-1], parts_of(x.shape[1])
    carried = units + (width + -width % WIDEST if x.requires_grad else 0)
    shapes = (samples, carried), (samples, units), (parts, 1 + width + units, 4 * units), x.shape
    sizes = *x.shape, units, _PANEL, parts, x.requires_grad
    return results_of("lstm_backward", [dy, *others], shapes, sizes)


RULES: Rules = {
    aten.mkldnn_rnn_layer.default: _layer,
    aten.mkldnn_rnn_layer_backward.default: _layer_gradients,
}
