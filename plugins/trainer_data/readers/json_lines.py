"""Reads a file with a JSON object on each line."""

import codecs
import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from trainer.api import DataError
from trainer_data.readers.file_bytes import as_utf8, read_bytes
from trainer_data.readers.frames import from_records
from trainer_data.readers.table_file import TableFile

_LONG_INTEGER = re.compile(rb":\s*-?\d{19,}\s*[,}]")


class JsonLines:
    def __init__(self, file: TableFile) -> None:
        self._file = file

    def read(self) -> pa.Table:
        """The key `b` of a nested object `a` becomes the column `a.b`."""
        try:
            content = _read_with_arrow(self._text())
        except pa.ArrowException:  # Arrow names no line, and takes no key of mixed types.
            content = None
        if content is None:
            return from_records([dict(_flat(self._record(*line))) for line in self._lines()])
        return content

    def locate(self, row: int) -> str:
        line = next(islice(self._lines(), row, None), None)
        return f"{self._file.path}:{line[0]}" if line else f"{self._file.path}, row {row + 1}"

    def _text(self) -> bytes:
        return as_utf8(read_bytes(self._file.path), self._file).removeprefix(codecs.BOM_UTF8)

    def _lines(self) -> Iterator[tuple[int, bytes]]:
        lines = enumerate(self._text().splitlines(), start=1)
        return ((number, line) for number, line in lines if line.strip())

    def _record(self, number: int, line: bytes) -> dict[str, Any]:
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict):
            raise DataError(f"{self._file.path}:{number}: this line is not one JSON object.")
        return record


def _read_with_arrow(text: bytes) -> pa.Table | None:
    """`None` if it has rounded an integer, as it does beyond int64."""
    content = pyarrow.json.read_json(pa.BufferReader(text))
    # Arrow moves a time with an offset to UTC. As text, it is read as in any other file.
    schema = pa.schema(map(_with_times_as_text, content.schema))
    if schema != content.schema:
        options = pyarrow.json.ParseOptions(explicit_schema=schema)
        content = pyarrow.json.read_json(pa.BufferReader(text), parse_options=options)
    while any(map(pa.types.is_struct, content.schema.types)):
        content = content.flatten()
    floats = (column for column in content.columns if pa.types.is_floating(column.type))
    has_huge = any(pc.any(pc.greater_equal(pc.abs(c), 2.0**63)).as_py() for c in floats)
    return None if has_huge and _LONG_INTEGER.search(text) else content


def _with_times_as_text(field: pa.Field) -> pa.Field:
    if pa.types.is_struct(field.type):
        return field.with_type(pa.struct(map(_with_times_as_text, field.type)))
    return field.with_type(pa.string()) if pa.types.is_timestamp(field.type) else field


def _flat(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
