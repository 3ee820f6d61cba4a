"""Gives steps their names, and makes a config and its weights of them."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from trainer.api import Config, Location, Section
from trainer_export.checks.samples import Array
from trainer_export.common.names import Namespace
from trainer_export.importer.draft.steps import Step

_SHORT = {"conv1d": "conv", "conv2d": "conv", "fully_connected": "dense", "pooling2d": "pool"}
_WEIGHT = re.compile(r"(.{1,60}?)[./](?:weight|kernel)")
#: Not what converters count up, such as `val_12`, `r7` or `Identity_1`.
_TENSOR = re.compile(r"(?!(?:val_|[a-z]|identity_?|statefulpartitionedcall:)\d+$)([a-z]\w{0,29})")


def as_config(
    steps: Sequence[Step], settings: dict[str, Any], file: Location
) -> tuple[Config, dict[str, Array]]:
    names, sections, weights = _names(steps), [], dict[str, Array]()
    owners: dict[tuple[str, str], list[Step]] = {}
    for previous, step in zip([None, *steps], steps, strict=False):
        values: dict[str, Any] = {"type": step.type}
        if step.inputs and step.inputs != [previous]:
            values["input_layers"] = [names[x] for x in step.inputs]
        values |= step.keys
        similar = owners.setdefault((step.type, step.label), []) if step.weights else []
        if owner := next((other for other in similar if _has_weights_of(step, other)), None):
            values["shared_from"] = names[owner]
        else:
            weights |= {f"{names[step]}.{name}": array for name, array in step.weights.items()}
            similar += [step] if step.label else []
        sections.append(Section(names[step], values))
    config = Config(file).with_layers(*sections)
    return config.with_settings(Section("model", settings)) if settings else config, weights


def _has_weights_of(step: Step, other: Step) -> bool:
    return step.weights.keys() == other.weights.keys() and all(
        np.array_equal(array, other.weights[name]) for name, array in step.weights.items()
    )


def _names(steps: Sequence[Step]) -> dict[Step, str]:
    """Inputs and outputs choose first, since users address them by name."""
    namespace, names = Namespace([*Config.single, *Config.groups, "layers"]), {}
    for step in sorted(steps, key=lambda step: step.type not in ("input", "identity")):
        if wanted := _own_name(step):
            names[step] = namespace.claim(wanted)
    counts: Counter[str] = Counter()
    for step in (step for step in steps if step not in names):
        stem = _SHORT.get(step.type, step.type)
        counts[stem] += 1
        names[step] = namespace.claim(f"{stem}{counts[stem]}")
    return names


def _own_name(step: Step) -> str:
    label = step.label.lower()
    if step.type in ("input", "identity"):
        label = label.removeprefix("serving_default_").removesuffix(":0")
        return re.sub(r"[^a-z0-9_/-]+", "_", label).strip("_/-")
    match = _WEIGHT.match(label) if step.weights else _TENSOR.fullmatch(label)
    return "_".join(re.findall(r"[a-z0-9]+", match[1])) if match else ""
