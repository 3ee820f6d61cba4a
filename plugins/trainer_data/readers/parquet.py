"""Reads a Parquet file, or a folder of its parts."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet

from trainer.api import DataError
from trainer_data.readers.suffixes import parquet_parts

MAGIC = b"PAR1"


def read_file(path: Path, content: bytes) -> pa.Table:
    with reading(path):
        return pyarrow.parquet.ParquetFile(pa.BufferReader(content)).read()


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise DataError(f"{path} is not a whole Parquet file: {error}") from None


def read_folder(folder: Path) -> pa.Table:
    """The parts in the order of their numbers. A subfolder `KEY=VALUE` gives the column `KEY`."""
    from pyarrow.dataset import dataset  # It loads pandas, which is slow.

    if (folder / "_delta_log").exists():
        raise DataError(
            f"{folder} is a Delta table, whose files also hold rows that were deleted. "
            "Save its present rows as Parquet."
        )
    parts = [str(part) for part in sorted(parquet_parts(folder), key=numbers_by_value)]
    if not parts:
        raise DataError(f"{folder} is a folder, and holds no .parquet files.")
    where = {"partitioning": "hive", "partition_base_dir": str(folder)}
    try:
        # Left to itself, Arrow would read only the columns that the first part has.
        first = dataset(parts, **where)
        schemas = [first.schema, *(part.physical_schema for part in first.get_fragments())]
        schema = pa.unify_schemas(schemas, promote_options="permissive")
        return dataset(parts, schema, **where).to_table()
    except (pa.ArrowException, OSError) as error:
        raise DataError(f"the parts in {folder} do not make one table: {error}") from None


def decimals_as_text(content: pa.Table) -> pa.Table:
    fields = [
        f.with_type(pa.string()) if pa.types.is_decimal(f.type) else f for f in content.schema
    ]
    return content.cast(pa.schema(fields))


def numbers_by_value(path: Path) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.as_posix())
