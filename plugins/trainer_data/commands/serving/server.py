"""The routes, and the socket."""

import json
import socket
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote_plus

import anyio
import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import Message

from trainer.api import Model, RunError
from trainer_data.commands.serving import openapi
from trainer_data.commands.serving.answers import answer
from trainer_data.commands.serving.fields import Field, fields_of
from trainer_data.commands.serving.requests import TABLE_TYPES, Refusal, Upload, rows_in
from trainer_data.readers.names import column_key


def serve(model: Model, host: str, port: int, max_body: int) -> None:
    app = application(model, max_body)
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise RunError(f"cannot listen on {host}, port {port}: {error.strerror}.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
    print(f"Serving at {url}/predict. Its fields are in {url}/openapi.json.", file=sys.stderr)
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])


def application(model: Model, max_body: int) -> Starlette:
    fields = fields_of(model)
    described = openapi.document(Path(model.blueprint.config.location.file).name, fields, max_body)
    # One at a time: a model uses all the cores itself, and warnings are caught for the process.
    turns = anyio.CapacityLimiter(1)

    async def predict(request: Request) -> Response:
        given = await _given(_limited(request, max_body), fields)
        return _json(await anyio.to_thread.run_sync(answer, model, fields, given, limiter=turns))

    routes = [
        Route("/predict", predict, methods=["POST"]),
        Route("/health", lambda request: _json({"status": "ok"})),
        Route("/openapi.json", lambda request: _json(described)),
    ]
    return Starlette(routes=routes, exception_handlers={Refusal: _refuse, HTTPException: _refuse})


def _limited(request: Request, most: int) -> Request:
    """A body need not say its length, so it is counted as well."""
    refusal, size = Refusal(f"the body is past the limit of {most:,} bytes.", status=413), 0
    if int(request.headers.get("content-length", 0)) > most:
        raise refusal

    async def receive() -> Message:
        nonlocal size
        message = await request.receive()
        size += len(message.get("body", b""))
        if size > most:
            raise refusal
        return message

    return Request(request.scope, receive)


async def _given(request: Request, fields: Sequence[Field]) -> Upload | list[Any]:
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if media_type == "multipart/form-data":
        return await _of_form(request, fields)
    if not (body := await request.body()):
        raise Refusal("the body is empty.", status=400)
    # The latter is what curl says of any body, unless it is told otherwise.
    is_unlabelled = media_type in ("", "application/x-www-form-urlencoded")
    first_key = column_key(unquote_plus(body[:1000].partition(b"=")[0].decode("latin-1")))
    if is_unlabelled and media_type and b"=" in body and first_key in _keys(fields):
        return await _of_form(request, fields)
    if not (media_type.endswith("json") or (is_unlabelled and body.lstrip()[:1] in b"[{")):
        return Upload(body, media_type)
    try:
        document = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise Refusal(f"the body is not valid JSON: {error}.", status=400) from None
    return rows_in(document, fields)


async def _of_form(request: Request, fields: Sequence[Field]) -> Upload | list[Any]:
    """One row or, with nothing beside it, one file."""
    types, row = {suffix: name for name, suffix in TABLE_TYPES.items()}, dict[str, Any]()
    async with request.form() as form:
        for name, part in form.multi_items():
            if name in row:
                raise Refusal(f'a form is one row, and has "{name}" twice.', name)
            if isinstance(part, str):
                row[name] = part
            else:
                suffix = Path(part.filename or "").suffix.lower()
                row[name] = Upload(await part.read(), types.get(suffix, ""))
    match list(row.items()):
        case [(name, Upload() as only)] if column_key(name) not in _keys(fields):
            return only
    return [row]


def _keys(fields: Sequence[Field]) -> set[str]:
    return {column_key(field.name) for field in fields}


def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        error = Refusal(error.detail, status=error.status_code)
    assert isinstance(error, Refusal)
    return _json({"error": str(error), "field": error.field}, error.status)


def _json(document: object, status: int = 200) -> Response:
    return Response(json.dumps(document), status, media_type="application/json")
