"""The inputs that each take one column of their own: of documents, or of the paths of files."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from trainer.api import (
    Column,
    ColumnType,
    ConfigError,
    DataError,
    DataRequest,
    Port,
    TableColumn,
    listing,
)
from trainer_data.encoders import typed
from trainer_data.encoders.cells import Array
from trainer_data.network.stored import stored_columns
from trainer_data.readers.names import column_key
from trainer_data.readers.tables import Table
from trainer_data.sets.files import exhibits
from trainer_data.sets.files.decoding import decode_all, files_for
from trainer_data.sets.files.finding import path_in
from trainer_data.sets.ports import wanted_inputs
from trainer_data.sets.tables.column_types import TEXT, recognizes
from trainer_data.sets.tables.options import TableOptions

#: Where a run remembers, by the name of each input, its `column` and what its type has `learnt`.
_STORED = "own_inputs"


class OwnSamples(NamedTuple):
    inputs: dict[str, Column]
    fitted: dict[str, Any]
    #: By column.
    shown: dict[str, exhibits.Show]
    #: The cells of the first column of files.
    names: Sequence[str]


class OwnInputs:
    """Call `find_columns`, `decode` and `samples` in this order."""

    def __init__(self, request: DataRequest) -> None:
        self._stored: Mapping[str, Any] = (request.fitted or {}).get(_STORED, {})
        self._blueprint = request.blueprint
        self._ports = [port for port in wanted_inputs(request) if port.reads]
        self._columns: dict[str, str] = {}
        self._decoded: dict[str, Column] = {}

    def __contains__(self, column: str) -> bool:
        return column in self._columns.values()

    @property
    def wanted_names(self) -> list[str]:
        return [name for port in self._ports if (name := self._named(port))]

    def find_columns(self, table: Table, settings: TableOptions, labels: Sequence[str]) -> None:
        answers = {*labels, *_label_columns(table, settings)}
        taken = {table.find(name) for name in self.wanted_names if name in table}
        left_out = {table.find(name) for name in settings.ignore if name in table}
        free = [name for name in table.names if name not in {*answers, *taken, *left_out}]
        for port in self._ports:
            named, stated = self._named(port), port.reads and port.reads.column
            # A folder has made the name up, so a table need not have it.
            is_fixed = named and (named in table or stated or named != TEXT)
            name = table.find(named) if named and is_fixed else _only_match(port, table, free)
            if name in answers or name in left_out:
                role = "the label" if name in answers else "ignored"
                raise ConfigError(f'"{port.name}" reads the column "{name}", which is {role}.')
            self._columns[port.name] = name

    def alone_in(self, table: Table, settings: TableOptions) -> TableOptions:
        """The keys for a model that has no other inputs."""
        for key in ("features", "categorical", "dates", "text"):
            names = (table.find(name) for name in getattr(settings, key) if name in table)
            others = set(names) - {*self._columns.values(), *_label_columns(table, settings)}
            if others:
                message = f'"{min(others)}" needs a section of type = columns, or one of its own.'
                raise ConfigError(message, key)
        return settings.model_copy(update={"features": ()})

    def left_out_of(self, settings: TableOptions, features: Sequence[str]) -> TableOptions:
        """The keys for a section of `type = columns` that takes these features."""
        own = set(map(column_key, self._columns.values())) - set(map(column_key, features))
        lists = {key: getattr(settings, key) for key in ("features", "text")}
        kept = {
            key: tuple(n for n in names if column_key(n) not in own) for key, names in lists.items()
        }
        return settings.model_copy(update=kept)

    def decode(self, table: Table, settings: TableOptions, rows: Array) -> Array:
        """Those of `rows` that are left, once their files have been read."""
        ports = [port for port in self._ports if _type_of(port).reads == "files"]
        if not ports:
            return rows
        folders = settings.file_folders(self._blueprint)
        if not (settings.path and table.source == str(settings.path)):  # It is a frame.
            folders = [Path(), *folders]
        sources = [files_for(p, _paths(table, self._columns[p.name], rows, folders)) for p in ports]
        columns, kept = decode_all(
            sources, settings.skip_broken, lambda place: table.locate(int(rows[place]))
        )
        self._decoded = {port.name: column for port, column in zip(ports, columns, strict=True)}
        return rows.take(kept)

    def samples(self, table: Table, rows: Array, train: Array) -> OwnSamples:
        """`train` are places in `rows`."""
        inputs, stored, shown, names = dict(self._decoded), {}, {}, list[str]()
        for port in self._ports:
            name, kind, learnt = self._columns[port.name], _type_of(port), None
            cells = typed.documents(table, name)[rows]
            if kind.reads == "files":
                shown[name] = exhibits.of_files(port, cells.tolist(), inputs[port.name])
                names = names or cells.tolist()
            else:
                known = self._stored.get(port.name)
                learnt = (
                    known["learnt"] if known else json.loads(json.dumps(kind.fit(cells[train])))
                )
                inputs[port.name] = kind.encode(cells, learnt)
                shown[name] = exhibits.of_documents(cells)
            stored[port.name] = {"column": name, "learnt": learnt}
        return OwnSamples(inputs, {_STORED: stored} if stored else {}, shown, names)

    def table_columns(self) -> Iterator[TableColumn]:
        for port in (port for port in self._ports if port.name in self._stored):
            stored, places = self._stored[port.name], range(port.spec.size)
            files = _type_of(port).companions(stored["learnt"])
            yield TableColumn(stored["column"], port.name, places, None, companions=files)

    def _named(self, port: Port) -> str | None:
        assert port.reads
        return port.reads.column or self._stored.get(port.name, {}).get("column")


def only_document_column(request: DataRequest) -> str:
    """The name under which bare documents, or bare paths, reach all the inputs."""
    names = {column.name for column in stored_columns(request.fitted)}
    names |= set(OwnInputs(request).wanted_names)
    if len(names) > 1:
        raise DataError(f"the model takes a table, with the columns {listing(sorted(names))}.")
    return next(iter(names), TEXT)


def _label_columns(table: Table, settings: TableOptions) -> set[str]:
    return {table.find(name) for name in settings.label if name in table}


def _type_of(port: Port) -> ColumnType:
    assert port.reads
    return port.reads.type


def _only_match(port: Port, table: Table, free: Sequence[str]) -> str:
    kind = _type_of(port)
    found = free if len(free) == 1 else [name for name in free if recognizes(kind, table, name)]
    if len(found) != 1:
        raise DataError(
            f'{table.source}: say with the key column which {kind.name} column "{port.name}" '
            f"reads: {listing(found or free) or 'none is left'}."
        )
    return found[0]


def _paths(table: Table, name: str, rows: Array, folders: Sequence[Path]) -> list[Path]:
    cells = typed.documents(table, name)[rows].tolist()
    first = next(filter(None, cells), "")
    folder = next((each for each in folders if path_in(each, first).is_file()), folders[0])
    return [path_in(folder, cell) for cell in cells]
