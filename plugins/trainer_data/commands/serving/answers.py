"""Predicts for a request, as `trainer predict` would for a file."""

import re
import tempfile
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from trainer.api import ConfigError, DataError, Model, TrainerWarning
from trainer_data.commands.predicting import tables
from trainer_data.commands.serving.fields import Field
from trainer_data.commands.serving.requests import Refusal, Upload, stored

MOST_VALUES = 10_000_000
#: A client cannot change the config.
_ADVICE = re.compile(r" (If [^.]*, set|Fill it in, or set|To go on without)\b.*", re.DOTALL)


def answer(model: Model, fields: Sequence[Field], given: Upload | list[Any]) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", TrainerWarning)
        try:
            predictions = _predictions(model, stored(given, fields, Path(folder)))
        except (ConfigError, DataError) as error:
            message = _in_terms_of_rows(str(error), folder, fields)
            named = (field.name for field in fields if f'"{field.name}"' in message)
            raise Refusal(
                message, next(named, fields[0].name if len(fields) == 1 else None)
            ) from None
    said = (str(each.message) for each in caught if each.category is TrainerWarning)
    doubts = [_in_terms_of_rows(doubt, folder, fields) for doubt in said]
    files = [field.name for field in fields if field.kind == "file"]
    if files and not isinstance(given, Upload) and len(predictions) < len(given):
        raise Refusal(" ".join(doubts), files[0])  # Skipping a file would shift the other rows.
    columns = {name: _plain(values) for name, values in tables.as_records(predictions).items()}
    return {
        "predictions": [
            dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
        ],
        "warnings": doubts,
    }


def _predictions(model: Model, path: Path) -> tables.Predictions:
    samples = model.data.read_file(path, labelled=False)
    feed = model.data.feed(samples, labelled=False)
    if len(feed) * sum(port.spec.size for port in model.blueprint.outputs) > MOST_VALUES:
        message = f"the answer would be past the limit of {MOST_VALUES:,} values. Send fewer rows."
        raise Refusal(message, "rows", status=413)
    with warnings.catch_warnings(action="ignore"):  # Rows need no id: they keep their order.
        keys = {} if path.is_dir() else tables.keys_of(samples, model.blueprint, path)
    return tables.described(
        model, model.predict(feed), {k: v for k, v in keys.items() if k != "sample"}
    )


def _in_terms_of_rows(message: str, folder: str, fields: Sequence[Field]) -> str:
    def of_file(match: re.Match[str]) -> str:
        return f'"{fields[int(match[2])].name}" of row {match[1]}'

    message = _ADVICE.sub("", message)
    inside = re.escape(folder) + r"[/\\]"
    message = re.sub(inside + r"rows\.jsonl(?::|, line )(\d+)", r"row \1", message)
    message = re.sub(inside + r"(\d+)\.(\d+)\.\w+", of_file, message)
    return re.sub(f"{inside}rows\\.\\w+|{re.escape(folder)}", "the request", message)


def _plain(values: Any) -> list[Any]:
    """JSON has no NaN, and no dates."""
    values = np.asarray(values)
    if values.dtype.kind == "f":
        return list(np.where(np.isfinite(values), values, np.array(None)).tolist())
    return list((values.astype(str) if values.dtype.kind == "M" else values).tolist())
