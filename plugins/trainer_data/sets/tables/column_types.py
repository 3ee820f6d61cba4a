"""Decides the type of each column: as the config says, or else as its cells show."""

from collections.abc import Iterator, Sequence

import numpy as np

from trainer.api import ColumnType, ConfigError, Registry
from trainer_data.encoders.cells import Cells
from trainer_data.encoders.dates import holds_dates
from trainer_data.encoders.types import Category, Date, Number
from trainer_data.readers.tables import Table
from trainer_data.sets.tables.options import TableOptions

#: The name of the type that the key `text` gives. It is another plugin's.
TEXT = "text"

_CELLS_SHOWN = 200


class ColumnTypes:
    def __init__(self, registry: Registry, configured: Sequence[ColumnType] = ()) -> None:
        """`configured` are those with a `[columns.NAME]` section."""
        self._registry = registry
        self._by_name = {kind.name: kind for kind in configured}

    def __getitem__(self, name: str) -> ColumnType:
        if name not in self._by_name:
            self._by_name[name] = self._registry.get(ColumnType, name).parse({})
        return self._by_name[name]

    def declared(self, table: Table, settings: TableOptions) -> dict[str, ColumnType]:
        """By the name of each column that the config gives a type."""
        types: dict[str, ColumnType] = {}
        for kind, names in self._declarations(settings):
            for name in table.find_all(names):
                if (first := types.setdefault(name, kind)) is not kind:
                    raise ConfigError(f'"{name}" has two types: {first.name} and {kind.name}.')
        return types

    def shown_by(self, cells: Cells, name: str) -> ColumnType:
        """A plugin's type is asked first, since ours take anything."""
        for kind in self.askable():
            if kind.reads != "files" and recognizes(kind, cells.table, name):
                return kind
        if holds_dates(cells, name):
            return self[Date.name]
        return self[Number.name if cells.holds_numbers(name) else Category.name]

    def _declarations(self, settings: TableOptions) -> Iterator[tuple[ColumnType, Sequence[str]]]:
        yield self[Category.name], settings.categorical
        yield self[Date.name], settings.dates
        if settings.text:
            yield self[TEXT], settings.text
        yield from ((kind, kind.of) for kind in self._by_name.values())

    def askable(self) -> Iterator[ColumnType]:
        for kind in self._registry.components(ColumnType):
            needs_keys = any(field.is_required() for field in kind.model_fields.values())
            is_usable = kind.name in self._by_name or not needs_keys
            if is_usable and (kind.suffixes or kind.recognizes is not ColumnType.recognizes):
                yield self[kind.name]


def recognizes(kind: ColumnType, table: Table, name: str) -> bool:
    """Files are known by their suffixes."""
    if kind.reads == "documents" and not table.has_text(name):
        return False
    if kind.reads != "files":
        return kind.recognizes(name, sample_of(table, name))
    cells = sample_of(table, name) if table.has_text(name) else []
    return 2 * sum(cell.lower().endswith(tuple(kind.suffixes)) for cell in cells) > len(cells)


def sample_of(table: Table, name: str) -> list[str]:
    """Filled cells from all over the column."""
    rows = np.unique(np.linspace(0, table.rows - 1, _CELLS_SHOWN).astype(int))
    return [cell for cell in table.spellings(name).cells(rows).to_pylist() if cell]
