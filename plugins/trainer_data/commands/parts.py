"""The sections of a config that `init` writes, and the last layers, which all of them share."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from trainer.api import StarterSection
from trainer_data.commands.survey.results import Target
from trainer_data.readers.names import column_key

Part = StarterSection


class Draft(NamedTuple):
    summary: str
    #: What was decided, for the user to check.
    findings: Sequence[str]
    settings: Sequence[Part]
    layers: Sequence[Part]


def with_data(
    settings: Iterable[Part], sections: Mapping[str, Mapping[str, Any]], reasons: Sequence[str]
) -> Iterator[Part]:
    """The data's `sections` take the place of `train_set`, whose keys are their defaults."""
    for part in settings:
        if part.name != "train_set":
            yield part
            continue
        own = sections[part.name]
        taken = {*own, "validation_split"} if "valid_set" in sections else own
        defaults = {key: value for key, value in part.values.items() if key not in taken}
        keys = {**own, **defaults} if "type" in own else {**defaults, **own}
        yield Part(part.name, keys, "\n".join([part.comment, *reasons]))
        yield from (Part(name, keys) for name, keys in sections.items() if name != part.name)


def loss_key(targets: Sequence[Target]) -> dict[str, str]:
    """For `[model]`. Several outputs have a loss section each instead."""
    if len(targets) > 1:
        return {}
    return {"loss": "cross" if targets[0].class_counts else "mse"}


def heads(targets: Sequence[Target], source: str) -> Iterator[Part]:
    """The layers from the section `source`, which is the one above them, to the outputs."""
    if len(targets) == 1:
        yield _only_head(targets[0])
        return
    for name, target in zip(_output_names(targets), targets, strict=True):
        dense = {"type": "fully_connected", "unit": target.units, "input_layers": source}
        yield Part(f"{name}_head", dense, f'Predicts "{target.columns[0]}".')
        yield Part(f"{name}_output", {"type": "cross_softmax" if target.class_counts else "mse"})


def _only_head(target: Target) -> Part:
    dense = {"type": "fully_connected", "unit": target.units}
    if target.class_counts:
        return Part("classes", {**dense, "activation": "softmax"}, "A probability for each class.")
    return Part("value", dense, "Predictions come back in the label's own units.")


def _output_names(targets: Sequence[Target]) -> list[str]:
    """After the columns, if that tells them apart and no output is another column's namesake."""
    columns = [target.columns[0] for target in targets]
    names = ["_".join(re.findall("[a-z0-9]+", column.lower())) for column in columns]
    taken = {column_key(f"{name}_output") for name in names} & set(map(column_key, columns))
    if all(names) and len(set(names)) == len(names) and not taken:
        return names
    return [f"task{number}" for number in range(1, len(targets) + 1)]
