"""Fits a table to a model: its features to the inputs, and its labels to the outputs."""

from collections.abc import Sequence
from dataclasses import replace

from trainer.api import ConfigError, DataRequest, Samples, TableColumn
from trainer_data.encoders.cells import Array, marker_numbers
from trainer_data.network.section import is_typed
from trainer_data.readers.tables import Table, open_table
from trainer_data.sets.tables.features import how_it_was_read
from trainer_data.sets.tables.inputs.one_hot import OneHotInput
from trainer_data.sets.tables.inputs.typed import TypedInputs
from trainer_data.sets.tables.labels import label_columns, read_labels
from trainer_data.sets.tables.options import TableOptions

Inputs = OneHotInput | TypedInputs


def read(settings: TableOptions, request: DataRequest) -> Samples:
    table, settings = open_file(settings, request)
    return from_table(table, settings, request, inputs_for(request))


def open_file(settings: TableOptions, request: DataRequest) -> tuple[Table, TableOptions]:
    """The table, and its completed keys."""
    is_given = all(settings is not own for own in request.blueprint.settings.data_sets.values())
    settings, fitted = completed(settings, request), request.fitted or {}
    table = open_table(
        settings.file_in(request.blueprint, is_given=is_given),
        decimals_as_text=_learnt_decimals_as_text(request),
        # A run that was stored without `tidy` has learnt from any totals, and resumes with them.
        every_row="features" in fitted and "tidy" not in fitted,
    )
    return table, settings


def inputs_for(request: DataRequest) -> Inputs:
    return TypedInputs(request) if is_typed(request.blueprint) else OneHotInput(request)


def table_columns(settings: TableOptions, request: DataRequest) -> list[TableColumn]:
    columns = inputs_for(request).table_columns(settings) if request.fitted else ()
    return [_with_markers(column, settings.missing_values) for column in columns]


def _with_markers(column: TableColumn, markers: Sequence[str]) -> TableColumn:
    if column.form == "dates":  # They have theirs, which depend on their order of day and month.
        return column
    if column.form != "text":
        return replace(column, markers=marker_numbers(markers))
    missing = dict.fromkeys(markers, column.ids.get("", column.unknown))
    return replace(column, ids={**column.ids, **missing})


def from_table(
    table: Table, settings: TableOptions, request: DataRequest, inputs: Inputs
) -> Samples:
    return samples_and_rows(table, settings, request, inputs)[0]


def samples_and_rows(
    table: Table, settings: TableOptions, request: DataRequest, inputs: Inputs
) -> tuple[Samples, Array]:
    """With the row that each sample starts in."""
    if not (request.labels or settings.label):
        settings = _without_horizon(settings)
    label_names: list[str] = []
    if request.needs_labels and request.labels:
        label_names = label_columns(table, settings.label, request.labels)
    selection = inputs.select(table, settings, label_names)
    labels = read_labels(selection, request) if label_names else {}
    first = next(iter(labels.values()), None)
    split = selection.split(first.values if first and first.classes else None)
    samples = inputs.samples(selection, split.train)
    samples = replace(
        samples,
        labels={name: label.values for name, label in labels.items()} or None,
        classes=first.classes if first else [],
        fitted={**samples.fitted, **how_it_was_read(selection.cells, label_names)},
        other_classes={name: label.classes for name, label in list(labels.items())[1:]},
        weights=selection.weights(),
        split=(split.train, split.valid) if len(split.train) < len(selection.starts) else None,
        held_out=split.held_out,
        row_keys=selection.row_keys if settings.held_fold() else None,
        names=selection.sample_names() or samples.names,
    )
    return selection.completed(samples), selection.starts


def _without_horizon(settings: TableOptions) -> TableOptions:
    if "horizon" in settings.model_fields_set and settings.horizon:
        raise ConfigError("horizon needs a label, and the model takes none.", "horizon")
    return settings.model_copy(update={"horizon": 0})


def _learnt_decimals_as_text(request: DataRequest) -> bool:
    """A run that was stored without `typed` may have weights that expect 1637 for 1.637."""
    training = request.blueprint.settings.data_sets.get("train_set")
    from_parquet = isinstance(training, TableOptions) and str(training.path).lower().endswith(
        ".parquet"
    )
    return from_parquet and bool(request.fitted and "typed" not in request.fitted)


def completed(settings: TableOptions, request: DataRequest) -> TableOptions:
    """With the keys that it leaves open taken from the training set."""
    training = request.blueprint.settings.data_sets.get("train_set")
    if not isinstance(training, TableOptions):
        return settings.with_training_keys(request)
    keys = training.model_fields_set - settings.model_fields_set - {"validation_split"}
    return settings.model_copy(update={key: getattr(training, key) for key in keys})
