"""Layers with a body: `distribute` as reshapes, and a run-time loop as a call of `loop`."""

import inspect

from trainer.api import Node, TensorSpec
from trainer_export.common.loops import LoopKeys
from trainer_export.python.loop import loop
from trainer_export.python.target import Target


def write_distributed(node: Node, target: Target) -> list[str]:
    steps = [
        target.variable("steps", _reshaped(given, spec.split_time()[1]))
        for given, spec in zip(target.inputs, node.input_specs, strict=True)
    ]
    return list(map(_reshaped, target.body(steps), node.output_specs))


def write_loop(node: Node, target: Target) -> list[str]:
    keys = LoopKeys.of(node)
    states, sequences, fixed = keys.by_role(target.inputs[: len(node.inputs)])
    groups = {
        "state": states,
        "step": [
            _reshaped(given, TensorSpec([keys.steps, *spec.shape]))
            for given, spec in zip(sequences, keys.step_specs(node), strict=True)
        ],
        "fixed": fixed,
    }
    method = target.body_method([*(role for role in groups for _ in groups[role]), "counter"])
    given = [method, str(keys.steps), target.inputs[0]]
    given += [f"[{', '.join(group)}]" for group in groups.values()]
    if keys.keep_going is not None:
        given.append(f"keep_going={keys.keep_going}")
    target.define(inspect.getsource(loop))
    history = target.variable("history", f"loop({', '.join(given)})")
    return [
        _reshaped(f"torch.stack({history}[{i}], 1)", spec) if collected else f"{history}[{i}][-1]"
        for i, (spec, collected) in enumerate(zip(node.output_specs, keys.collected, strict=True))
    ]


def _reshaped(value: str, spec: TensorSpec) -> str:
    return f"{value}.reshape(-1, {', '.join(map(str, spec.shape))})"
