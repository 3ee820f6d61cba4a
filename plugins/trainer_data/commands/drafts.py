"""Surveys some data, and drafts the config that suits its kind."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from trainer.api import ConfigError, Registry, listing
from trainer_data.commands import recipe, starter
from trainer_data.commands.parts import Draft, Part
from trainer_data.commands.series import recipe as series_recipe
from trainer_data.commands.series.survey import survey_series, with_axes
from trainer_data.commands.survey.folders import survey_folder
from trainer_data.commands.survey.results import Survey
from trainer_data.commands.survey.tables import survey_table
from trainer_data.encoders.types import Category, Number
from trainer_data.sets.kinds import Csv


def draft_for(
    data: Path, label: Sequence[str], task: str | None, keys: Mapping[str, Any], registry: Registry
) -> Draft:
    """`keys` are those of `[train_set]` that the user has set."""
    if data.is_dir() and not Csv.reads(data):
        if label or task == "regression" or "forecast" in keys:
            raise ConfigError(f"the subfolders of {data} are its classes. It takes no other label.")
        return _of_samples(survey_folder(data, keys))
    if "forecast" not in keys:
        keys = with_axes(data, label, keys) if "window" in keys else keys
        return _of_samples(survey_table(data, label, task, keys, registry))
    if task == "classification":
        raise ConfigError("--forecast predicts amounts. For classes, --set train_set.window=ROWS.")
    survey = survey_series(data, label, keys)
    parts = series_recipe.settings(survey), series_recipe.layers(survey)
    return Draft(survey.summary, [*survey.reasons, *series_recipe.hints(survey)], *map(list, parts))


def _of_samples(survey: Survey) -> Draft:
    kind = starter if survey.input_shape else recipe
    settings = list(_with_data(kind.settings(survey), survey))
    return Draft(_summarize(survey), list(_findings(survey)), settings, list(kind.layers(survey)))


def _summarize(survey: Survey) -> str:
    goals = (f"{t.units} classes" if t.class_counts else "regression" for t in survey.targets)
    if survey.input_shape:
        size = ":".join(map(str, survey.input_shape))
    else:
        size = f"{len(survey.columns):,} {'columns' if len(survey.columns) > 1 else 'column'}"
    return f"{survey.samples:,} samples of {size}, {' and '.join(goals)}"


def _findings(survey: Survey) -> Iterator[str]:
    """What was decided about columns, for the user to check."""
    by_type: dict[str, list[str]] = {}
    for column in survey.columns:
        count = f" ({column.distinct:,})" if column.type == Category.name else ""
        by_type.setdefault(column.type, []).append(f'"{column.name}"{count}')
    for kind, names in by_type.items():
        if kind != Number.name:
            yield f"Read as {kind}: {listing(names, 30)}."
    yield from survey.reasons
    yield from survey.hints


def _with_data(settings: Iterator[Part], survey: Survey) -> Iterator[Part]:
    """The survey's sections take the place of `train_set`, whose keys are their defaults."""
    for part in settings:
        if part.name != "train_set":
            yield part
            continue
        own = survey.sections[part.name]
        defaults = {key: value for key, value in part.values.items() if key not in own}
        yield Part(part.name, {**own, **defaults}, "\n".join([part.comment, *survey.reasons]))
        yield from (Part(name, keys) for name, keys in survey.sections.items() if name != part.name)
