"""Reads a file with a JSON object on each line."""

import codecs
import json
from collections.abc import Iterator
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.json

from trainer.api import DataError
from trainer_data.readers.file_bytes import as_utf8, read_bytes
from trainer_data.readers.frames import from_records
from trainer_data.readers.table_file import TableFile


class JsonLines:
    def __init__(self, file: TableFile) -> None:
        self._file = file

    def read(self) -> pa.Table:
        """The key `b` of a nested object `a` becomes the column `a.b`."""
        try:
            content = pyarrow.json.read_json(pa.BufferReader(self._text()))
        except pa.ArrowException:  # Arrow names no line, and takes no key of mixed types.
            content = from_records([self._record(*line) for line in self._lines()])
        while any(map(pa.types.is_struct, content.schema.types)):
            content = content.flatten()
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
