"""How numbers, and the lack of one, are written as text."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Array = NDArray[Any]
#: An Arrow array of the type `string`, in one piece or several.
Text = Any

_SPREADSHEET_ERRORS = """
    #div/0! #n/a #name? #null! #num! #ref! #value! #spill! #calc! #error! #field! #getting_data
    #nv #wert! #bezug! #zahl! #überlauf! #valeur! #nom? #nombre! #nul!
    #¡div/0! #n/d #¡valor! #¡ref! #¿nombre? #¡num! #¡nulo! #valor! #nome? #núm! #nulo!
    #valore! #rif! #nullo! #deel/0! #n/b #waarde! #verw! #naam? #getal! #leeg!
    #division/0! #saknas! #värdefel! #referens! #namn? #ogiltigt! #i/t #værdi! #verdi! #navn?
    #reference! #jako/0! #puuttuu! #arvo! #viittaus! #nimi? #luku!
    #dziel/0! #n/d! #arg! #adr! #nazwa? #liczba! #sayi/0! #yok #değer! #başv! #ad? #sayi!
    #дел/0! #н/д #знач! #ссылка! #имя? #число! #пусто! err:502 err:503 err:504 err:522
"""
_INFINITIES = tuple(sign + word for word in ("inf", "infinity", "∞") for sign in ("", "+", "-"))
#: Among numbers, these say that there is none. Letter case does not matter.
NO_VALUE = (
    *("", "na", "n/a", "nan", "null", "none", "?", "-", "<na>"),
    *_INFINITIES,
    *_SPREADSHEET_ERRORS.split(),
)
_NO_VALUE = pa.array(NO_VALUE)

MARKS = {"point": ".", "comma": ","}


def _number_pattern(decimal: str, thousands: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}([{thousands}'\x{{2019}}\pZ]\d{{3}})+"
    return rf"^[-+]?((\d+|{grouped})([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?$"


NUMBER = {"point": _number_pattern(".", ","), "comma": _number_pattern(",", ".")}


def parse(text: Text, decimal: str) -> Array:
    """The number in each cell, or NaN."""
    other_mark = "," if decimal == "point" else "."
    if not contains(text, other_mark):
        with_points = text if decimal == "point" else pc.replace_substring(text, ",", ".")
        # A cast that fails is slow, so the first cells try it.
        if plain(with_points[:100]) is not None and (values := plain(with_points)) is not None:
            return as_numpy(values)
    text = bare(text)
    numbers = pc.if_else(pc.match_substring_regex(text, NUMBER[decimal]), text, None)
    ungrouped = pc.replace_substring_regex(numbers, rf"[^-+\deE{MARKS[decimal]}]", "")
    return as_numpy(pc.replace_substring(ungrouped, ",", ".").cast(pa.float64()))


def plain(text: Text) -> Any:
    """As Arrow floats, if each cell is a number as programs write them, or says there is none."""
    try:
        return _without(text, pc.equal(pc.binary_length(text), 0)).cast(pa.float64())
    except pa.ArrowInvalid:
        text = pc.utf8_trim_whitespace(text)
    try:
        return _without(text, is_among(text, _NO_VALUE)).cast(pa.float64())
    except pa.ArrowInvalid:
        return None


def says_no_value(text: Text) -> Array:
    return as_numpy(is_among(text, _NO_VALUE))


def is_among(text: Text, words: Sequence[str]) -> Any:
    """In any letter case."""
    return pc.is_in(pc.utf8_lower(text), pc.utf8_lower(pa.array(words, pa.string())))


def bare(text: Text) -> Text:
    """Without what a spreadsheet's number formats add. Other currencies than the first stay."""
    text = pc.replace_substring(text, "\N{MINUS SIGN}", "-")
    text = pc.replace_substring_regex(text, r"\pZ*%$", "e-2")
    if currencies := pc.extract_regex(text, r"(?P<sign>\p{Sc})").drop_null():
        sign = re.escape(currencies[0]["sign"].as_py())
        text = pc.replace_substring_regex(text, rf"^([-+]?){sign}\pZ*|\pZ*{sign}$", r"\1")
    return text


def is_number(text: Text) -> Array:
    """Which cells are numbers, with one decimal mark or the other."""
    return matches(bare(text), "|".join(NUMBER.values()))


def contains(text: Text, character: str) -> bool:
    """Whether any cell has this ASCII character."""
    return any((piece == ord(character)).any() for piece in _bytes(text))


def may_have_letters(text: Text) -> bool:
    return any(piece.max(initial=0) >= ord("A") for piece in _bytes(text))


def matches(text: Text, pattern: str) -> Array:
    return as_numpy(pc.match_substring_regex(text, pattern))


def as_numpy(values: Any) -> Array:
    return np.asarray(values.to_numpy(zero_copy_only=False))


def _bytes(text: Text) -> Iterator[Array]:
    """The cells run together, which is many times quicker to search than cell by cell."""
    for chunk in text.chunks if isinstance(text, pa.ChunkedArray) else [text]:
        _, offsets, data = chunk.buffers()
        if len(chunk) and data:
            start, end = np.frombuffer(offsets, np.int32)[[chunk.offset, chunk.offset + len(chunk)]]
            yield np.frombuffer(data, np.uint8)[start:end]


def _without(text: Text, absent: Any) -> Text:
    return pc.if_else(absent, None, text) if pc.any(absent).as_py() else text
