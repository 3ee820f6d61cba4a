"""What a command has to show, and the component that makes a page of it."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from trainer.plugin.formats import FileFormat

Points = Mapping[str, Sequence[tuple[float, float]]]
_NONE: Points = {}


class Plot(NamedTuple):
    """Finite points, in named groups that each get a colour."""

    #: Its heading.
    title: str
    #: What the horizontal axis has.
    x_title: str
    #: These are joined.
    lines: Points = _NONE
    #: These are not.
    dots: Points = _NONE
    #: If the horizontal axis has no numbers, the names of its places 0, 1, 2, ...
    places: Sequence[str] = ()
    #: Whether the horizontal axis is logarithmic.
    logarithmic: bool = False


class Listing(NamedTuple):
    """A table of text."""

    #: Its heading.
    title: str
    #: The first is the header.
    rows: Sequence[Sequence[str]]


class PageFormat(FileFormat):
    """Writes the pages of `trainer tune` and `trainer compare`."""

    kind = "page format"

    @abstractmethod
    def render(self, title: str, summary: str, parts: Sequence[Plot | Listing]) -> str:
        """The text of the file. All that it is given is text, and never markup."""
