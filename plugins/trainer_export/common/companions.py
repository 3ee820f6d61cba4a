"""The files that an exported model needs beside it, such as a tokenizer."""

import re
import sys
from pathlib import Path

from trainer.api import Model, write_atomically


def write_beside(model: Model, path: Path) -> None:
    for other, text in _files_beside(model, path).items():
        write_atomically(other, text)
        print(f"Wrote {other}.", file=sys.stderr)


def _files_beside(model: Model, path: Path) -> dict[Path, str]:
    """`NAME.tokenizer.json`, or `NAME.INPUT.tokenizer.json` and `NAME.COLUMN...` for several."""
    ports = model.blueprint.for_prediction.inputs
    inputs = [port.name for port in ports if port.reads or port.raw]
    columns = [c for c in (model.data.table_columns() if inputs else ()) if c.input in inputs]
    owners = [column for column in columns if column.companions]
    for marks in ([""] * len(owners), [c.input for c in owners], [c.name for c in owners]):
        marks = ["_".join(re.findall(r"\w+", mark.lower())) for mark in marks]
        if len(set(marks)) == len(marks):
            break
    else:
        marks = [str(number) for number in range(1, len(owners) + 1)]
    return {
        path.with_name(".".join(filter(None, [path.stem, mark, name]))): text
        for mark, column in zip(marks, owners, strict=True)
        for name, text in column.companions.items()
    }
