"""What `check` can say of a table's keys, given the layers that the table feeds."""

from trainer.api import Blueprint, Diagnostics, Extension
from trainer_data.network.section import TableInput, is_typed, takes_columns
from trainer_data.network.series.layers import ForecastLoss
from trainer_data.network.series.sections import takes_history
from trainer_data.readers.suffixes import is_pattern
from trainer_data.sets.files.options import FolderOptions
from trainer_data.sets.tables.options import TableOptions


class TableChecks(Extension):
    """Refuses the keys of a table that the model's inputs would ignore."""

    name = "table_checks"
    gives_way = internal = True

    def check(self, blueprint: Blueprint, diagnostics: Diagnostics) -> None:
        by_type = is_typed(blueprint) or takes_history(blueprint)
        if takes_columns(blueprint) or takes_history(blueprint):
            _check_typed(blueprint, diagnostics)
        else:
            _check_plain(blueprint, diagnostics)
        _check_own_inputs(blueprint, diagnostics)
        _check_streams(blueprint, diagnostics)
        training = blueprint.settings.data_sets.get("train_set")
        if isinstance(training, TableOptions) and training.forecast:
            _check_forecaster(training, blueprint, diagnostics)
        for name, data_set in blueprint.settings.data_sets.items():
            if isinstance(data_set, TableOptions) and data_set.path is None:
                origin = blueprint.config.section(name).origin
                if by_type and name == "train_set":
                    diagnostics.note('without the key "path", fit must be given the rows.', origin)
                else:
                    diagnostics.error('needs the key "path".', origin)


def _check_plain(blueprint: Blueprint, diagnostics: Diagnostics) -> None:
    advice, section = "a section of type = columns, and no input_shape.", blueprint.config.section
    for name, data_set in blueprint.settings.data_sets.items():
        if isinstance(data_set, TableOptions) and data_set.dates:
            diagnostics.error(f"dates needs {advice}", section(name).origin, "dates")
        if isinstance(data_set, TableOptions) and data_set.text and not is_typed(blueprint):
            diagnostics.error(f"text needs {advice}", section(name).origin, "text")
    for kind in blueprint.settings.column_types:
        diagnostics.error(f"needs {advice}", section(f"columns.{kind.name}").origin)


def _check_typed(blueprint: Blueprint, diagnostics: Diagnostics) -> None:
    data_sets = blueprint.settings.data_sets
    if "train_set" not in data_sets:
        origin = blueprint.graph[blueprint.inputs[0].ref.node].origin
        diagnostics.error("columns needs a table as [train_set].", origin, "type")
    for name, data_set in data_sets.items():
        origin = blueprint.config.section(name).origin
        if not isinstance(data_set, TableOptions | FolderOptions):
            diagnostics.error("a section of type = columns takes a table.", origin, "type")
        elif isinstance(data_set, TableOptions) and data_set.window and not data_set.forecast:
            message = "a section of type = columns takes single rows, or those of a forecast."
            diagnostics.error(message, origin, "window")
        elif data_set.scale != 1 and all(port.raw for port in blueprint.inputs):
            diagnostics.error("a section of type = columns scales by itself.", origin, "scale")


def _check_own_inputs(blueprint: Blueprint, diagnostics: Diagnostics) -> None:
    own = [port for port in blueprint.inputs if port.reads]
    reads_files = any(port.reads and port.reads.type.reads == "files" for port in own)
    is_scaled = any(port.dtype == "float32" and not port.raw for port in blueprint.inputs)
    for name, data_set in blueprint.settings.data_sets.items():
        origin = blueprint.config.section(name).origin
        if own and data_set.scale != 1 and not (is_scaled or takes_columns(blueprint)):
            diagnostics.error(f'"{own[0].name}" takes its samples unscaled.', origin, "scale")
        if not isinstance(data_set, TableOptions):
            continue
        if own and data_set.window:
            diagnostics.error(f'"{own[0].name}" takes single rows.', origin, "window")
        for key in ("files_in", "skip_broken") if not reads_files else ():
            if getattr(data_set, key):
                message = f"{key} needs an input that reads files, such as type = image."
                diagnostics.error(message, origin, key)


def _check_streams(blueprint: Blueprint, diagnostics: Diagnostics) -> None:
    for name, keys in blueprint.settings.data_sets.items():
        if not isinstance(keys, TableOptions):
            continue
        origin, streams = blueprint.config.section(name).origin, keys.path and is_pattern(keys.path)
        if keys.shuffle_buffer and not (streams and name == "train_set"):
            message = "shuffle_buffer needs a training set whose path is a pattern of parts."
            diagnostics.error(message, origin, "shuffle_buffer")
        in_order = ("window", "forecast", *(("group", "time") if keys.validation_split else ()))
        for key in (key for key in in_order if streams and getattr(keys, key)):
            diagnostics.error(f"{key} needs the whole table, and this one streams.", origin, key)
        if streams and any(p.reads and p.reads.type.reads == "files" for p in blueprint.inputs):
            diagnostics.error("a table that names files cannot stream.", origin, "path")


def _check_forecaster(keys: TableOptions, blueprint: Blueprint, diagnostics: Diagnostics) -> None:
    section, layers = blueprint.config.section, [node.layer for node in blueprint.graph]
    origin = section("train_set").origin
    if len(blueprint.labels) != 1 or not any(map(_is_forecast_loss, layers)):
        message = "forecast needs a model whose only label goes to a section of type = forecast."
        diagnostics.error(message, origin, "forecast")
    offsets = [layer.offsets or (0, 0) for layer in layers if isinstance(layer, TableInput)]
    if keys.known and not any(last for _, last in offsets):
        message = "known needs a section of type = columns with rows = ahead or both."
        diagnostics.error(message, origin, "known")
    for key in ("features", "categorical") if not offsets else ():
        if getattr(keys, key):
            diagnostics.error(f"{key} needs a section of type = columns.", origin, key)
    for name, other in blueprint.settings.data_sets.items():
        for key in {"window", "forecast", "season", "known"} & other.model_fields_set:
            if getattr(other, key) != getattr(keys, key):
                diagnostics.error(f"{key} differs from [train_set].", section(name).origin, key)


def _is_forecast_loss(layer: object) -> bool:
    """An ensemble's loss has that of its members inside."""
    return isinstance(getattr(layer, "inner", layer), ForecastLoss)
