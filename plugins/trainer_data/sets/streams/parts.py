"""Finds the files that a pattern names, and reads them a piece at a time."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet

from trainer.api import DataError, warn
from trainer_data.readers import parquet
from trainer_data.readers.suffixes import PARQUET_SUFFIXES, has_suffix, is_hidden
from trainer_data.readers.table_file import NoRows, TableFile
from trainer_data.readers.tables import Table, open_table

#: Of a Parquet file, about so many cells are read at a time. Any other file is read whole.
_CELLS = 2**22


class Piece(NamedTuple):
    file: TableFile
    #: For Parquet, some row groups and the rows before them.
    groups: Sequence[int] = ()
    skipped: int = 0
    #: What folders such as `year=2024` say of all its rows.
    constants: Sequence[Sequence[str]] = ()


class Chunk(NamedTuple):
    table: Table
    part: Path
    #: The number of its first row in the part.
    first: int


def pieces_of(file: TableFile) -> list[Piece]:
    root = next(folder for folder in file.path.absolute().parents if folder.is_dir())
    matches = root.glob(str(file.path.absolute().relative_to(root)))
    shown = (
        p for p in matches if p.is_file() and not any(map(is_hidden, p.relative_to(root).parts))
    )
    parts = sorted(shown, key=parquet.numbers_by_value)
    if not parts:
        raise DataError(f"no file matches {file.path}.")
    return [piece for part in parts for piece in _pieces(file._replace(path=part), root)]


def chunks_of(pieces: Iterable[Piece]) -> Iterator[Chunk]:
    """The next is read while this one is used."""
    chunks = (_completed(chunk, piece) for piece in pieces for chunk in _chunks(piece))
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, chunks, None)
        while chunk := coming.result():
            coming = reader.submit(next, chunks, None)
            yield chunk


def _pieces(file: TableFile, root: Path) -> Iterator[Piece]:
    folders = file.path.parent.relative_to(root).parts
    constants = [folder.split("=", 1) for folder in folders if "=" in folder]
    if not has_suffix(file.path, PARQUET_SUFFIXES):
        yield Piece(file, constants=constants)
        return
    with parquet.reading(file.path):
        layout = pyarrow.parquet.read_metadata(file.path)
    sizes = (layout.row_group(group).num_rows for group in range(layout.num_row_groups))
    ends, first = list(accumulate(sizes, initial=0)), 0
    for end in range(1, len(ends)):
        rows = ends[end] - ends[first]
        if rows and (rows * layout.num_columns >= _CELLS or end == len(ends) - 1):
            yield Piece(file, range(first, end), ends[first], constants)
            first = end


def _chunks(piece: Piece) -> Iterator[Chunk]:
    path, first = piece.file.path, piece.skipped
    if not piece.groups:
        try:
            yield Chunk(open_table(piece.file), path, 0)
        except NoRows as error:
            warn(f"{error} It is left out.")
        return
    with (
        parquet.reading(path),
        pyarrow.parquet.ParquetFile(path, buffer_size=2**16, pre_buffer=False) as source,
    ):
        rows = max(1, _CELLS // source.metadata.num_columns)
        for batch in source.iter_batches(rows, list(piece.groups), use_threads=False):
            content = pa.Table.from_batches([batch])
            yield Chunk(_as_table(content, piece.file, first), path, first)
            first += len(batch)


def _completed(chunk: Chunk, piece: Piece) -> Chunk:
    for name, value in piece.constants:
        chunk.table.add_constant(name, value)
    return chunk


def _as_table(content: pa.Table, file: TableFile, first: int) -> Table:
    def locate(row: int) -> str:
        return f"{file.path}, row {first + row + 1}"

    return Table(str(file.path), content, locate, missing_values=file.missing_values)
