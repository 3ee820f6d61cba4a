"""How a field's type decides what the text of a value means."""

import os
import types
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Annotated, Any, Literal, Self, Union, get_args, get_origin

from pydantic.fields import FieldInfo

from trainer.config.sections import as_items, as_text, normal_name
from trainer.origin import Location

Form = Literal["single", "list", "mapping"]


@dataclass(frozen=True)
class Key:
    """One config key of a component."""

    #: As a config spells it.
    name: str
    #: Its declaration, with the description.
    field: FieldInfo
    #: `single`, `list`, or `mapping` for keys that are written `KEY.NAME`.
    form: Form
    #: The type of the value, or of each item of a list.
    item: Any

    @classmethod
    def of(cls, name: str, field: FieldInfo) -> Self:
        """The key that a field of that name declares."""
        annotation = _bare(field.annotation)
        container, arguments = get_origin(annotation), get_args(annotation)
        name = field.alias or name
        if container in (list, tuple, set, frozenset, Sequence):
            return cls(name, field, "list", _bare(arguments[0]))
        if container in (dict, Mapping):
            return cls(name, field, "mapping", _bare(arguments[1]))
        return cls(name, field, "single", annotation)

    @property
    def choices(self) -> tuple[Any, ...]:
        """The values that it takes, if they are enumerated."""
        if isinstance(self.item, type) and issubclass(self.item, Enum):
            return tuple(member.value for member in self.item)
        return get_args(self.item) if get_origin(self.item) is Literal else ()

    def prepare(self, value: Any, location: Location) -> Any:
        """What pydantic is given. Native values become text, so all formats are equally strict."""
        if value is None or self.form == "mapping":
            return value
        if self.form == "list":
            return [self._prepare_item(item, location) for item in as_items(value)]
        if self.item in (int, float) and len(items := as_items(value)) == 1:
            value = items[0]  # Brackets are optional, around one number too.
        return self._prepare_item(value, location)

    def _prepare_item(self, value: Any, location: Location) -> Any:
        if self.item is Any:
            return value
        text = as_text(value)
        if self.item is Path:
            return resolve_path(text, location)
        word = normal_name(text)
        return next((c for c in self.choices if normal_name(c) == word), text)


def resolve_path(text: str, location: Location) -> Path:
    # Neither call of pathlib's will do: `resolve` reads the disk, and `expanduser` can raise.
    return Path(os.path.abspath(location.folder / os.path.expanduser(text)))  # noqa: PTH100, PTH111


def _bare(annotation: Any) -> Any:
    """A type without `Annotated` and `| None`."""
    arguments = [argument for argument in get_args(annotation) if argument is not type(None)]
    container = get_origin(annotation)
    if container is Annotated or (container in (Union, types.UnionType) and len(arguments) == 1):
        return _bare(arguments[0])
    return annotation
