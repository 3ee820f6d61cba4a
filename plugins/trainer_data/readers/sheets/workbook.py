"""Reads one sheet of an Excel workbook. A line is the number of a row, as Excel shows it."""

import re
from collections.abc import Sequence
from datetime import date, datetime
from typing import Any

import pyarrow as pa

from trainer.api import DataError, listing, require_extra, warn
from trainer_data.readers.columns import Spellings, Written, mixed_column
from trainer_data.readers.numbers import NO_VALUE
from trainer_data.readers.sheets.layout import Layout, Row
from trainer_data.readers.sheets.preamble import first_rows
from trainer_data.readers.table_file import TableFile, how_to_set


class Worksheet:
    def __init__(self, file: TableFile) -> None:
        self._file = file
        values = _read_sheet(file)
        # A table need not start in column A.
        used = [any(map(_as_text, column)) for column in zip(*values, strict=True)]
        margin = used.index(True) if any(used) else 0
        self._values = [row[margin:] for row in values]
        rows = [Row(n, n, list(map(_as_text, row))) for n, row in enumerate(self._values, start=1)]
        rows = [row for row in rows if any(row.cells) and not file.skips(row.line)]
        self.layout = Layout(first_rows(iter(rows), file, warns=True), file)
        self._rows = [row for row in rows if row.line > self.layout.lines_before_data]

    def read(self) -> list[Written]:
        """As text, in which the rows that are no samples are found."""
        columns = zip(*(row.cells for row in self._rows), strict=True)
        return [Spellings(pa.chunked_array([cells], pa.string())) for cells in columns]

    def lines(self, rows: Sequence[int]) -> list[int]:
        return [self._rows[row].line for row in rows]

    def typed(self, rows: Sequence[int]) -> list[pa.ChunkedArray]:
        """The columns of these rows, with a type where all their values are of one."""
        absent = {*NO_VALUE, *map(str.lower, self._file.missing_values)}
        columns = zip(*(self._values[line - 1] for line in self.lines(rows)), strict=True)
        return [pa.chunked_array([_as_array(values, absent)]) for values in columns]


def _read_sheet(file: TableFile) -> list[list[Any]]:
    require_extra("excel", "python_calamine")
    import python_calamine as calamine

    try:
        with file.path.open("rb") as stream:
            workbook = calamine.CalamineWorkbook.from_filelike(stream)
        sheets = [s for s in workbook.sheets_metadata if s.typ == calamine.SheetTypeEnum.WorkSheet]
        visible = [s.name for s in sheets if s.visible == calamine.SheetVisibleEnum.Visible]
        name = _choose_sheet([sheet.name for sheet in sheets], visible, file)
        return workbook.get_sheet_by_name(name).to_python(skip_empty_area=False)
    except calamine.CalamineError as error:
        raise DataError(f"{file.path} cannot be read as an Excel workbook: {error}") from None


def _choose_sheet(names: Sequence[str], visible: Sequence[str], file: TableFile) -> str:
    for name in names:
        if file.sheet and name.strip().casefold() == file.sheet.casefold():
            return name
    if not visible or (file.sheet and len(visible) > 1):
        wanted = f' "{file.sheet}"' if file.sheet else " to be seen"
        raise DataError(f"{file.path} has no sheet{wanted}. Set sheet to one of {listing(names)}.")
    if file.sheet:
        warn(f'{file.path} has no sheet "{file.sheet}", so its only one is read: "{visible[0]}".')
    elif len(visible) > 1:
        warn(
            f"{file.path} has the sheets {listing(visible)}, and the first is read. To choose, set "
            f"{how_to_set('sheet', 'NAME')}"
        )
    return visible[0]


def _as_text(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, float):
        return str(value).strip()
    # A fourth digit keeps 1.234 from being taken for thousands.
    return re.sub(r"\.\d{3}$", r"\g<0>0", str(value).removesuffix(".0"))


def _as_array(cells: Sequence[Any], absent: set[str]) -> pa.Array:
    values = [None if isinstance(c, str) and c.strip().lower() in absent else c for c in cells]
    types = {type(value) for value in values if value is not None}
    if types == {date, datetime}:  # A time of midnight comes as a date.
        times = [datetime(v.year, v.month, v.day) if type(v) is date else v for v in values]
        return pa.array(times)
    if types and (types <= {int, float} or types in ({bool}, {date}, {datetime})):
        return pa.array(values, pa.float64() if float in types else None)
    return mixed_column([c if isinstance(c, float) else _as_text(c) for c in cells])
