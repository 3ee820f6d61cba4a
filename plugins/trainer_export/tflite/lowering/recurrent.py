"""RNN, GRU and LSTM, with a cell for each step.

TFLite's own recurrent operators keep their state from one call to the next, so that a second
prediction would silently depend on the first.
"""

import numpy as np

from trainer_export.tflite.lowering.products import dense
from trainer_export.tflite.lowering.rules import Call, Rule
from trainer_export.tflite.lowering.selection import joined, parts, taken
from trainer_export.tflite.lowering.values import Unsupported, Value, Writer, constant

_FUNCTIONS = {"Sigmoid": "LOGISTIC", "Tanh": "TANH", "Relu": "RELU"}
_USUAL = {"RNN": ["Tanh"], "GRU": ["Sigmoid", "Tanh"], "LSTM": ["Sigmoid", "Tanh", "Tanh"]}
_LENGTHS, _FIRST_STATE, _PEEPHOLES = 4, 5, 7


class _Direction:
    """Gates are in ONNX's order."""

    def __init__(self, w: Writer, call: Call, way: int) -> None:
        self.w, self.call, self.unit = w, call, call.attributes["hidden_size"]
        usual = _USUAL[call.operator]
        names = call.attributes.get("activations", usual * 2)[way * len(usual) :]
        self.functions = [_FUNCTIONS[name] for name in names[: len(usual)]]
        self.of_input, self.of_state = (constant(call.inputs[i].array[way]) for i in (1, 2))
        width, given = self.of_state.shape[0], call.optional(3)
        biases = given.array[way] if given else np.zeros(2 * width, np.float32)
        self.biases = constant(biases[:width]), constant(biases[width:])
        self.state, self.memory = (self._start(_FIRST_STATE + i, way) for i in (0, 1))

    def states(self, x: Value, backwards: bool) -> list[Value]:
        """`x` has the batch first."""
        batch, steps, _ = x.shape
        news = dense(self.w, x, self.of_input, self.biases[0])
        advance = {"RNN": self._rnn, "GRU": self._gru, "LSTM": self._lstm}[self.call.operator]
        states = []
        for step in range(steps)[:: -1 if backwards else 1]:
            self.state = advance(taken(self.w, news, 1, [step]).reshaped((batch, news.shape[2])))
            states.append(self.state)
        return states[:: -1 if backwards else 1]

    def _start(self, index: int, way: int) -> Value:
        shape = self.call.x.shape[1], self.unit
        if given := self.call.optional(index):
            return taken(self.w, given, 0, [way]).reshaped(shape)
        return Value(shape, (0, 1), constant(np.zeros(np.abs(shape), np.float32)).tensor)

    def _echo(self, state: Value) -> Value:
        if state.is_constant and not state.array.any():
            return self.biases[1].widened(2)
        return dense(self.w, state, self.of_state, self.biases[1])

    def _gates(self, x: Value) -> list[Value]:
        return parts(self.w, x, 1, [self.unit] * (x.shape[1] // self.unit))

    def _rnn(self, news: Value) -> Value:
        return self.w.each(self.functions[0], self.w.each("ADD", news, self._echo(self.state)))

    def _lstm(self, news: Value) -> Value:
        each, (gate, squash, squash_memory) = self.w.each, self.functions
        admit, emit, forget, candidate = self._gates(each("ADD", news, self._echo(self.state)))
        admitted = each("MUL", each(gate, admit), each(squash, candidate))
        self.memory = each("ADD", each("MUL", each(gate, forget), self.memory), admitted)
        return each("MUL", each(gate, emit), each(squash_memory, self.memory))

    def _gru(self, news: Value) -> Value:
        each, (gate, squash) = self.w.each, self.functions
        fresh, echoes = self._gates(news), self._gates(self._echo(self.state))
        update, reset = (each(gate, each("ADD", fresh[i], echoes[i])) for i in (0, 1))
        if self.call.attributes.get("linear_before_reset"):
            echo = each("MUL", reset, echoes[2])
        else:
            echo = self._gates(self._echo(each("MUL", reset, self.state)))[2]
        candidate = each(squash, each("ADD", fresh[2], echo))
        return each("ADD", candidate, each("MUL", update, each("SUB", self.state, candidate)))


def _recurrent(w: Writer, call: Call) -> list[Value]:
    is_odd = call.attributes.keys() & {"clip"} or call.attributes.get("layout")
    if is_odd or call.optional(_LENGTHS) or call.optional(_PEEPHOLES):
        raise Unsupported(f"{call.operator} with lengths, peepholes, clipping or another layout")
    steps, ways, batch, unit = call.shape
    x, is_reversed = call.x.transposed((1, 0, 2)), call.attributes.get("direction") == "reverse"
    directions = [_Direction(w, call, way) for way in range(ways)]
    states = [each.states(x, is_reversed or way == 1) for way, each in enumerate(directions)]
    every = joined(w, [state for step in zip(*states, strict=True) for state in step], 1)
    last = [each.state for each in directions], [each.memory for each in directions]
    ends = (joined(w, kind, 1).reshaped((batch, ways, unit)).transposed((1, 0, 2)) for kind in last)
    return [every.reshaped((batch, steps, ways, unit)).transposed((1, 2, 0, 3)), *ends]


RULES: dict[str, Rule] = dict.fromkeys(_USUAL, _recurrent)
