"""Surveys some data, and drafts the config that suits its kind."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from trainer.api import ConfigError, Registry, StarterJob, listing
from trainer_data.commands import recipe, windows
from trainer_data.commands.media import recipe as media_recipe
from trainer_data.commands.media import segmentation
from trainer_data.commands.media.folders import survey_folder
from trainer_data.commands.parts import Draft, Part, with_data
from trainer_data.commands.pretraining import Pretraining
from trainer_data.commands.series import recipe as series_recipe
from trainer_data.commands.series.survey import survey_series, with_axes
from trainer_data.commands.survey.results import Survey
from trainer_data.commands.survey.tables import survey_table
from trainer_data.encoders.types import Category, Number
from trainer_data.sets.kinds import Csv
from trainer_data.sets.tables.column_types import ColumnTypes


def drafts_for(
    data: Path,
    label: Sequence[str],
    task: str | None,
    keys: Mapping[str, Any],
    pretraining: Pretraining,
    registry: Registry,
) -> Iterator[Draft | ConfigError]:
    """One, unless a pretrained model could be meant for columns of several types.

    `keys` are those of `[train_set]` that the user has set.
    """
    if data.is_dir() and not Csv.reads(data):
        if label or task == "regression" or "forecast" in keys:
            raise ConfigError(f"the subfolders of {data} are its classes. It takes no other label.")
        if sections := segmentation.find_sections(data, keys):
            pretraining.refuse_for("masks")
            return iter([segmentation.draft(sections)])
        return _of_samples(survey_folder(data, keys, registry), pretraining)
    if not (label or task or {"label", "forecast"} & keys.keys()) and (
        draft := _of_document(data, keys, pretraining, registry)
    ):
        return iter([draft])
    if "forecast" not in keys:
        keys = with_axes(data, label, keys) if "window" in keys else keys
        return _of_samples(survey_table(data, label, task, keys, registry), pretraining)
    if task == "classification":
        raise ConfigError("--forecast predicts amounts. For classes, --set train_set.window=ROWS.")
    pretraining.refuse_for("a forecast")
    survey = survey_series(data, label, keys)
    findings = [*survey.reasons, *series_recipe.hints(survey)]
    parts = series_recipe.settings(survey), series_recipe.layers(survey)
    return iter([Draft(survey.summary, findings, *map(list, parts))])


def _of_document(
    file: Path, keys: Mapping[str, Any], pretraining: Pretraining, registry: Registry
) -> Draft | None:
    """For one file without a label, from the column type that reads such files."""
    kinds = (kind for kind in ColumnTypes(registry).askable() if kind.reads == "documents")
    kind = next((kind for kind in kinds if file.suffix.lower() in kind.suffixes), None)
    if kind is None:
        return None
    size = file.stat().st_size
    starter = kind.starter(StarterJob(kind.name, None, [str(file)], 1, None, False, *pretraining))
    settings = list(with_data(starter.settings, {"train_set": keys}, ()))
    hint = "If it is a table, say what to predict with --label."
    summary = f"a language model for {size:,} bytes of {kind.name}"
    return Draft(summary, [hint], settings, starter.layers) if starter.layers else None


def _of_samples(survey: Survey, pretraining: Pretraining) -> Iterator[Draft | ConfigError]:
    if not survey.media:
        pretraining.refuse_for("a table without a column of text or images")
        kind = windows if survey.input_shape else recipe
        yield _draft(survey, list(kind.settings(survey)), list(kind.layers(survey)))
    for name in dict.fromkeys(medium.type.name for medium in survey.media):
        try:
            yield _draft(survey, *media_recipe.sections(survey, pretraining, name))
        except ConfigError as error:
            yield error


def _draft(survey: Survey, settings: Sequence[Part], layers: Sequence[Part]) -> Draft:
    settings = list(with_data(settings, survey.sections, survey.reasons))
    return Draft(_summarize(survey), list(_findings(survey)), settings, layers)


def _summarize(survey: Survey) -> str:
    goals = (f"{t.units} classes" if t.class_counts else "regression" for t in survey.targets)
    count = len(survey.columns)
    inputs = list(dict.fromkeys(f"{medium.type.name} data" for medium in survey.media))
    if survey.input_shape:
        inputs.append(":".join(map(str, survey.input_shape)))
    elif count:
        inputs.append(f"{count:,} {'columns' if count > 1 else 'column'}")
    return f"{survey.samples:,} samples of {' and '.join(inputs)}, {' and '.join(goals)}"


def _findings(survey: Survey) -> Iterator[str]:
    """What was decided about columns, for the user to check."""
    by_type: dict[str, list[str]] = {}
    for medium in (medium for medium in survey.media if medium.column):
        by_type.setdefault(medium.type.name, []).append(f'"{medium.column}"')
    for column in survey.columns:
        count = f" ({column.distinct:,})" if column.type == Category.name else ""
        by_type.setdefault(column.type, []).append(f'"{column.name}"{count}')
    for kind, names in by_type.items():
        if kind != Number.name:
            yield f"Read as {kind}: {listing(names, 30)}."
    yield from survey.reasons
    yield from survey.hints
