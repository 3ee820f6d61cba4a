"""Joins what the column types write for their columns, with the other columns and the heads."""

import re
from collections.abc import Iterator, Sequence

from trainer.api import Starter, StarterJob
from trainer_data.commands import recipe
from trainer_data.commands.parts import Part, heads, loss_key
from trainer_data.commands.pretraining import Pretraining
from trainer_data.commands.survey.results import Medium, Survey

_WIDTH = 64


def sections(
    survey: Survey, pretraining: Pretraining, pretrained_type: str
) -> tuple[list[Part], list[Part]]:
    """The settings and the layers. The columns of one type are given the pretrained model."""
    starters = {}
    for medium, name in zip(survey.media, _section_names(survey.media), strict=True):
        own = pretraining if medium.type.name == pretrained_type else Pretraining()
        starters[name] = medium, medium.type.starter(_job(survey, medium, name, own))
    # The settings of the costliest branch come first, and count.
    ranked = sorted(starters.values(), key=lambda pair: _rank(pair[0], pretrained_type))
    branches = [starter for _, starter in ranked if starter.layers]
    if not branches:
        return list(recipe.settings(survey)), list(recipe.layers(survey))
    has_company = bool(survey.columns) or len(branches) < len(starters)
    settings = _merged([*(starter for _, starter in ranked), Starter([*_defaults(survey)])])
    return settings, list(_layers(survey, branches, has_company))


def _job(survey: Survey, medium: Medium, section: str, pretraining: Pretraining) -> StarterJob:
    has_classes = any(target.class_counts for target in survey.targets)
    return StarterJob(
        *(section, medium.column, medium.cells, survey.samples),
        "classes" if has_classes else "values",
        bool(survey.columns),
        *pretraining,
    )


def _rank(medium: Medium, pretrained_type: str) -> tuple[bool, bool]:
    return medium.type.name != pretrained_type, medium.type.reads != "files"


def _section_names(media: Sequence[Medium]) -> list[str]:
    """After the types if that tells them apart, or else after the columns too."""
    kinds = [medium.type.name for medium in media]
    if len(set(kinds)) == len(kinds):
        return kinds
    words = [re.findall("[a-z0-9]+", (medium.column or "").lower()) for medium in media]
    names = ["_".join([kind, *own]) for kind, own in zip(kinds, words, strict=True)]
    if len(set(names)) == len(names):
        return names
    return [f"{kind}{number}" for number, kind in enumerate(kinds, start=1)]


def _defaults(survey: Survey) -> Iterator[Part]:
    yield Part("model", loss_key(survey.targets))
    has_amounts = not all(target.class_counts for target in survey.targets)
    scaling = {"standardize": True} if has_amounts else {}
    yield Part(
        "train_set", {"validation_split": recipe.validation_split(survey.samples), **scaling}
    )


def _merged(starters: Sequence[Starter]) -> list[Part]:
    """What an earlier one says of a key stands, and so does its optimizer and its schedule."""
    merged = {part.name: part for part in starters[0].settings}
    for part in (part for starter in starters[1:] for part in starter.settings):
        first = merged.get(part.name, part)
        if part.name not in ("optimizer", "scheduler"):
            added = {key: value for key, value in part.values.items() if key not in first.values}
            merged[part.name] = first._replace(values={**first.values, **added})
    return sorted(merged.values(), key=lambda part: "." in part.name)


def _layers(survey: Survey, branches: Sequence[Starter], has_company: bool) -> Iterator[Part]:
    ends = [branch.layers[-1].name for branch in branches]
    yield from (part for branch in branches for part in branch.layers)
    dense = {"unit": _WIDTH, "activation": "relu"}
    if has_company:
        yield Part("features", {"type": "columns", **dense}, "The other columns.")
        ends.append("features")
    if len(ends) > 1:
        yield Part("joined", {"type": "concat", "axis": 3, "input_layers": ends})
        yield Part("hidden", {"type": "fully_connected", **dense})
    yield from heads(survey.targets, "hidden" if len(ends) > 1 else ends[0])
