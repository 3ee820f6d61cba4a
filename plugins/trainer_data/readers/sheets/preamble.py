"""Finds where a sheet's table starts, below comments or a description of any length."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice

from trainer.api import warn
from trainer_data.readers.sheets.layout import Row, commonest, is_header
from trainer_data.readers.table_file import TableFile

ROWS_LOOKED_AT = 50
_MOST_COMMENTS = 20_000
_LONGEST_DESCRIPTION = 2_000
#: A line of a description is a sentence, or a key and its value.
_CELLS_IN_A_DESCRIPTION = 2
_FEWEST_ROWS = 4
#: A column's name or a cell may start with `#` too, as `#id` and `#ff0000` do.
_MAY_BE_A_CELL = re.compile(r"#\w")


def first_rows(rows: Iterator[Row], file: TableFile, *, warns: bool = False) -> list[Row]:
    """Enough to show the table's layout. A short title may still be among them."""
    rows = _without_comments(rows, file)
    first = list(islice(rows, ROWS_LOOKED_AT))
    if not (first and file.header) or first[0].reach > _CELLS_IN_A_DESCRIPTION:
        return first
    more = [*first, *islice(rows, _LONGEST_DESCRIPTION)]
    start = _start_of_wider_table(more)
    if 2 * start < len(first) or any(file.keeps(row.line) for row in more[:start]):
        return first
    if warns:
        lines = f"{first[0].line}-{more[start].line - 1}"
        warn(
            f"{file.path}:{first[0].line}: lines {lines} are left out, as a description above the "
            f"table. To say so, set {file.how_to_list('skip_lines', lines)}"
        )
    return more[start : start + ROWS_LOOKED_AT]


def _without_comments(rows: Iterator[Row], file: TableFile) -> Iterator[Row]:
    marked: list[Row] = []
    below: list[Row] = []
    for row in islice(rows, _MOST_COMMENTS):
        if not row.cells[0].startswith("#"):
            below = [row, *islice(rows, ROWS_LOOKED_AT)]
            break
        marked.append(row)
    comments = _count_comments(marked, below, file) if marked else 0
    return chain(marked[comments:], below, rows)


def _count_comments(marked: Sequence[Row], below: Sequence[Row], file: TableFile) -> int:
    """How many of the first rows, which start with `#`, are neither the header nor samples."""
    last = marked[-1]
    names_column = last.cells[0] == "#" and all(row.cells[0] != "#" for row in marked[:-1])
    is_wider = _usual_reach(marked) > _usual_reach(below)
    if not below or (is_wider and _MAY_BE_A_CELL.match(last.cells[0])):
        below = marked[-ROWS_LOOKED_AT:]
    elif file.header and len(marked) > 1 and not names_column and is_header(last, below):
        return len(marked)
    count, reach = commonest(len(row.cells) for row in below), _usual_reach(below)
    comments = 0
    for index, row in enumerate(marked):
        has_shape = len(row.cells) == count or row.reach == reach
        if not has_shape and (index == comments or not _MAY_BE_A_CELL.match(row.cells[0])):
            comments = index + 1
    return comments


def _start_of_wider_table(rows: Sequence[Row]) -> int:
    """The place of a header over rows that reach further than the first does, or else 0."""
    narrow = rows[0].reach
    for start in range(1, len(rows) - _FEWEST_ROWS + 1):
        some = rows[start : start + _FEWEST_ROWS]
        if all(len(row.cells) == len(some[0].cells) > narrow for row in some):
            table = rows[start : start + ROWS_LOOKED_AT]
            if some[0].reach > narrow and some[0].reach >= _usual_reach(table) > narrow:
                return start if is_header(rows[start - 1], table) else 0
    return 0


def _usual_reach(rows: Sequence[Row]) -> int:
    return commonest(row.reach for row in rows)
