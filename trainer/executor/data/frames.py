"""Keeps the columns of a `DataFrame` in the order that the model was trained on."""

from collections.abc import Mapping, Sequence
from typing import Any

from trainer.errors import DataError, listing

#: By the place of a frame, such as `x`, `y` or `x.NAME`, the names of its columns.
Columns = Mapping[str, Sequence[str]]


def is_frame(given: Any) -> bool:
    """Whether it is a table with named columns, as pandas and Polars have."""
    return hasattr(given, "columns") and hasattr(given, "to_numpy")


def column_names(x: Any, y: Any) -> Columns:
    """Of each frame whose columns have names that tell them apart."""
    found = {}
    for place, given in (_by_place(x, "x") | _by_place(y, "y")).items():
        names = list(given.columns) if is_frame(given) else []
        if names and all(isinstance(n, str) for n in names) and len(set(names)) == len(names):
            found[place] = names
    return found


def in_order(x: Any, y: Any, known: Columns) -> tuple[Any, Any]:
    return _ordered(x, "x", known), _ordered(y, "y", known)


def _by_place(given: Any, side: str) -> dict[str, Any]:
    if isinstance(given, Mapping):
        return {_place(side, name): value for name, value in given.items()}
    return {side: given}


def _place(side: str, name: object) -> str:
    return f"{side}.{name}".lower()


def _ordered(given: Any, place: str, known: Columns) -> Any:
    if isinstance(given, Mapping):
        return {name: _ordered(value, _place(place, name), known) for name, value in given.items()}
    # A model with one input takes it bare or in a dict.
    same_side = [names for other, names in known.items() if other[0] == place[0]]
    bare = "." not in place or place[0] in known
    names = same_side[0] if bare and same_side else known.get(place)
    if not (names and is_frame(given) and set(names) & set(given.columns)):
        return given
    if missing := [name for name in names if name not in given.columns]:
        raise DataError(f"the DataFrame lacks columns that were trained on: {listing(missing)}.")
    return given[list(names)]
