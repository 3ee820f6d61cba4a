"""The keys of `type = block`."""

from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import model_validator

from trainer.api import Connection, Count, Field, Realizer, Ref


class _SourceKeys(Realizer):
    source: Path = Field(
        description="A config with the layers, or an ONNX or TFLite file with their weights too."
    )
    params: dict[str, Any] = Field({}, description="`params.NAME` overrides the file's `[params]`.")
    start_layers: tuple[Connection, ...] = Field(
        (), description="Leave out what comes before these layers, which take the block's inputs."
    )
    end_layers: tuple[Connection, ...] = Field(
        (), description="Leave out what comes after these layers, which are the block's outputs."
    )
    weights: Path | None = Field(None, description="A run folder or a weight file to start from.")


class BlockKeys(_SourceKeys):
    """Which layers to insert, and how they recur."""

    #: The keys that name layers of the block.
    connection_keys: ClassVar = ("recurrent_input", "recurrent_output", "as_sequence", "keep_going")

    unroll_for: Count | None = Field(None, description="Run this many steps, as tied copies.")
    loop_for: Count | None = Field(None, description="Run at most this many steps, as a loop.")
    keep_going: Connection | None = Field(
        None, description="A sample leaves the loop after a step in which this is 0.5 or less."
    )
    recurrent_input: tuple[Connection, ...] = Field(
        (), description="The input sections, or inputs `layer(i)`, that read the last step's state."
    )
    recurrent_output: tuple[Connection, ...] = Field((), description="The state that each reads.")
    as_sequence: tuple[Connection, ...] = Field((), description="Outputs to give for every step.")
    input_is_sequence: tuple[Connection, ...] = Field(
        (), description="Those of `input_layers` of which each step reads its own part."
    )

    @property
    def is_recurrent(self) -> bool:
        return bool(self.unroll_for or self.loop_for)

    @property
    def steps(self) -> int:
        return self.unroll_for or self.loop_for or 1

    @property
    def step_outputs(self) -> list[Ref]:
        """What the recurrence needs of a step, beside the ends."""
        return [*self.as_sequence, *self.recurrent_output, *filter(None, [self.keep_going])]

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        if self.unroll_for and self.loop_for:
            raise ValueError("set unroll_for or loop_for, not both")
        if self.keep_going and not self.loop_for:
            raise ValueError("keep_going needs loop_for")
        if len(self.recurrent_input) != len(self.recurrent_output):
            raise ValueError("recurrent_input and recurrent_output must be equally long")
        if len(set(self.recurrent_input)) < len(self.recurrent_input):
            raise ValueError("recurrent_input names one input twice")
        if (self.step_outputs or self.input_is_sequence) and not self.is_recurrent:
            raise ValueError("a recurrent block needs unroll_for or loop_for")
        return self
