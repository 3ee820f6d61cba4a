"""What a table's cells mean: a number, a word, or nothing."""

import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from trainer.api import DataError, warn
from trainer_data.encoders.classes import UNKNOWN, positions
from trainer_data.readers.tables import Table

Array = NDArray[Any]

#: Among numbers, these say that there is none. Letter case does not matter.
NO_VALUE = ("", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-")

_MARKS = {"point": ".", "comma": ","}
_LARGEST = float(np.finfo(np.float32).max)
_EXACT_IN_FLOAT64 = 2**53


def _number_pattern(decimal: str, thousands: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}([{thousands}'\x{{2019}}\pZ]\d{{3}})+"
    return rf"^[-+]?((\d+|{grouped})([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?$"


_NUMBER = {"point": _number_pattern(".", ","), "comma": _number_pattern(",", ".")}
#: `1,234` and `1.234` are numbers with either decimal mark, but not the same ones.
_AMBIGUOUS = r"^[-+]?[1-9]\d{0,2}[%s]\d{3}$"


class Numbers(NamedTuple):
    #: NaN where a cell is not a number.
    values: Array
    #: The cells that hold something else.
    stray: Array


class Words(NamedTuple):
    distinct: list[str]
    #: For each cell, its place in `distinct`.
    codes: Array


class Cells:
    """The columns `names` of a table. They share one decimal mark."""

    def __init__(self, table: Table, names: Sequence[str], decimal: str | None) -> None:
        self.table = table
        written = [name for name in names if table.typed_numbers(name) is None]
        self._decimal = decimal or self._find_decimal_mark(written)
        self._numbers: dict[str, Numbers] = {}

    def holds_numbers(self, name: str) -> bool:
        """Whether at least half of the filled cells are numbers. Truth values are words."""
        if pa.types.is_boolean(self.table.type_of(name)):
            return False
        values, stray = self.parse(name)
        return bool(np.isfinite(values).sum() >= stray.sum())

    def numbers(self, name: str, advice: str = "") -> Array:
        """A column that must be numbers, with NaN where there is none."""
        values, stray = self.parse(name)
        if stray.any():
            raise self.error(name, int(stray.argmax()), f"is not a number.{advice}")
        if (huge := np.abs(values) > _LARGEST).any():
            raise self.error(name, int(huge.argmax()), "is too large for float32.")
        return values

    def integers(self, name: str) -> Array:
        """A column that must be whole numbers, to the last digit, with 0 where there is none."""
        values = np.nan_to_num(self.numbers(name))
        if (broken := values % 1 != 0).any():
            raise self.error(name, int(broken.argmax()), "is not a whole number.")
        large = np.abs(values) >= _EXACT_IN_FLOAT64
        integers, text = np.where(large, 0, values).astype(np.int64), self.table.text(name)
        for row in np.flatnonzero(large).tolist():
            try:
                integers[row] = int(text[row].as_py())
            except (ValueError, OverflowError):
                raise self.error(name, row, "cannot be read exactly as an int64.") from None
        return integers

    def parse(self, name: str) -> Numbers:
        if name not in self._numbers:
            values = self._plain_numbers(name)
            stray = np.zeros(self.table.rows, bool)
            if values is None:
                text = self.table.text(name)
                values = _parse(_bare(text), self._decimal)
                empty = pc.is_in(pc.utf8_lower(text), pa.array(NO_VALUE)).to_numpy()
                stray = np.isnan(values) & ~empty
            self._numbers[name] = Numbers(values, stray)
        return self._numbers[name]

    def words(self, name: str) -> Words:
        """A column as categories or classes."""
        text = self.table.text(name)
        spellings = text.unique()
        places: dict[str, int] = {}
        merged = [
            places.setdefault(self._word(name, cell), len(places)) for cell in spellings.to_pylist()
        ]
        return Words(list(places), np.array(merged)[pc.index_in(text, spellings).to_numpy()])

    def places(self, name: str, known: Sequence[str]) -> Array:
        """Where each cell is in `known`: as it is spelt, or else as a value of its type."""
        distinct, codes = self.words(name)
        places = positions(distinct, known)
        if UNKNOWN in places:
            respelt = [self._word(name, self.table.spelling(name, word)) for word in known]
            places = np.where(places == UNKNOWN, positions(distinct, respelt), places)
        return np.asarray(places[codes])

    def empty(self, name: str, *, among_numbers: bool) -> Array:
        if among_numbers:
            values, stray = self.parse(name)
            return np.asarray(np.isnan(values) & ~stray)
        return np.asarray(pc.equal(self.table.text(name), "").to_numpy())

    def describe(self, name: str, row: int) -> str:
        cell = self.table.text(name)[row].as_py()
        return f'{self.table.locate(row)}: "{cell[:60]}" in the column "{name}"'

    def error(self, name: str, row: int, problem: str) -> DataError:
        return DataError(f"{self.describe(name, row)} {problem}")

    def _word(self, name: str, cell: str) -> str:
        """One spelling for what looks the same, and for `3` and `3.0`."""
        if cell and pa.types.is_decimal(self.table.type_of(name)):
            number = Decimal(cell)
            return str(int(number)) if number == int(number) else f"{number:f}"
        whole = re.fullmatch(r"([-+]?[0-9]+)[.,]0{1,2}", cell)
        return whole[1] if whole else " ".join(unicodedata.normalize("NFC", cell).split())

    def _plain_numbers(self, name: str) -> Array | None:
        """The quick way, for a column that needs no cleaning."""
        column = self.table.typed_numbers(name)
        if column is None:
            if self._decimal == "comma":
                return None
            column = self.table.text(name)
            if pc.any(empty := pc.equal(column, "")).as_py():
                column = pc.if_else(empty, None, column)
        try:
            return np.asarray(column.cast(pa.float64(), safe=False).to_numpy())
        except pa.ArrowInvalid:
            return None

    def _find_decimal_mark(self, names: Sequence[str]) -> str:
        """The mark with which more cells are numbers."""
        text = {name: self.table.text(name) for name in names}
        has_commas = any(pc.any(pc.match_substring(cells, ",")).as_py() for cells in text.values())
        if not has_commas and self.table.separator != ";":
            return "point"
        lead, numeric = 0, {}
        for name, cells in text.items():
            bare = _bare(cells)
            point, comma = (_matches(bare, _NUMBER[mark]) for mark in _MARKS)
            if 2 * (point | comma).sum() >= _matches(bare, ".").sum():
                lead += int(point.sum() - comma.sum())
                numeric[name] = bare
        if lead:
            return "point" if lead > 0 else "comma"
        advice = "Set decimal = comma or point, in the config or with --set train_set.decimal=..."
        for name, bare in numeric.items():
            if (doubtful := _matches(bare, _AMBIGUOUS % ",")).any():
                problem = f"may have a decimal comma or a thousands separator. {advice}"
                raise self.error(name, int(doubtful.argmax()), problem)
        for name, bare in numeric.items():
            if (doubtful := _matches(bare, _AMBIGUOUS % ".")).any():
                cell = self.describe(name, int(doubtful.argmax()))
                warn(f"{cell} is read with a decimal point, but may mean thousands. {advice}")
                break
        return "point"


def _bare(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Without what a spreadsheet's number formats add. Other currencies than the first stay."""
    text = pc.replace_substring(text, "\N{MINUS SIGN}", "-")
    text = pc.replace_substring_regex(text, r"\pZ*%$", "e-2")
    if currencies := pc.extract_regex(text, r"(?P<sign>\p{Sc})").drop_null():
        sign = re.escape(currencies[0]["sign"].as_py())
        text = pc.replace_substring_regex(text, rf"^([-+]?){sign}\pZ*|\pZ*{sign}$", r"\1")
    return text


def _parse(text: pa.ChunkedArray, decimal: str) -> Array:
    numbers = pc.if_else(pc.match_substring_regex(text, _NUMBER[decimal]), text, None)
    ungrouped = pc.replace_substring_regex(numbers, rf"[^-+\deE{_MARKS[decimal]}]", "")
    return np.asarray(pc.replace_substring(ungrouped, ",", ".").cast(pa.float64()).to_numpy())


def _matches(text: pa.ChunkedArray, pattern: str) -> Array:
    return np.asarray(pc.match_substring_regex(text, pattern).to_numpy())
