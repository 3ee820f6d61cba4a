"""Keeps the columns of a `DataFrame` in the order that the model was trained on."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from trainer.errors import DataError, listing

#: By the place of a frame, such as `x`, `y` or `x.NAME`, the names of its columns.
Columns = Mapping[str, Sequence[str]]


def is_frame(given: Any) -> bool:
    """Whether it is a table with named columns, as pandas, Polars and Arrow have."""
    return hasattr(given, "columns") and not isinstance(given, Mapping) and hasattr(given, "shape")


def are_records(given: Any, inputs: Collection[str]) -> bool:
    """Rows as dicts or as a structured array, or a dict whose keys are not the model's inputs."""
    if isinstance(given, Mapping):
        return not {str(name).lower() for name in given} <= set(inputs)
    if isinstance(given, list | tuple):
        return bool(given) and isinstance(given[0], Mapping)
    return bool(getattr(getattr(given, "dtype", None), "names", None))


def are_names(labels: Any) -> bool:
    """Whether they are one text for each sample."""
    is_column = isinstance(labels, list | tuple) or len(getattr(labels, "shape", ())) == 1
    return is_column and isinstance(next(iter(labels), None), str)


def column_names(x: Any, y: Any) -> Columns:
    """Of each frame whose columns have names that tell them apart."""
    places = _by_place(x, "x") | _by_place(y, "y")
    return {place: list(names) for place, given in places.items() if (names := _names(given))}


def in_order(x: Any, y: Any, known: Columns) -> tuple[Any, Any]:
    return _ordered(x, "x", known), _ordered(y, "y", known)


def _names(given: Any) -> dict[str, Any]:
    """Each column's name, by its plain spelling. Nothing, if the names say nothing."""
    if not is_frame(given):
        return {}
    names = list(given.column_names if hasattr(given, "num_columns") else given.columns)
    plain = {" ".join(str(name).casefold().split()): name for name in names}
    return plain if len(plain) == len(names) and names != list(range(len(names))) else {}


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
    wanted, found = same_side[0] if bare and same_side else known.get(place, ()), _names(given)
    if found.keys().isdisjoint(wanted):
        return given
    if missing := [name for name in wanted if name not in found]:
        raise DataError(f"the DataFrame lacks columns that were trained on: {listing(missing)}.")
    chosen = [found[name] for name in wanted]
    return given.select(chosen) if hasattr(given, "num_columns") else given[chosen]
