"""Finds whether a table's numbers have a decimal point or a decimal comma."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from trainer.api import DataError, warn
from trainer_data.readers import numbers
from trainer_data.readers.columns import Spellings
from trainer_data.readers.numbers import NUMBER, Text, contains, matches
from trainer_data.readers.tables import Table

#: `1,234` and `1.234` are numbers with either decimal mark, but not the same ones.
_AMBIGUOUS = r"^[-+]?[1-9]\d{0,2}[%s]\d{3}$"
_ADVICE = "Set decimal = comma or point, in the config or with --set train_set.decimal=..."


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
    columns = {}
    for name in marked:
        if votes := _votes(texts[name], table.rows):
            columns[name] = votes
            if votes.point and not may_be_comma:
                return "point"
    lead = sum(votes.point - votes.comma for votes in columns.values())
    if lead and may_be_comma:
        return "point" if lead > 0 else "comma"
    if usual:
        return usual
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


def _spellings(table: Table, name: str) -> Spellings:
    plain = table.plain_numbers(name)
    return table.spellings(name) if plain is None else Spellings(plain.head)


def _votes(spellings: Spellings, rows: int) -> _Votes | None:
    """`None` for a column of words. Its first cells may vote for all `rows`."""
    bare, counts = numbers.bare(spellings.texts), spellings.counts() * (rows / spellings.rows)
    point, comma = matches(bare, NUMBER["point"]), matches(bare, NUMBER["comma"])
    if 2 * counts[point | comma].sum() < counts[matches(bare, ".")].sum():
        return None
    return _Votes(counts[point & ~comma].sum(), counts[comma & ~point].sum(), spellings, bare)
