"""Gives each output that needs a label its columns of a table, as classes or as values."""

import difflib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from trainer.api import ConfigError, DataError, DataRequest, Port, listing
from trainer_data.encoders.cells import Array
from trainer_data.encoders.classes import UNKNOWN, name_classes, positions
from trainer_data.readers.names import column_key
from trainer_data.readers.tables import Table
from trainer_data.sets.tables.class_names import FoundClasses, renaming_advice
from trainer_data.sets.tables.rows import Selection


class Label(NamedTuple):
    #: Class numbers if there are `classes`.
    values: Array
    classes: Sequence[str] = ()


def label_columns(table: Table, label: Sequence[str], ports: Sequence[Port]) -> list[str]:
    """For several outputs, in their order: a column goes to its namesake, and the rest in turn."""
    names = table.find_all(label)
    if not names:
        raise ConfigError(f'needs the key "label": one of {listing(table.names)}.')
    if len(ports) == 1:
        return names
    if len(names) != len(ports):
        raise ConfigError(
            f"label must name one column for each of the outputs {listing(p.name for p in ports)}, "
            f"and it names {len(names)}.",
            "label",
        )
    namesakes = {}
    for port in ports:
        keys = list(map(column_key, names))
        if column_key(port.name) in keys:
            namesakes[port.name] = names.pop(keys.index(column_key(port.name)))
    return [namesakes.get(port.name) or names.pop(0) for port in ports]


def read_labels(selection: Selection, request: DataRequest) -> dict[str, Label]:
    """By the name of the output."""
    labels = _labels(selection, request)
    if selection.settings.rename_classes and not any(label.classes for label in labels.values()):
        raise ConfigError("rename_classes needs a label of classes.", "rename_classes")
    return labels


def _labels(selection: Selection, request: DataRequest) -> dict[str, Label]:
    ports = request.labels
    if len(ports) == 1:
        return {ports[0].name: _label(selection, selection.labels, ports[0], request.classes)}
    known = {ports[0].name: request.classes, **request.other_classes}
    return {
        port.name: _label(selection, [name], port, known.get(port.name, ()))
        for port, name in zip(ports, selection.labels, strict=True)
    }


def _label(selection: Selection, names: Sequence[str], port: Port, known: Sequence[str]) -> Label:
    if len(names) == 1 and _holds_classes(selection, names[0], port, known):
        return _class_numbers(selection, names[0], port, known)
    if len(names) != port.spec.size:
        raise DataError(
            f'the output "{port.name}" has {port.spec.size} values ({port.spec}), so label must '
            f"name as many columns, and it names {len(names)}."
        )
    columns = [selection.cells.numbers(name)[selection.label_rows] for name in names]
    return Label(np.stack(columns, axis=1).reshape(-1, *port.shape))


def _holds_classes(selection: Selection, name: str, port: Port, known: Sequence[str]) -> bool:
    if port.spec.size > 1:
        return port.spec.size == port.spec.shape[-1]
    if known or port.task == "classes":
        return True
    if port.task == "values":
        return not selection.cells.holds_numbers(name)
    values = selection.cells.parse(name).values
    return not ((values > 0) & (values < 1)).any()  # Those would be probabilities.


def _class_numbers(selection: Selection, name: str, port: Port, known: Sequence[str]) -> Label:
    cells, rows, renamed = selection.cells, selection.label_rows, selection.settings.renamed_classes
    known = known or _learn_classes(selection, name, port)
    # Of two equal spellings, the later is found. The last entry is for cells that match none.
    units = np.array([*range(len(known)), *positions(renamed.values(), known), UNKNOWN])
    numbers = units[cells.places(name, [*known, *renamed])[rows]]
    if (unknown := numbers == UNKNOWN).any():
        row = int(rows[unknown.argmax()])
        distinct, codes = cells.words(name)
        advice = _advice_for(distinct[codes[row]], known, renamed)
        raise cells.error(
            name, row, f"is not one of the model's classes: {listing(known)}. {advice}"
        )
    return Label(numbers, list(known))


def _learn_classes(selection: Selection, name: str, port: Port) -> list[str]:
    cells = selection.cells
    found = FoundClasses(cells, name, selection.label_rows, selection.settings.renamed_classes)
    found.warn_of_doubts()
    try:
        return name_classes(found.names, port, f'the column "{name}" of {cells.table.source}')
    except DataError as error:
        if len(found.names) > max(port.spec.size, 2) and (single := found.single_row()):
            raise DataError(f"{error} {single}") from None
        raise


def _advice_for(word: str, known: Sequence[str], renamed: Mapping[str, str]) -> str:
    if word in renamed:
        return f'Nor is "{renamed[word]}", which rename_classes makes of it.'
    if alike := difflib.get_close_matches(word, known, 1):
        return f'It looks like "{alike[0]}". {renaming_advice(word, alike[0])}'
    return f"It may be another spelling of one. {renaming_advice(word, 'CLASS')}"
