"""Finds a table's columns of paths, and the folder that they start from."""

from collections.abc import Sequence
from pathlib import Path

from trainer.api import ColumnType, DataError, warn
from trainer_data.commands.survey.results import Medium
from trainer_data.readers.table_file import how_to_set
from trainer_data.readers.tables import Table
from trainer_data.sets.files.finding import path_in
from trainer_data.sets.tables.column_types import ColumnTypes, recognizes, sample_of
from trainer_data.sets.tables.options import TableOptions

_FILES_TRIED = 20


class FileColumns:
    def __init__(
        self, table: Table, names: Sequence[str], settings: TableOptions, types: ColumnTypes
    ) -> None:
        assert settings.path
        self._own = settings.path.parent.resolve()
        #: Where the files are, if that is not beside the table.
        self.folder = settings.files_in
        self.media: list[Medium] = []
        kinds = [kind for kind in types.askable() if kind.reads == "files"]
        for name in names:
            if kind := next((kind for kind in kinds if recognizes(kind, table, name)), None):
                self._add(kind, table, name, is_alone=len(names) == 1)

    def _add(self, kind: ColumnType, table: Table, name: str, *, is_alone: bool) -> None:
        cells = sample_of(table, name)
        tried = cells[:: -(-len(cells) // _FILES_TRIED)]
        found = [
            folder
            for folder in self._candidates()
            if 2 * sum(path_in(folder, cell).is_file() for cell in tried) > len(tried)
        ]
        if not found or (len(found) > 1 and found[0] != self._own):
            where = f"in both {found[0]} and {found[1]}" if found else "not found"
            problem = (
                f'{table.source}: the files of the column "{name}", such as "{cells[0][:80]}", are '
                f"{where}. Name their folder with {how_to_set('files_in', 'FOLDER')}"
            )
            if is_alone or found:
                raise DataError(problem)
            warn(problem)
            return
        self.folder = None if found[0] == self._own else found[0]
        self.media.append(Medium(kind, name, [str(path_in(found[0], cell)) for cell in cells]))

    def _candidates(self) -> list[Path]:
        """One folder serves all columns."""
        if self.folder or self.media:
            return [self.folder or self._own]
        near = [self._own, *sorted(self._own.glob("*/")), self._own.parent, Path().resolve()]
        return list(dict.fromkeys(folder.resolve() for folder in near))
