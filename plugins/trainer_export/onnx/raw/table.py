"""The columns that a raw file takes, and the names of its outputs."""

from collections.abc import Sequence

from trainer.api import CellForm, ConfigError, Model, Port, TableColumn
from trainer_export.checks.samples import input_ports
from trainer_export.common.names import Namespace

#: What the file takes for each form, as NumPy names it.
DTYPES = {"numbers": "float32", "text": "object", "dates": "int64"}
#: A missing date: the lowest int64, which NumPy reads as NaT.
NO_DATE = -(2**63)


class RawTable:
    def __init__(self, model: Model) -> None:
        """Raises a `ConfigError` if no file can take this model's columns."""
        columns = model.data.table_columns()
        if not columns:
            raise _refusal(
                "the model was not trained on a table's single rows, so it has no columns"
            )
        self.model = model
        #: For each input of the model, the columns that fill it, in order.
        self.by_input = {port.name: _filling(port, columns) for port in input_ports(model)}
        #: The file's inputs.
        self.forms: dict[str, CellForm] = {}
        for column in (column for column in columns if column.input in self.by_input):
            if column.form is None:
                raise _refusal(f'the column "{column.name}" is encoded by its type\'s Python code')
            if not column.name:
                raise _refusal("a column has no name, and an input in ONNX needs one")
            if self.forms.setdefault(column.name, column.form) != column.form:
                forms = f"{self.forms[column.name]} and as {column.form}"
                raise _refusal(f'the column "{column.name}" is read both as {forms}')

        blueprint = model.blueprint.for_prediction
        outputs = [blueprint.array_name(port) for port in blueprint.outputs]
        names = Namespace([*self.forms, *outputs])
        #: The file's outputs. A column keeps its name, so an output of that name gives way.
        self.outputs = [names.claim(f"{n}/output") if n in self.forms else n for n in outputs]

    @property
    def columns(self) -> dict[str, TableColumn]:
        """For each of the file's inputs, one of the places where it enters the model."""
        found = {column.name: column for part in self.by_input.values() for column in part}
        return {name: found[name] for name in self.forms}


def _filling(port: Port, columns: Sequence[TableColumn]) -> list[TableColumn]:
    own = sorted((c for c in columns if c.input == port.name), key=lambda c: c.places.start)
    width = sum(len(column.places) for column in own)
    if not own:
        raise _refusal(f'no column feeds the input "{port.name}"')
    if width != port.spec.size:
        raise _refusal(f'"{port.name}" takes a window of {port.spec.size // width} rows, not one')
    return own


def _refusal(reason: str) -> ConfigError:
    return ConfigError(f"cannot export with --raw: {reason}. Export it without --raw.")
