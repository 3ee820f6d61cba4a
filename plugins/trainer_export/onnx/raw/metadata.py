"""What a program needs to know to use a raw file by itself."""

import json
from typing import Any

from trainer.api import Loss, TableColumn
from trainer_export.onnx.raw.table import RawTable
from trainer_export.onnx.runtime import COLUMNS, OUTPUTS

_DATE_UNIT = "seconds from 1970-01-01 00:00 to the local clock time, without its UTC offset"


def describe(table: RawTable) -> dict[str, str]:
    found = {COLUMNS: list(map(_column, table.columns.values())), OUTPUTS: _outputs(table)}
    return {key: json.dumps(value, ensure_ascii=False) for key, value in found.items()}


def _column(column: TableColumn) -> dict[str, Any]:
    entry = {"name": column.name, "form": column.form}
    if column.form == "dates":
        return entry | {"unit": _DATE_UNIT}
    if column.form != "text":
        return entry
    no_category = column.unknown, column.ids.get("")
    return entry | {"categories": [w for w, id in column.ids.items() if id not in no_category]}


def _outputs(table: RawTable) -> list[dict[str, Any]]:
    blueprint, learnt = table.model.blueprint, table.model.data.preprocessing()
    fitted = learnt.fitted or {}
    labelled, columns = [port.name for port in blueprint.labels], list(fitted.get("labels", ()))
    # One output has all the label columns, and several have one each.
    shares = [columns] if len(labelled) == 1 else [[column] for column in columns]
    labels = dict(zip(labelled, shares, strict=False))
    entries = []
    for name, port in zip(table.outputs, blueprint.outputs, strict=True):
        end = blueprint.graph[port.ref.node].layer
        entries.append(
            {
                "name": name,
                "task": learnt.tasks.get(
                    port.name, end.task if isinstance(end, Loss) else "values"
                ),
                "labels": labels.get(port.name, []),
                "classes": list(table.model.data.classes_of(port.name)),
            }
        )
    return entries
