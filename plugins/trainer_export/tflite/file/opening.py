"""Reads a user's file."""

from pathlib import Path

from trainer.api import DataError
from trainer_export.tflite.dialects import Dialect
from trainer_export.tflite.file import schema
from trainer_export.tflite.file.program import Program


def open_file(path: Path, dialect: Dialect) -> tuple[bytes, Program]:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise DataError(f"cannot read {path}: {error.strerror}.") from None
    if content[4:8] != dialect.identifier:
        raise DataError(f"{path} is not a {dialect.title} file.")
    try:
        return content, schema.read(content)
    except Exception as error:  # A flatbuffer is read without checks, and fails in any way.
        raise damaged(path, dialect) from error


def damaged(path: Path, dialect: Dialect) -> DataError:
    return DataError(f"{path} is not a valid {dialect.title} file: it is damaged or cut short.")
