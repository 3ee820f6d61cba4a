"""A config as it was written: sections of untyped values, whatever the file format."""

import csv
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

from trainer.diagnostics import Diagnostics
from trainer.origin import Location, Origin

DATA_SECTIONS = ("train_set", "valid_set", "test_set")
SETTINGS_SECTIONS = ("params", "model", "optimizer", "scheduler", *DATA_SECTIONS, "search")
#: Sections that are written `[GROUP.NAME]`.
NAMED_GROUPS = CALLBACKS, AUGMENT, COLUMNS = "callbacks", "augment", "columns"


@dataclass(frozen=True)
class Section:
    """Keys in lower case, with values as text or as the format's native types."""

    #: In lower case.
    name: str
    #: By key.
    values: Mapping[str, Any] = field(default_factory=dict)
    #: Where it and its keys were written.
    origin: Origin = field(default_factory=Origin)

    def with_value(self, key: str, value: Any, location: Location) -> Self:
        """A copy with one key added or replaced."""
        return self.with_values({key: value}, {key: location})

    def with_values(self, values: Mapping[str, Any], locations: Mapping[str, Location]) -> Self:
        """A copy with these keys added or replaced."""
        origin = replace(self.origin, keys={**self.origin.keys, **locations})
        return replace(self, values={**self.values, **values}, origin=origin)

    def without(self, *keys: str) -> Self:
        """A copy without these keys."""
        return replace(self, values={k: v for k, v in self.values.items() if k not in keys})


@dataclass(frozen=True)
class Config:
    """The settings sections by their TOML names, and the layer sections in file order."""

    #: The settings sections that have one name.
    single: ClassVar[Sequence[str]] = SETTINGS_SECTIONS
    #: What one that is written `[GROUP.NAME]` starts with.
    groups: ClassVar[Sequence[str]] = NAMED_GROUPS

    #: The file.
    location: Location
    #: The sections that are not layers, such as `model` and `callbacks.NAME`.
    settings: Mapping[str, Section] = field(default_factory=dict)
    #: The layer sections, by name.
    layers: Mapping[str, Section] = field(default_factory=dict)

    def section(self, name: str) -> Section:
        """The settings section `name`, empty if the file has none."""
        return self.settings.get(name) or Section(name, {}, Origin(name, self.location))

    def with_settings(self, *sections: Section) -> Self:
        """A copy with these settings sections added or replaced."""
        return replace(self, settings={**self.settings, **{s.name: s for s in sections}})

    def without(self, name: str) -> Self:
        """A copy without that settings section."""
        return replace(self, settings={n: s for n, s in self.settings.items() if n != name})

    def with_layers(self, *sections: Section) -> Self:
        """A copy with these layer sections added or replaced."""
        return replace(self, layers={**self.layers, **{s.name: s for s in sections}})


class SectionBuilder:
    """Gathers one section's keys for a reader. A repeated key wins, with a warning."""

    def __init__(self, name: str, location: Location, diagnostics: Diagnostics) -> None:
        #: By key, in lower case.
        self.values: dict[str, Any] = {}
        self._locations: dict[str, Location] = {}
        self._diagnostics = diagnostics
        #: Where the section and its keys were written.
        self.origin = Origin(name, location, self._locations)

    def add(self, key: str, value: Any, location: Location) -> None:
        """A key in any letter case."""
        key = key.lower()
        if earlier := self._locations.get(key):
            twice = f'"{key}" is set on line {earlier.line} and on line {location.line}.'
            origin = Origin(self.origin.section, location)
            self._diagnostics.warn(f"{twice} The last one counts.", origin)
        self.values[key] = value
        self._locations[key] = location

    def build(self, name: str) -> Section:
        """The section, under the name that the config will have for it."""
        return Section(name, self.values, self.origin)


def normal_name(text: object) -> str:
    """Names, types and enumerated values ignore letter case and spaces."""
    return str(text).replace(" ", "").lower()


def as_text(value: Any) -> str:
    """A value of any format as an INI file spells it."""
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, list | tuple):
        return str(value)
    items = [as_text(item) for item in value]
    if items and not any(set(item) & set(",\"'[]") or item != item.strip() for item in items):
        return ", ".join(items)
    quoted = ['"' + item.replace('"', '""') + '"' for item in items]
    return f"[{', '.join(quoted)}]"


def as_items(value: Any) -> Sequence[Any]:
    """A value as a list. Text is split at commas; brackets and double quotes are optional."""
    if isinstance(value, list | tuple):
        return value
    text = " ".join(as_text(value).splitlines()).strip()
    if text.startswith("[") and text.endswith("]"):
        text = text[1:-1].strip()
    items = next(csv.reader([text], skipinitialspace=True)) if '"' in text else text.split(",")
    return [item.strip() for item in items] if text else []
