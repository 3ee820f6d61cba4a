"""Reads a folder of documents as a table with one column."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from trainer.api import ColumnType, DataError, DataRequest, Samples, listing
from trainer_data.encoders.cells import Array
from trainer_data.network.stored import stored_columns
from trainer_data.readers.names import column_key
from trainer_data.readers.tables import Table
from trainer_data.sets.files.decoding import refuse_broken, report_broken
from trainer_data.sets.files.options import FolderOptions
from trainer_data.sets.tables.column_types import TEXT, ColumnTypes
from trainer_data.sets.tables.inputs.own import only_document_column
from trainer_data.sets.tables.inputs.typed import TypedInputs
from trainer_data.sets.tables.options import TableOptions


def column_type(request: DataRequest) -> ColumnType:
    """That of a section of `type = columns` that a folder feeds."""
    known, blueprint = stored_columns(request.fitted), request.blueprint
    if len(known) > 1 or any(column.form != "documents" for column in known):
        names = listing(column.name for column in known)
        raise DataError(f"the model takes a table, with the columns {names}.")
    types = ColumnTypes(blueprint.registry, blueprint.settings.column_types)
    return types[known[0].type if known else TEXT]


def read(
    files: Sequence[Path],
    classes: Array | None,
    settings: FolderOptions,
    as_table: TableOptions,
    request: DataRequest,
) -> tuple[Samples, Array]:
    """The inputs, and the files that they are of."""
    texts, kept, broken = [], [], []
    for row, file in enumerate(files):
        try:
            texts.append(read_document(file, settings.encoding))
            kept.append(row)
        except DataError as error:
            broken.append(str(error))
            refuse_broken(broken[0], settings.skip_broken)
    report_broken(broken, len(files))
    content = pa.table({only_document_column(request): pa.array(texts, pa.large_string())})
    table = Table(str(settings.path), content, lambda row: str(files[kept[row]]))
    inputs = TypedInputs(request)
    selection = inputs.select(table, inputs.with_text(as_table, table.names), ())
    train, valid = settings.split(len(kept), None if classes is None else classes[kept])
    samples = inputs.samples(selection, train)
    split = (train, valid) if len(train) < len(kept) else None
    return replace(samples, split=split), np.array(kept)


def has_header(file: Path, request: DataRequest) -> bool:
    """Whether its first line names the model's column, as that of a table does."""
    with file.open(encoding="utf-8-sig", errors="ignore") as text:
        names = re.split(r"[\t,;|]", text.readline(2**16).replace("\0", ""))
    return column_key(only_document_column(request)) in (column_key(n.strip('"\n')) for n in names)


def read_document(file: Path, encoding: str) -> str:
    try:
        return file.read_bytes().decode(encoding).removeprefix("\N{ZERO WIDTH NO-BREAK SPACE}")
    except UnicodeError:
        raise DataError(f"{file} is not {encoding} text. The key encoding names another.") from None
    except OSError as error:
        raise DataError(f"cannot read {file}: {error.strerror}.") from None
