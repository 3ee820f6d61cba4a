"""Joins steps into the sections that a person would have written."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from trainer_export.importer.draft.activations import name_activations
from trainer_export.importer.draft.steps import Draft, Step

#: The axis of the output that counts the features, which is the first of the weight.
_FEATURE_AXIS = {"conv1d": 0, "conv2d": 0, "fully_connected": 2}
_GLOBAL = {"reduce_mean": "global_average", "reduce_max": "global_max"}
#: No activation is ever below this, so padding with it is what max pooling does itself.
_NEVER_THE_LARGEST = -1e38


def tidied(draft: Draft, outputs: Sequence[Step]) -> tuple[list[Step], list[Step]]:
    """The steps that are left, and the outputs among them."""
    name_activations(draft, _needed(draft.steps, outputs))
    steps = _needed(draft.steps, outputs)
    readers = Counter([*outputs, *(x for step in steps for x in step.inputs)])
    hosts: dict[Step, Step] = {}
    for step in steps:
        step.inputs = [hosts.get(x, x) for x in step.inputs]
        while step.inputs and _takes_padding(step, step.inputs[0]):
            step.inputs[0] = step.inputs[0].inputs[0]
            readers[step.inputs[0]] += 1
        host = next(iter(step.inputs), None)
        if host and readers[host] == 1 and host.type != "input" and _absorbs(host, step):
            hosts[step], readers[host] = host, readers[step]
            host.shape, host.label = step.shape, host.label or step.label
    ends = [hosts.get(step, step) for step in outputs]
    return _needed(steps, ends), ends


def _needed(steps: Sequence[Step], outputs: Sequence[Step]) -> list[Step]:
    needed = set(outputs)
    for step in reversed(steps):
        if step in needed:
            needed.update(step.inputs)
    return [step for step in steps if step in needed]


def _takes_padding(step: Step, pad: Step) -> bool:
    if pad.type != "pad" or pad.keys["axis"] == 1 or _has_ending(pad):
        return False
    sides, first = list(step.keys.get("padding", [0] * 4)), 2 * (pad.keys["axis"] - 2)
    sides[first] += pad.keys["before"]
    sides[first + 1] += pad.keys["after"]
    filler = pad.keys.get("value", 0)
    if step.type == "pooling2d" and step.keys["pooling"] == "max":
        size = step.keys["pool_size"][first // 2]
        is_idle = filler < _NEVER_THE_LARGEST or (filler == 0 and _is_never_negative(pad))
        fits = is_idle and max(sides[first : first + 2]) < size
    else:
        fits = step.type == "conv2d" and filler == 0
    if fits:
        step.keys["padding"] = sides
    return bool(fits)


def _is_never_negative(step: Step) -> bool:
    while step.type == "pad" and step.keys.keys() == {"axis", "before", "after"}:
        step = step.inputs[0]
    return step.keys.get("activation") in ("relu", "relu6")


def _has_ending(step: Step) -> bool:
    return "flatten" in step.keys or ("activation" in step.keys and step.type != "activation")


def _absorbs(host: Step, step: Step) -> bool:
    if step.type == "flatten":
        host.keys["flatten"] = True
        return True
    if _has_ending(host):
        return False
    if step.type == "activation" and host.type != "activation":
        host.keys |= step.keys
        return True
    return _scales(host, step) or _pools(host, step) or _takes_last_step(host, step)


def _scales(host: Step, step: Step) -> bool:
    """Adds a constant to a layer's bias, or multiplies its weights."""
    values, axis = step.inputs[-1].values, _FEATURE_AXIS.get(host.type)
    if step.type not in ("add", "multiply") or values is None or axis is None:
        return False
    if values.size != values.shape[axis] or not np.isfinite(values).all():
        return False
    weights, numbers = host.weights, values.ravel()
    if step.type == "add":
        weights["bias"] = weights.get("bias", np.zeros(host.shape[axis], np.float32)) + numbers
        host.keys.pop("disable_bias", None)
    else:
        host.weights = {
            name: np.ascontiguousarray((w.T * numbers).T) for name, w in weights.items()
        }
    return True


def _pools(host: Step, step: Step) -> bool:
    if not (host.type == step.type in _GLOBAL and {host.keys["axis"], step.keys["axis"]} == {2, 3}):
        return False
    host.type, host.keys = "pooling2d", {"pooling": _GLOBAL[host.type]}
    return True


def _takes_last_step(host: Step, step: Step) -> bool:
    last = {"axis": 2, "start_index": host.shape[1], "end_index": host.shape[1] + 1}
    return step.type == "slice" and step.keys == last and host.keys.pop("return_sequences", False)
