"""What a translation to Python writes to. docs/export.md describes it for plugin authors."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from torch import Tensor, nn

#: The expression of each output.
Result = str | Sequence[str] | None


class Target(Protocol):
    #: The expression of each input.
    inputs: Sequence[str]
    #: The layer as torch runs it.
    module: nn.Module

    def weight(self, name: str) -> str:
        """The expression of one of the layer's weights."""

    def member(self, constructor: str, tensors: Mapping[str, Tensor]) -> str:
        """The expression of a module that `constructor` makes, with that `state_dict`."""

    def variable(self, name: str, expression: str) -> str:
        """Adds a line that assigns to a new variable, and gives its name."""

    def body(self, inputs: Sequence[str]) -> list[str]:
        """Adds the lines of a container's body, and gives its outputs."""

    def body_method(self, arguments: Sequence[str]) -> str:
        """The expression of a method that runs the body, and returns a list of its outputs."""

    def define(self, source: str) -> None:
        """Puts a function at the end of the file, once. Its name is the caller's to keep free."""
