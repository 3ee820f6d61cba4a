"""Where in the user's files a thing was written."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self


@dataclass(frozen=True, slots=True)
class Location:
    """A line of a file, and the folder that a relative path written there starts from."""

    #: As the user named it.
    file: str
    #: From 1, if it is known.
    line: int | None = None
    #: Where relative paths start.
    folder: Path = Path()

    def __str__(self) -> str:
        return self.file if self.line is None else f"{self.file}:{self.line}"

    def at(self, line: int | None) -> "Location":
        """Another line of the same file."""
        return Location(self.file, line, self.folder)


@dataclass(frozen=True, slots=True)
class Origin:
    """The section that something came from, and how it got from there to here."""

    #: The section's name.
    section: str = ""
    #: Where the section starts.
    location: Location = Location("")
    #: Where each of its keys stands.
    keys: Mapping[str, Location] = field(default_factory=dict)
    #: The section that included this one's file.
    included_by: "Origin | None" = None
    #: The realizers that generated the node. Empty for a node that the user wrote.
    realizers: tuple[str, ...] = ()

    def locate(self, key: str | None) -> Location:
        """Where that key stands, or else the section."""
        return self.keys.get(key or "", self.location)

    def with_key(self, key: str, location: Location) -> Self:
        """A copy that knows where one more key stands."""
        return replace(self, keys={**self.keys, key: location})

    def includers(self) -> list["Origin"]:
        """The chain of including sections, innermost first."""
        chain, outer = [], self.included_by
        while outer:
            chain.append(outer)
            outer = outer.included_by
        return chain
