"""What a row of a request holds."""

from dataclasses import dataclass
from typing import Any, Literal

from trainer.api import Model, Port, TableColumn
from trainer_data.network.series.sections import takes_history
from trainer_data.readers.suffixes import IMAGE_SUFFIXES
from trainer_data.sets.files.options import FolderOptions
from trainer_data.sets.tables.column_types import TEXT
from trainer_data.sets.tables.options import TableOptions

Kind = Literal["numbers", "text", "dates", "cell", "file", "array"]

_KINDS: dict[object, Kind] = {"numbers": "numbers", "text": "text", "dates": "dates"}
_SCHEMAS: dict[Kind, dict[str, Any]] = {
    "numbers": {"type": ["number", "null"]},
    "text": {"type": ["string", "null"]},
    "dates": {"type": ["string", "null"], "description": "A date or a time, as in ISO 8601."},
    "cell": {"type": ["string", "number", "null"]},
    "file": {"type": "string", "contentEncoding": "base64", "description": "A file's content."},
}


@dataclass(frozen=True)
class Field:
    name: str
    kind: Kind
    required: bool = True
    #: For a file or an array, the input that it goes to.
    port: Port | None = None
    examples: tuple[str, ...] = ()

    @property
    def suffix(self) -> str:
        """A file's decoder goes by its content, so any suffix that it reads will do."""
        reads = self.port and self.port.reads
        return next(iter(reads.type.suffixes if reads else IMAGE_SUFFIXES), "")

    def schema(self) -> dict[str, Any]:
        if self.kind != "array":
            return _SCHEMAS[self.kind] | ({"examples": self.examples} if self.examples else {})
        schema: dict[str, Any] = {"type": "number"}
        for length in reversed(self.port.shape if self.port else ()):
            schema = {"type": "array", "items": schema, "maxItems": length}
        return schema


def fields_of(model: Model) -> list[Field]:
    columns = model.data.table_columns()  # First, since the inputs may follow from them.
    ports = {port.name: port for port in model.blueprint.for_prediction.inputs}
    train_set = model.blueprint.settings.data_sets.get("train_set")
    fields = {}
    for column in (column for column in columns if column.input in ports):
        port, examples = ports[column.input], _categories(column)[:5]
        kind = _kind_read_by(port) or _KINDS.get(column.form, "cell")
        fields[column.name] = Field(column.name, kind, True, port, examples)
    if isinstance(train_set, TableOptions) and (fields or takes_history(model.blueprint)):
        # Which of them a series needs is for the table's reader to say.
        history = [] if fields and not train_set.window else [*train_set.label, *train_set.known]
        others = [train_set.id, *train_set.time, *train_set.series, *history]
        optional = {name: Field(name, "cell", False) for name in others if name}
        return list((optional | fields).values())
    return list(fields.values()) or _without_columns(list(ports.values()), train_set)


def _categories(column: TableColumn) -> tuple[str, ...]:
    gap = column.ids.get("")
    return tuple(word for word, id in column.ids.items() if id != gap)


def _kind_read_by(port: Port) -> Kind | None:
    if port.reads is None:
        return None
    return "file" if port.reads.type.reads == "files" else "text"


def _without_columns(ports: list[Port], train_set: object) -> list[Field]:
    """The model has learnt from a folder, or from arrays."""
    kinds = {_kind_read_by(port) for port in ports}
    if kinds == {"text"}:
        return [Field(TEXT, "text")]
    if kinds == {"file"} or isinstance(train_set, FolderOptions):
        return [Field(ports[0].name, "file", port=ports[0])]
    return [Field(port.name, "array", port=port) for port in ports]
