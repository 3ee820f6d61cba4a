"""What `check` can say of a table's keys, given the layers that the table feeds."""

from trainer.api import Blueprint, Diagnostics, Extension
from trainer_data.network.section import takes_columns
from trainer_data.sets.tables.options import TableOptions


class TableChecks(Extension):
    """Refuses the keys of a table that the model's inputs would ignore."""

    name = "table_checks"
    gives_way = internal = True

    def check(self, blueprint: Blueprint, diagnostics: Diagnostics) -> None:
        is_typed = takes_columns(blueprint)
        (_check_typed if is_typed else _check_plain)(blueprint, diagnostics)
        for name, data_set in blueprint.settings.data_sets.items():
            if isinstance(data_set, TableOptions) and data_set.path is None:
                origin = blueprint.config.section(name).origin
                if is_typed and name == "train_set":
                    diagnostics.note('without the key "path", fit must be given the rows.', origin)
                else:
                    diagnostics.error('needs the key "path".', origin)


def _check_plain(blueprint: Blueprint, diagnostics: Diagnostics) -> None:
    advice, section = "a section of type = columns, and no input_shape.", blueprint.config.section
    for name, data_set in blueprint.settings.data_sets.items():
        if isinstance(data_set, TableOptions) and data_set.dates:
            diagnostics.error(f"dates needs {advice}", section(name).origin, "dates")
    for kind in blueprint.settings.column_types:
        diagnostics.error(f"needs {advice}", section(f"columns.{kind.name}").origin)


def _check_typed(blueprint: Blueprint, diagnostics: Diagnostics) -> None:
    data_sets = blueprint.settings.data_sets
    if "train_set" not in data_sets:
        origin = blueprint.graph[blueprint.inputs[0].ref.node].origin
        diagnostics.error("columns needs a table as [train_set].", origin, "type")
    for name, data_set in data_sets.items():
        origin = blueprint.config.section(name).origin
        if not isinstance(data_set, TableOptions):
            diagnostics.error("a section of type = columns takes a table.", origin, "type")
        elif data_set.window:
            diagnostics.error("a section of type = columns takes single rows.", origin, "window")
        elif data_set.scale != 1:
            diagnostics.error("a section of type = columns scales by itself.", origin, "scale")
