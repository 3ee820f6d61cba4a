"""RNN, GRU and LSTM from a zero state, and loops, which are written out step by step."""

from itertools import count
from typing import Any

import numpy as np

from trainer_export.checks.samples import Array
from trainer_export.importer.draft.steps import Unsupported
from trainer_export.importer.draft.values import Value, arranged, whole
from trainer_export.importer.rules.target import Results, Rule, Target, part, reshaped, transposed

#: ONNX's gates, as our layers order them.
_GATE_ORDER = {"RNN": [0], "GRU": [1, 0, 2], "LSTM": [0, 2, 3, 1]}
_USUAL = {"RNN": ["Tanh"], "GRU": ["Sigmoid", "Tanh"], "LSTM": ["Sigmoid", "Tanh", "Tanh"]}
_LENGTHS, _FIRST_STATE = 4, 5
MOST_ROUNDS = 2_000


def _recurrent(call: Target) -> Results:
    batch_first = call.attributes.get("layout", 0)
    x = transposed(call.x, 1, 0, 2) if batch_first else call.x
    steps, batch, _ = x.shape
    if (call.constant(_LENGTHS, steps) != steps).any() or "clip" in call.attributes:
        raise Unsupported("sequence lengths, or clipping")
    if any(call.constant(index, 0).any() for index in range(_FIRST_STATE, len(call.inputs))):
        raise Unsupported("peepholes, or a first state other than zeros")
    direction = call.attributes.get("direction", "forward")
    sequences = (part(x, (slice(None), slice(index, index + 1))) for index in range(batch))
    every = call.onnx("Concat", *(_states(call, each, direction) for each in sequences), axis=2)
    ends = {"forward": [-1], "reverse": [0], "bidirectional": [-1, 0]}[direction]
    last = part(every, (ends, range(len(ends))))
    if batch_first:
        return [transposed(every, 2, 0, 1, 3), transposed(last, 1, 0, 2), None]
    return [every, last, None]


def _states(call: Target, x: Value, direction: str) -> Any:
    if direction == "bidirectional" and call.kind == "LSTM":
        return _layer(call, x, {"": 0, "_reverse": 1}, bidirectional=True)
    signs = {"forward": [1], "reverse": [-1], "bidirectional": [1, -1]}[direction]
    orders = (slice(None, None, sign) for sign in signs)
    ways = (part(_layer(call, part(x, o), {"": way}), o) for way, o in enumerate(orders))
    return call.onnx("Concat", *ways, axis=1)


def _layer(call: Target, x: Value, ways: dict[str, int], **keys: Any) -> Value:
    """Its result is `T, ways, 1, unit`."""
    order, weights = _GATE_ORDER[call.kind], dict[str, Array]()

    def ours(array: Array) -> Array:
        return array.reshape(len(order), -1, *array.shape[1:])[order].reshape(array.shape)

    for ending, way in ways.items():
        arrays = {"weight_ih": call.constant(1)[way], "weight_hh": call.constant(2)[way]}
        if call.optional(3) is not None:
            arrays["bias_ih"], arrays["bias_hh"] = np.split(call.constant(3)[way], 2)
        weights |= {name + ending: ours(array) for name, array in arrays.items()}
    unit, (steps, _, features) = call.constant(2).shape[-1], x.shape
    keys = {"unit": unit, **_function_keys(call), **keys, "return_sequences": True}
    if call.optional(3) is None:
        keys["disable_bias"] = True
    if call.kind == "GRU" and not call.attributes.get("linear_before_reset"):
        keys["reset_after"] = False
    sequence = arranged(call.draft, x, (1, steps, features))
    step = call.draft.add(call.kind.lower(), sequence, weights=weights, **keys)
    return whole(step, (steps, len(ways), 1, unit))


def _function_keys(call: Target) -> dict[str, str]:
    usual = _USUAL[call.kind]
    given = call.attributes.get("activations", usual)
    gate, state = given[0], given[len(usual) - 1]
    if given != [gate, state, state][: len(usual)] * (len(given) // len(usual)):
        raise Unsupported(f"the activations {given}")
    keys = {} if state == "Tanh" else {"hidden_state_activation": state.lower()}
    if len(usual) > 1 and gate != "Sigmoid":
        keys["recurrent_activation"] = gate.lower()
    return keys


def _loop(call: Target) -> Results:
    """Our own loops go on for samples that have stopped, and keep their results."""
    body, (_, proceed, *carried) = call.attributes["body"], call.inputs
    limit, histories = call.constant(0, MOST_ROUNDS + 1), []
    proceed = np.array(True) if proceed is None else proceed
    for index in count():
        if index == limit or not (isinstance(proceed, Value) or proceed):
            break
        if index == MOST_ROUNDS:
            raise Unsupported(f"more than the limit of {MOST_ROUNDS:,} rounds")
        if isinstance(proceed, Value) and body.producer != "trainer":
            raise Unsupported("a number of rounds that depends on the data")
        proceed, *results = call.run(body, [np.array(index), np.array(True), *carried])
        carried = results[: len(carried)]
        histories.append([reshaped(x, (1, *x.shape)) for x in results[len(carried) :]])
    return [
        *carried,
        *(call.onnx("Concat", *each, axis=0) for each in zip(*histories, strict=True)),
    ]


def _if(call: Target) -> Results:
    return call.run(call.attributes["then_branch" if call.constant(0) else "else_branch"], [])


#: Never computed as constants, since their bodies may read any tensor.
WITH_BODIES: dict[str, Rule] = {"If": _if, "Loop": _loop}
RULES: dict[str, Rule] = {**dict.fromkeys(_USUAL, _recurrent), **WITH_BODIES}
