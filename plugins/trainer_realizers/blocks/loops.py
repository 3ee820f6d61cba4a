"""`loop_for`: one body that runs again and again."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from trainer.api import (
    Body,
    ConfigError,
    Container,
    Count,
    Field,
    Graph,
    PureLayer,
    Ref,
    Specs,
    TensorSpec,
    lazy_module,
)
from trainer_realizers.blocks.recurrence import Recurrence
from trainer_realizers.blocks.sequences import COUNTER_SPEC, step_spec
from trainer_realizers.layout import COUNTER
from trainer_realizers.wiring import check_state

if TYPE_CHECKING:
    from torch import Tensor, nn

    from trainer_realizers.blocks import loops_torch
else:
    loops_torch = lazy_module("trainer_realizers.blocks.loops_torch")


class Loop(Container, PureLayer):
    """Runs its body up to `steps` times, and always once.

    Its inputs are the first states, the sequences, and what is the same in every step. The body
    reads the same in that order, and then the counter. It gives the new states, and then one
    result for each output of the loop.
    """

    name = "loop"
    input_count = (0, None)

    steps: Count = Field(description="The most steps.")
    states: tuple[str, ...] = Field(description="The names of the states.")
    sequences: int = Field(description="The number of inputs that are read step by step.")
    collected: tuple[bool, ...] = Field(description="For each result, if it becomes a sequence.")
    keep_going: int | None = Field(None, description="The result by which a sample stops.")

    @property
    def sequence_span(self) -> tuple[int, int]:
        """Where the sequences lie among the inputs: after the states, before the invariants."""
        return len(self.states), len(self.states) + self.sequences

    def body_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        first, last = self.sequence_span
        steps = [step_spec(spec, self.steps) for spec in inputs[first:last]]
        return [*inputs[:first], *steps, *inputs[last:], COUNTER_SPEC]

    def outer_specs(self, inputs: Specs, body_outputs: Specs) -> Sequence[TensorSpec]:
        for state in zip(self.states, inputs, body_outputs, strict=False):
            check_state(*state)
        results = body_outputs[len(self.states) :]
        if self.keep_going is not None and results[self.keep_going].size != 1:
            message = f"keep_going needs one value per sample, not {results[self.keep_going]}."
            raise ConfigError(message, "keep_going")
        pairs = zip(results, self.collected, strict=True)
        return [spec.over_time(self.steps) if collected else spec for spec, collected in pairs]

    def body_runs(self, inputs: Specs) -> int:
        return self.steps

    def wrap(self, body: Body, inputs: Specs, outputs: Specs) -> nn.Module:
        return loops_torch.Loop(self, body, inputs, outputs)


class Step(PureLayer):
    """In a block with `loop_for` or `unroll_for`, the number of the step, from 0, as `1:1:1`."""

    name = "step"
    input_count = (0, 1)  # The block hands it the counter.

    def output_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        if not inputs:
            raise ConfigError("a step layer belongs in a block with loop_for or unroll_for.")
        return inputs

    def forward(self, counter: Tensor) -> Tensor:
        return counter


def loop(recurrence: Recurrence) -> Graph:
    scope, results = recurrence.scope, recurrence.results
    block, outer = scope.block, {**recurrence.sequences, **recurrence.invariants}
    names = [*recurrence.states, *outer, COUNTER]
    inputs = tuple(f"<loop input {index}>" for index in range(len(names)))
    body = scope.insert(recurrence.step, dict(zip(names, map(Ref, inputs), strict=True)))
    node = scope.node.replace(
        type=Loop.name,
        properties={
            "steps": block.loop_for,
            "states": [str(ref) for ref in block.recurrent_output],
            "sequences": len(recurrence.sequences),
            "collected": [ref in block.as_sequence for ref in results],
            "keep_going": block.keep_going and results.index(block.keep_going),
        },
        inputs=(*recurrence.start.outputs, *outer.values()),
        body=replace(body, inputs=inputs),
    )
    return recurrence.finish([node])
