"""Finds the activations that a file spells out in several operators, by their values."""

from collections.abc import Sequence

import torch
from torch import Tensor

from trainer.api import AlongAxes, Layer
from trainer_export.importer.draft.steps import Draft, Step, specs_of

#: The far ones tell a ReLU from a clip at some large number.
_FAR = torch.logspace(1, 30, 30)
_PROBES = torch.cat([-_FAR, torch.linspace(-8, 8, 161), _FAR])
_LONGEST_SPELLING = 12
_WITH_THRESHOLDS = ("compare", "maximum", "minimum")

#: By an earlier step, what a step gives where that one has the probes.
_Curves = dict[Step, Tensor]


def name_activations(draft: Draft, steps: Sequence[Step]) -> None:
    key = draft.registry.get(Layer, "activation").declared_keys()["activation"]
    known, probes = {}, _probes_for(steps)
    for name in (name for name in key.choices if name not in ("none", "softmax")):
        step = Step("activation", {"activation": name}, [], ())
        known[name] = _run(draft, step, [probes])
    curves: dict[Step, _Curves] = {}
    for step in steps:
        found = _curves_of(draft, step, curves) if _is_value_by_value(draft, step) else {}
        curves[step] = dict([*found.items(), (step, probes)][-_LONGEST_SPELLING:])
        matches = (
            (origin, name)
            for origin, curve in found.items()
            for name, values in known.items()
            if torch.allclose(curve, values, rtol=1e-5, atol=2e-6, equal_nan=True)
        )
        if match := next(matches, None):
            step.type, step.inputs, step.keys = "activation", [match[0]], {"activation": match[1]}


def _probes_for(steps: Sequence[Step]) -> Tensor:
    """A condition may hold only at or next to a number that it names."""
    read = (x for step in steps if step.type in _WITH_THRESHOLDS for x in step.inputs)
    named = torch.tensor(sorted({float(x.values.flat[0]) for x in read if x.values is not None}))
    named = named[(named.abs() < _FAR[-1]) & (named != 0)]
    return torch.cat([_PROBES, named, named * 0.999, named * 1.001])


def _is_value_by_value(draft: Draft, step: Step) -> bool:
    if step.weights or not step.inputs:
        return False
    return AlongAxes() in draft.layer(step.type, step.keys).declared_traits(specs_of(*step.inputs))


def _curves_of(draft: Draft, step: Step, curves: dict[Step, _Curves]) -> _Curves:
    variables = [curves[x] for x in step.inputs if x.values is None]
    numbers = {x: x.values for x in step.inputs if x.values is not None}
    if not variables or any((values != values.flat[0]).any() for values in numbers.values()):
        return {}
    probes = next(iter(variables[0].values()))
    fixed = {x: torch.full_like(probes, float(values.flat[0])) for x, values in numbers.items()}
    return {
        origin: _run(
            draft, step, [fixed[x] if x in fixed else curves[x][origin] for x in step.inputs]
        )
        for origin in variables[0]
        if all(origin in other for other in variables)
        # The probes have the thresholds only for what is compared directly.
        and (step.type != "compare" or origin in step.inputs)
    }


def _run(draft: Draft, step: Step, inputs: Sequence[Tensor]) -> Tensor:
    row = Step("input", {}, [], (1, 1, len(inputs[0])))
    module = draft.layer(step.type, step.keys).build(specs_of(row) * len(inputs))
    result: Tensor = module(*(x.reshape(1, *row.shape) for x in inputs))
    return result.flatten()
