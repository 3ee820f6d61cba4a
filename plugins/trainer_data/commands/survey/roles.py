"""What a column is for, where its cells alone would mislead: an id, a code, or no feature."""

import re
from typing import Literal, NamedTuple

import numpy as np
import pyarrow.compute as pc

from trainer.api import DataError
from trainer_data.encoders.cells import Array, Cells
from trainer_data.encoders.dates import seconds

#: More different numbers than this are amounts, unless something else shows that they are codes.
MOST_CODES = 20

_MOST_FLAGS = 200
#: A column with this share of different cells has nothing to learn from.
_NEARLY_ALL = 0.9
_ID_NAME = re.compile(r"(^| )(id|uuid|guid)( |$)|^(index|row|no|#)$|^(user|item|customer|movie)id$")
_CODE_NAME = re.compile(
    r"(^| )(zip|zip5|zipcode|postal|postcode|postalcode|plz|fips|sku|isbn|ean|naics)$"
    r"|(^|(?<!\bof) )code$"
)
#: Such as `3+`, `<5`, `10-14`, `5more` and `over 65`.
_BOUND = re.compile(
    r"(?i)([<>≤≥]=?|(over|under|above|below|more than|less than|up to)) ?\d+"
    r"|\d+ ?(\+|plus|(or |and )?(more|less|over|under|older|above))|\d+ ?(-|to) ?\d+"
)
_STRAY_ADVICE = (
    " If it is meant, add --set train_set.categorical=COLUMN or train_set.ignore=COLUMN."
)


class Role(NamedTuple):
    #: The key that lists the column, if it needs one.
    key: Literal["id", "ignore", "categorical", "dates", "text"] | None = None
    #: Said after the column's name.
    reason: str = ""


def words_of(name: str) -> str:
    """`CustomerID` and `customer_id` are both `customer id`."""
    parted = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+|#", parted.lower()))


def is_id_name(name: str) -> bool:
    return bool(_ID_NAME.search(words_of(name)))


def role_of(cells: Cells, name: str, *, one_hot: bool) -> Role:
    """With `one_hot`, each category takes an input of its own, so there cannot be many."""
    if cells.empty(name).all():
        return Role("ignore", "is empty")
    if not cells.holds_numbers(name) and holds_text(cells, name):
        return _as_categories(cells, name, Role(), one_hot=one_hot)
    if not one_hot and _holds_compact_dates(cells, name):
        return Role("dates", "has dates such as 20240304")
    if reason := _why_codes(cells, name):
        return _as_categories(cells, name, Role("categorical", reason), one_hot=one_hot)
    values = cells.numbers(name, _STRAY_ADVICE)
    values = values[~np.isnan(values)]
    # A short run from another start may be years, or ages.
    if len(values) > (10 if values[0] in (0, 1) else 200) and (np.diff(values) == 1).all():
        return Role("ignore", "counts the rows")
    return Role()


def role_of_label(cells: Cells, name: str) -> Role:
    """It is never left out, and its name does not make it a code."""
    has_words = holds_text(cells, name) or bound_among_numbers(cells, name)
    if has_words and cells.holds_numbers(name):
        return Role("categorical", "has words among its numbers")
    return Role()


def holds_text(cells: Cells, name: str) -> bool:
    """Words among numbers are mistakes, unless they are many and the numbers look like codes."""
    values, stray = cells.parse(name)
    if cells.holds_numbers(name) and stray.sum() <= max(3, cells.table.rows // 10):
        return False
    numbers = _distinct_numbers(values)
    if len(np.unique(cells.words(name).codes[stray])) > MOST_CODES:
        return not (cells.holds_numbers(name) and (numbers % 1).any())
    return len(numbers) <= MOST_CODES and not (numbers % 1).any()


def bound_among_numbers(cells: Cells, name: str) -> str | None:
    """An example, if all that is not a whole number is like `3+`."""
    values, stray = cells.parse(name)
    if not stray.any():
        return None
    numbers, words = _distinct_numbers(values), cells.table.text(name).filter(stray).unique()
    if len(numbers) > _MOST_FLAGS or (numbers % 1).any():
        return None
    return str(words[0]) if all(map(_BOUND.fullmatch, words.to_pylist())) else None


def padded_code(cells: Cells, name: str) -> str | None:
    """An example, if leading zeros show that whole numbers are codes."""
    if cells.table.typed_numbers(name) is not None:
        return None
    text = cells.table.spellings(name).texts
    if long := text.filter(pc.match_substring_regex(text, r"^0\d{2,}$")):
        return str(long[0])
    short = text.filter(pc.match_substring_regex(text, r"^0\d$"))
    # Beside `7`, `07` is a way to write a number. So it is where few values recur.
    if not short or text.filter(pc.match_substring_regex(text, r"^\d$")):
        return None
    count = len(_distinct_numbers(cells.parse(name).values))
    return str(short[0]) if count <= min(_MOST_FLAGS, cells.table.rows // 2) else None


def _why_codes(cells: Cells, name: str) -> str | None:
    if bound := bound_among_numbers(cells, name):
        return f'has "{bound}" among its numbers'
    if holds_text(cells, name):
        return "has words among its numbers"
    if (np.nan_to_num(cells.parse(name).values) % 1).any():
        return None
    if is_id_name(name) or _CODE_NAME.search(words_of(name)):
        return "is named like a code"
    if padded := padded_code(cells, name):
        return f'has codes such as "{padded}"'
    return None


def _as_categories(cells: Cells, name: str, role: Role, *, one_hot: bool) -> Role:
    """`role`, unless the column has too many values."""
    words = [word for word in cells.words(name).distinct if word]
    filled = int((~cells.empty(name, among_numbers=False)).sum())
    most = min(_MOST_FLAGS, cells.table.rows // 2) if one_hot else _NEARLY_ALL * filled
    if len(words) <= max(most, 3):
        return role
    is_unique = len(words) == cells.table.rows
    is_serial = is_unique and all(re.fullmatch(r"[\w-]*\d[\w-]*", word) for word in words[:100])
    if not one_hot and (is_id_name(name) or is_serial):
        return Role("id", "names the rows")
    return Role("ignore", f'has {len(words):,} different values, such as "{words[0][:30]}"')


def _holds_compact_dates(cells: Cells, name: str) -> bool:
    values = cells.parse(name).values
    if not (np.isnan(values) | ((values > 1900_00_00) & (values < 2100_00_00))).all():
        return False
    try:
        seconds(cells, name, None)
    except DataError:
        return False
    return not is_id_name(name)


def _distinct_numbers(values: Array) -> Array:
    return np.unique(values[np.isfinite(values)])
