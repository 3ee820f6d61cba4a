"""Reads a `DataFrame` or an Arrow table as a table's file, or finds that its names say nothing."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from trainer.api import DataError, DataRequest, Samples, listing, warn
from trainer_data.encoders.features import Feature
from trainer_data.network.section import is_typed
from trainer_data.readers.frames import are_strings, as_arrow, column_names
from trainer_data.readers.names import column_key
from trainer_data.readers.tables import Table, is_number
from trainer_data.sets.ports import wanted_inputs
from trainer_data.sets.tables import samples as table_samples
from trainer_data.sets.tables.inputs.one_hot import OneHotInput
from trainer_data.sets.tables.inputs.own import only_document_column
from trainer_data.sets.tables.inputs.typed import TypedInputs
from trainer_data.sets.tables.options import TableOptions

_SOURCE = "the DataFrame"
#: The column for labels that come apart, if the config names none.
_LABEL = "(label)"


def read(frame: Any, labels: Any, settings: TableOptions, request: DataRequest) -> Samples | None:
    """`None` if the frame is to be taken as an array."""
    if len(wanted_inputs(request)) != 1 and not is_typed(request.blueprint):
        return None
    settings, inputs = table_samples.completed(settings, request), table_samples.inputs_for(request)
    if labels is not None and not settings.label:
        settings = settings.model_copy(update={"label": (_LABEL,)})
    if are_strings(frame):
        if not isinstance(inputs, TypedInputs):
            return None
        frame = {only_document_column(request): list(frame)}
        settings = inputs.with_text(settings, list(frame))
    if isinstance(inputs, TypedInputs):
        table = typed_table(frame, labels, settings, inputs)
        return table_samples.from_table(table, settings, request, inputs)
    learnt = inputs.known
    features = learnt or [Feature(name) for name in settings.features]
    wanted = [*settings.other_columns, *(feature.name for feature in features)]
    content = as_arrow(frame, wanted, header=settings.header)
    table = _as_table(content, labels, settings)

    could_be_array = not request.needs_labels and _fills_the_input(frame, content, request)
    if could_be_array and _is_numbered(frame):
        return None
    if not all(feature.name in table for feature in features):
        flags = [flag for feature in features for flag in _one_hot(feature, table)]
        if all(flag.name in table for flag in flags):
            settings = settings.model_copy(update={"features": (), "categorical": ()})
            return table_samples.from_table(table, settings, request, OneHotInput(request, flags))
    if could_be_array and _names_allow_array(table, features, settings):
        if missing := [feature.name for feature in learnt or () if feature.name not in table]:
            warn(f"{_SOURCE} lacks {listing(missing)}, so its columns are taken by position.")
        return None
    return table_samples.from_table(table, settings, request, inputs)


def typed_table(frame: Any, labels: Any, settings: TableOptions, inputs: TypedInputs) -> Table:
    wanted = [*settings.other_columns, *inputs.wanted_names(settings)]
    return _as_table(as_arrow(frame, wanted, header=settings.header), labels, settings)


def _as_table(content: pa.Table, labels: Any, settings: TableOptions) -> Table:
    if labels is not None:
        if len(labels) != content.num_rows:
            raise DataError(f"{_SOURCE} has {content.num_rows:,} rows, and y has {len(labels):,}.")
        label = ",".join(settings.label)
        keys = map(column_key, content.column_names)
        content = content.select([n for n, key in enumerate(keys) if key != column_key(label)])
        content = content.append_column(label, as_arrow({label: list(labels)}, (), header=True)[0])
    markers = settings.missing_values
    return Table(_SOURCE, content, lambda row: f"{_SOURCE}, row {row + 1}", missing_values=markers)


def _fills_the_input(frame: Any, content: pa.Table, request: DataRequest) -> bool:
    if not hasattr(frame, "columns"):  # Records have names, or they would be an array.
        return False
    kinds = content.schema.types[: len(column_names(frame))]
    return len(kinds) == wanted_inputs(request)[0].spec.size and all(map(is_number, kinds))


def _is_numbered(frame: Any) -> bool:
    """Whether its columns have the names that pandas or Polars gives to those of an array."""
    return all(name in (place, f"column_{place}") for place, name in enumerate(column_names(frame)))


def _one_hot(feature: Feature, table: Table) -> list[Feature]:
    """A category's flags, under the names that `get_dummies` and `to_dummies` give them."""
    if feature.categories is None or feature.name in table:
        return [feature]
    return [Feature(f"{feature.name}_{category}", mean=0) for category in feature.categories]


def _names_allow_array(table: Table, features: Sequence[Feature], settings: TableOptions) -> bool:
    """Whether none is known, or each number stands in its place among flags of other names."""
    inputs = [feature.name for feature in features]
    if any(name in table and name not in inputs for name in settings.other_columns):
        return False
    if not any(name in table for name in inputs):
        return True
    if all(feature.categories is None or feature.name in table for feature in features):
        return False
    owners = [feature for feature in features for _ in range(feature.width)]
    return all(
        owner.categories is not None or column_key(owner.name) == column_key(name)
        for owner, name in zip(owners, table.names, strict=False)
    )
