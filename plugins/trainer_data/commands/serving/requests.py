"""Stores a request as the files that `predict` reads. No name or path is the client's."""

import base64
import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from trainer.api import listing
from trainer_data.commands.serving.fields import Field
from trainer_data.readers.names import column_key

#: Not those that are compressed, whose size says nothing of what they hold.
TABLE_TYPES = {"text/csv": ".csv", "text/tab-separated-values": ".tsv", "application/x-npy": ".npy"}


class Refusal(Exception):
    def __init__(self, message: str, field: str | None = None, status: int = 422) -> None:
        super().__init__(message)
        self.field, self.status = field, status


class Upload(NamedTuple):
    content: bytes
    media_type: str


def rows_in(document: Any, fields: Sequence[Field]) -> list[Any]:
    """Of `{"rows": [...]}`, a list, or one row. With one field, a row may be its bare value."""
    if isinstance(document, Mapping) and "rows" in document:
        is_field = any(field.name == "rows" for field in fields)
        inner = document["rows"]
        are_rows = isinstance(inner, list) and all(isinstance(row, Mapping) for row in inner)
        document = inner if are_rows or not is_field else document
    rows = document if isinstance(document, list) else [document]
    if not rows:
        raise Refusal("the request has no rows.", "rows")
    return [row if isinstance(row, Mapping) else {_only(fields).name: row} for row in rows]


def stored(given: Upload | list[Any], fields: Sequence[Field], folder: Path) -> Path:
    if not isinstance(given, Upload):
        return _stored_rows(given, fields, folder)
    takes_files = any(field.kind == "file" for field in fields)
    if given.media_type in TABLE_TYPES and not takes_files:
        (file := folder / f"rows{TABLE_TYPES[given.media_type]}").write_bytes(given.content)
        return file
    if given.media_type in TABLE_TYPES:
        raise Refusal("a table would name files. Send their content instead.", status=415)
    return _stored_rows([{_only(fields).name: given}], fields, folder)


def _only(fields: Sequence[Field]) -> Field:
    required = [field for field in fields if field.required]
    if len(required) != 1:
        names = listing(field.name for field in required or fields)
        raise Refusal(f"a row is an object, with the fields {names}.", "rows")
    return required[0]


def _stored_rows(rows: Sequence[Mapping[str, Any]], fields: Sequence[Field], folder: Path) -> Path:
    rows = [_checked(row, number, fields) for number, row in enumerate(rows, start=1)]
    if fields[0].kind == "array":
        arrays = {
            field.name: _stacked([row[field.name] for row in rows], field) for field in fields
        }
        np.savez(file := folder / "rows.npz", **arrays)
        return file
    for index, field in enumerate(fields):
        for number, row in enumerate(rows, start=1) if field.kind == "file" else ():
            file = folder / f"{number}.{index}{field.suffix}"
            file.write_bytes(row[field.name])
            row[field.name] = str(file)
    if [field.kind for field in fields] == ["file"]:
        return folder
    (file := folder / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)), encoding="ascii")
    return file


def _checked(row: Mapping[str, Any], number: int, fields: Sequence[Field]) -> dict[str, Any]:
    cells: dict[str, Any] = {}
    for name, value in row.items():
        if column_key(name) in cells:
            raise Refusal(f'row {number} has "{name}" twice, in other spellings.', name)
        cells[column_key(name)] = value
    # Only a series, whose columns are not known here, has fields that are all optional.
    result = {} if any(field.required for field in fields) else dict(cells)
    for field in fields:
        if (key := column_key(field.name)) in cells:
            try:
                result.pop(key, None)
                result[field.name] = _value(cells[key], field)
            except ValueError as error:
                raise Refusal(f'row {number}: "{field.name}" {error}.', field.name) from None
        elif field.required:
            raise Refusal(f'row {number} lacks "{field.name}".', field.name)
    return result


def _value(given: Any, field: Field) -> Any:
    """Raises a `ValueError` whose text follows the field's name."""
    try:
        if isinstance(given, Upload):
            given = given.content if field.kind == "file" else given.content.decode("utf-8-sig")
        if field.kind == "file":
            is_content = isinstance(given, bytes)
            return given if is_content else base64.b64decode("".join(given.split()), validate=True)
        if field.kind == "array":
            return np.array(given).astype(np.float64, casting="same_kind")
    except (AttributeError, TypeError, ValueError):
        wanted = {"file": "a file's content in base64", "array": "an array of numbers"}
        raise ValueError(f"must be {wanted.get(field.kind, 'text in UTF-8')}") from None
    if isinstance(given, list | Mapping):
        raise ValueError("must be one value")
    return _number(given) if field.kind == "numbers" else given


def _number(given: Any) -> Any:
    """One cell cannot show which decimal mark it has, as a file's can. Words may mark a gap."""
    if isinstance(given, bool) or (isinstance(given, str) and "," in given):
        raise ValueError("must be a number, with a decimal point and no separators")
    is_decimal = isinstance(given, str) and re.fullmatch(r"\s*[-+]?\d*\.\d+\s*", given)
    return float(given) if is_decimal else given


def _stacked(arrays: Sequence[Any], field: Field) -> Any:
    assert field.port
    shape, padding = field.port.shape, field.port.padding
    stacked = np.full((len(arrays), int(np.prod(shape))), padding or 0, np.float64)
    for number, (row, array) in enumerate(zip(stacked, arrays, strict=True), start=1):
        lengths, wanted = ([n for n in each if n != 1] for each in (array.shape, shape))
        is_shorter = padding is not None and array.size < row.size and array.shape[1:] == shape[1:]
        if not (lengths in (wanted, [row.size]) or is_shorter) or not np.isfinite(array).all():
            message = f'row {number}: "{field.name}" must be {list(shape)} finite numbers.'
            raise Refusal(message, field.name)
        row[: array.size] = array.ravel()
    return stacked.reshape(-1, *shape)
