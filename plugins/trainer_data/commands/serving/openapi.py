"""Describes the routes, from a model's columns."""

from collections.abc import Sequence
from typing import Any

from trainer_data.commands.serving.fields import Field
from trainer_data.commands.serving.requests import TABLE_TYPES

_TEXT = {"type": "string"}
_BYTES = {"schema": {"type": "string", "format": "binary"}}


def document(title: str, fields: Sequence[Field], max_body: int) -> dict[str, Any]:
    required = [field for field in fields if field.required]
    row = _object({field.name: field.schema() for field in fields}, [f.name for f in required])
    bodies: dict[str, Any] = _json(_object({"rows": _array(row)}, ["rows"]))
    if all(field.kind != "file" for field in fields):
        takes_arrays = fields[0].kind == "array"
        bodies |= {name: _BYTES for name in TABLE_TYPES if name.startswith("text") or takes_arrays}
    match [field.kind for field in required]:
        case ["file"]:
            bodies["application/octet-stream"] = _BYTES
        case ["text"]:
            bodies["text/plain"] = {"schema": _TEXT}
    answer = _object({"predictions": _array({"type": "object"}), "warnings": _array(_TEXT)})
    refusal = _object({"error": _TEXT, "field": {"type": ["string", "null"]}})
    predict = {
        "summary": "What `trainer predict` gives for these rows, in their order.",
        "requestBody": {"required": True, "content": bodies},
        "responses": {
            "200": {"description": "The predictions.", "content": _json(answer)},
            "413": {
                "description": f"The body is past {max_body:,} bytes.",
                "content": _json(refusal),
            },
            "4XX": {"description": "The request is wrong.", "content": _json(refusal)},
        },
    }
    health = {"responses": {"200": {"description": "The model is loaded."}}}
    return {
        "openapi": "3.1.0",
        "info": {"title": title, "version": "1"},
        "paths": {"/predict": {"post": predict}, "/health": {"get": health}},
    }


def _object(properties: dict[str, Any], required: Sequence[str] = ()) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(required)}


def _array(items: dict[str, Any]) -> dict[str, Any]:
    return {"type": "array", "items": items}


def _json(schema: dict[str, Any]) -> dict[str, Any]:
    return {"application/json": {"schema": schema}}
