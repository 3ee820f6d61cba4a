"""What a table's cells mean: a number, a word, or nothing."""

import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal, InvalidOperation
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from trainer.api import DataError
from trainer_data.encoders.classes import UNKNOWN, positions
from trainer_data.encoders.decimal_mark import find_decimal_mark
from trainer_data.readers import numbers
from trainer_data.readers.columns import Spellings, encoded
from trainer_data.readers.numbers import NO_VALUE as NO_VALUE
from trainer_data.readers.numbers import as_numpy
from trainer_data.readers.table_file import how_to_set
from trainer_data.readers.tables import Table

Array = NDArray[Any]

_LARGEST = float(np.finfo(np.float32).max)
_EXACT_IN_FLOAT64 = 2**53
_WHOLE = re.compile(r"([-+]?[0-9]+)[.,]0{1,2}")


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

    def __init__(
        self, table: Table, names: Sequence[str], decimal: str | None, usual: str | None = None
    ) -> None:
        """`usual` is the decimal mark to take where the cells leave it open."""
        self.table = table
        written = [name for name in names if table.typed_numbers(name) is None]
        #: The decimal mark that was given or found, or `None` if no number has one.
        self.decimal = decimal or find_decimal_mark(table, written, self.describe, usual)
        #: The numbers among `missing_values`.
        self.markers = marker_numbers(table.missing_values)
        # Both are kept by spelling, which takes little room where cells recur.
        self._numbers: dict[str, tuple[Spellings, Numbers]] = {}
        self._words: dict[str, Words] = {}

    def holds_numbers(self, name: str) -> bool:
        """Whether at least half of the filled cells are numbers. Truth values are words."""
        if pa.types.is_boolean(self.table.type_of(name)):
            return False
        values, stray = self.parse(name)
        return bool(not stray.any() or np.isfinite(values).sum() >= stray.sum())

    def numbers(self, name: str, advice: str = "") -> Array:
        """A column that must be numbers, with NaN where there is none."""
        values, stray = self.parse(name)
        if stray.any():
            row = int(stray.argmax())
            raise self.error(name, row, f"is not a number.{advice} {self._remedies(name, row)}")
        if (huge := np.abs(values) > _LARGEST).any():
            raise self.error(name, int(huge.argmax()), "is too large for float32.")
        return values

    def integers(self, name: str) -> Array:
        """A column that must be whole numbers, to the last digit, with 0 where there is none."""
        values = np.nan_to_num(self.numbers(name))
        if (broken := values % 1 != 0).any():
            raise self.error(name, int(broken.argmax()), "is not a whole number.")
        large = np.abs(values) >= _EXACT_IN_FLOAT64
        integers = np.where(large, 0, values).astype(np.int64)
        text = self.table.text(name) if large.any() else ()
        for row in np.flatnonzero(large).tolist():
            try:
                integers[row] = int(text[row].as_py())
            except (ValueError, OverflowError):
                raise self.error(name, row, "cannot be read exactly as an int64.") from None
        return integers

    def parse(self, name: str) -> Numbers:
        """Infinities and `missing_values` are no numbers, and not stray."""
        typed, plain = self.table.typed_numbers(name), self.table.plain_numbers(name)
        if typed is not None:
            values = as_numpy(typed.cast(pa.float64(), safe=False))
            # A column of float32 holds only the number nearest to -999.9.
            is_float = pa.types.is_floating(typed.type)
            values = self._unmarked(values, f"f{typed.type.byte_width}" if is_float else "f8")
        elif plain is not None and self.decimal != "comma":
            values = self._unmarked(plain.values)
        else:
            spellings, (values, stray) = self._parse_spellings(name)
            if stray.any():
                return Numbers(spellings.per_cell(values), spellings.per_cell(stray))
            values = spellings.per_cell(values)
        return Numbers(values, np.zeros(len(values), bool))

    def words(self, name: str) -> Words:
        """A column as categories or classes. A cell among `missing_values` is the empty word."""
        if name not in self._words:
            texts, codes = self.table.spellings(name)
            if codes is None:
                texts, codes = encoded(texts)
            words = self._as_words(name, texts.to_pylist())
            if self.markers:
                is_typed = self.table.typed_numbers(name) is not None
                mark = "point" if is_typed else self.decimal or "point"
                marked = np.isin(numbers.parse(texts, mark), self.markers)
                words = ["" if gone else word for word, gone in zip(words, marked, strict=True)]
            places: dict[str, int] = {}
            merged = [places.setdefault(word, len(places)) for word in words]
            narrow = np.array(merged, np.min_scalar_type(len(places)))
            self._words[name] = Words(list(places), narrow.take(codes))
        distinct, codes = self._words[name]
        return Words(list(distinct), codes.astype(np.int64))

    def places(self, name: str, known: Sequence[str]) -> Array:
        """Where each cell is in `known`: as it is spelt, or else as a value of its type."""
        distinct, codes = self.words(name)
        return self.places_of(distinct, name, known).take(codes)

    def places_of(self, words: Sequence[str], name: str, known: Sequence[str]) -> Array:
        """The same for some words of the column."""
        places = positions(words, known)
        if UNKNOWN in places:
            respelt = self._as_words(name, [self.table.spelling(name, word) for word in known])
            places = np.where(places == UNKNOWN, positions(words, respelt), places)
        return places

    def empty(self, name: str, *, among_numbers: bool | None = None) -> Array:
        """By default, `among_numbers` is what the column shows."""
        if self.holds_numbers(name) if among_numbers is None else among_numbers:
            values, stray = self.parse(name)
            return np.asarray(np.isnan(values) & ~stray)
        distinct, codes = self.words(name)
        return np.asarray(codes == (distinct.index("") if "" in distinct else UNKNOWN))

    def describe(self, name: str, row: int) -> str:
        cell = self._cell(name, row)
        return f'{self.table.locate(row)}: "{cell[:60]}" in the column "{name}"'

    def error(self, name: str, row: int, problem: str) -> DataError:
        return DataError(f"{self.describe(name, row)} {problem}")

    def _as_words(self, name: str, cells: Sequence[str]) -> list[str]:
        """One spelling for what looks the same, and for `3` and `3.0`."""
        if pa.types.is_decimal(self.table.type_of(name)):
            return [cell and _decimal_word(cell) for cell in cells]
        return list(map(_word, cells))

    def _cell(self, name: str, row: int) -> str:
        plain = self.table.plain_numbers(name)
        if plain is not None and row < len(plain.head):
            return str(plain.head[row].as_py())
        return str(self.table.spellings(name).cells(np.array([row]))[0].as_py())

    def _parse_spellings(self, name: str) -> tuple[Spellings, Numbers]:
        if name not in self._numbers:
            spellings = self.table.figures(name)
            values = numbers.parse(spellings.texts, self.decimal or "point")
            stray = np.isnan(values)
            if stray.any():
                stray[stray] = ~numbers.says_no_value(spellings.texts.filter(pa.array(stray)))
            self._numbers[name] = spellings, Numbers(self._unmarked(values), stray)
        return self._numbers[name]

    def _unmarked(self, values: Array, precision: str = "f8") -> Array:
        absent = np.isinf(values)
        with np.errstate(over="ignore"):
            for marker in np.array(self.markers).astype(precision):
                absent |= values == marker
        return np.where(absent, np.nan, values) if absent.any() else values

    def _remedies(self, name: str, row: int) -> str:
        cell = self._cell(name, row)
        if numbers.is_number(pa.array([cell]))[0]:
            return "It would be one with another decimal mark, which the key decimal sets."
        remedies = f"If it means no value, set {how_to_set('missing_values', cell[:60])}"
        if self.table.how_to_skip:
            return f"If its row is no sample, set {self.table.how_to_skip(row)} {remedies}"
        return remedies


def _word(cell: str) -> str:
    whole = _WHOLE.fullmatch(cell)
    return whole[1] if whole else " ".join(unicodedata.normalize("NFC", cell).split())


def _decimal_word(cell: str) -> str:
    try:
        number = Decimal(cell)
    except InvalidOperation:  # A known word that is no value of this type.
        return cell
    return str(int(number)) if number.is_finite() and number == int(number) else f"{number:f}"


def marker_numbers(markers: Sequence[str]) -> list[float]:
    """With a decimal point, as all numbers in a config have."""
    return [float(m) for m in markers if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", m)]
