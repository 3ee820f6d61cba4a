"""What the translations of a `loop` know of it."""

from collections.abc import Sequence
from typing import Self, TypeVar

from pydantic import BaseModel

from trainer.api import Container, Node, TensorSpec

T = TypeVar("T")


class LoopKeys(BaseModel):
    """Its body reads the states, a step of each sequence, the fixed inputs and a counter.

    It gives the new states, and then one result for each output of the loop.
    """

    steps: int
    states: tuple[str, ...]
    sequences: int
    #: For each result, whether it becomes a sequence.
    collected: tuple[bool, ...]
    #: The result by which a sample stops.
    keep_going: int | None

    @classmethod
    def of(cls, node: Node) -> Self:
        return cls.model_validate(node.layer, from_attributes=True)

    def by_role(self, inputs: Sequence[T]) -> tuple[Sequence[T], Sequence[T], Sequence[T]]:
        """The states, the sequences, and what is the same in every step."""
        first, last = len(self.states), len(self.states) + self.sequences
        return inputs[:first], inputs[first:last], inputs[last:]

    def step_specs(self, node: Node) -> Sequence[TensorSpec]:
        """One step of each sequence."""
        assert isinstance(node.layer, Container)
        return self.by_role(node.layer.body_specs(node.input_specs))[1]
