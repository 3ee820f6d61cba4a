"""Finds whether a table's numbers have a decimal point or a decimal comma."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from trainer.api import DataError, warn
from trainer_data.readers import numbers
from trainer_data.readers.columns import Spellings
from trainer_data.readers.numbers import MARKS, NUMBER, Text, contains, matches
from trainer_data.readers.table_file import how_to_set
from trainer_data.readers.tables import Table

#: `1,234` and `1.234` are numbers with either decimal mark, but not the same ones.
_AMBIGUOUS = r"^[-+]?[1-9]\d{0,2}[%s]\d{3}$"
_ADVICE = "Set decimal = comma or point, in the config or with --set train_set.decimal=..."
_FIRST_CELLS = 200


class _Votes(NamedTuple):
    """Of a column of numbers: how many of its cells are numbers with only this mark."""

    point: float
    comma: float
    spellings: Spellings
    bare: Text

    def first(self, pattern: str) -> int | None:
        found = matches(self.bare, pattern)
        return int(self.spellings.per_cell(found).argmax()) if found.any() else None


def find_decimal_mark(
    table: Table, names: Sequence[str], describe: Callable[[str, int], str], usual: str | None
) -> str | None:
    """The mark with which more cells are numbers, or else the `usual`. `None` if none has one."""
    texts = {name: _spellings(table, name) for name in names}
    with_commas = {name for name, text in texts.items() if contains(text.texts, ",")}
    marked = [n for n, text in texts.items() if n in with_commas or contains(text.texts, ".")]
    may_be_comma = bool(with_commas) or table.separator == ";"
    columns, shown = {}, None
    for name in marked:
        if votes := _votes(texts[name], table.rows):
            columns[name] = votes
            if votes.point and not may_be_comma:
                shown = "point"
                break
    lead = sum(votes.point - votes.comma for votes in columns.values())
    if lead and may_be_comma:
        shown = "point" if lead > 0 else "comma"
    if shown and shown != usual:
        _warn_of_thousands({name: texts[name] for name in marked}, shown, describe)
    if shown or usual:
        return shown or usual
    for name, votes in columns.items():
        if (row := votes.first(_AMBIGUOUS % ",")) is not None:
            problem = "may have a decimal comma or a thousands separator."
            raise DataError(f"{describe(name, row)} {problem} {_ADVICE}")
    for name, votes in columns.items():
        row = votes.first(_AMBIGUOUS % ".")
        # A program that writes three decimals, between commas, gives them to whole numbers too.
        is_usual = table.separator in (",", " ", None) and not may_be_comma
        if row is not None and (not is_usual or votes.comma or votes.first(r"^-?\d+$") is not None):
            problem = "is read with a decimal point, but may mean thousands."
            warn(f"{describe(name, row)} {problem} {_ADVICE}")
            break
    return "point" if columns else None


def _warn_of_thousands(
    texts: Mapping[str, Spellings], mark: str, describe: Callable[[str, int], str]
) -> None:
    """A column may come from elsewhere than those which show the mark: `900` beside `1.007`."""
    ambiguous = _AMBIGUOUS % MARKS[mark]
    for name, spellings in texts.items():
        # Its first cells clear nearly every column.
        first = Spellings(spellings.texts[:_FIRST_CELLS])
        if not _leaves_mark_open(_votes(first, first.rows)):
            continue
        votes = _votes(spellings, spellings.rows)
        if not (votes and _leaves_mark_open(votes)) or votes.first(r"^-?\d{4,}$") is not None:
            continue
        if (row := votes.first(ambiguous)) is not None and votes.first(r"^-?\d+$") is not None:
            warn(
                f"{describe(name, row)} is read with a decimal {mark}, as other columns are, but "
                f"may mean thousands. If so, write that column without the {mark}s. If not, set "
                f"{how_to_set('decimal', mark)}"
            )


def _leaves_mark_open(votes: _Votes | None) -> bool:
    return votes is not None and not (votes.point or votes.comma)


def _spellings(table: Table, name: str) -> Spellings:
    plain = table.plain_numbers(name)
    return table.figures(name) if plain is None else Spellings(plain.head)


def _votes(spellings: Spellings, rows: int) -> _Votes | None:
    """`None` for a column of words. Its first cells may vote for all `rows`."""
    bare, counts = numbers.bare(spellings.texts), spellings.counts() * (rows / spellings.rows)
    point, comma = matches(bare, NUMBER["point"]), matches(bare, NUMBER["comma"])
    if 2 * counts[point | comma].sum() < counts[matches(bare, ".")].sum():
        return None
    return _Votes(counts[point & ~comma].sum(), counts[comma & ~point].sum(), spellings, bare)
