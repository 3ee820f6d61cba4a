"""Runs a section on every step of a sequence, by folding time into the batch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from trainer.api import (
    Body,
    ConfigError,
    Container,
    Context,
    Field,
    Graph,
    Loss,
    Node,
    PureLayer,
    Realizer,
    Ref,
    Specs,
    TensorSpec,
    as_text,
    lazy_module,
)

if TYPE_CHECKING:
    from torch import nn

    from trainer_realizers.shaping import distribute_torch
else:
    distribute_torch = lazy_module("trainer_realizers.shaping.distribute_torch")


class Distribute(Realizer):
    """Applies a section, with its `activation` and `flatten`, to each time step."""

    name = "distribute"
    before = ("flatten",)

    distribute: bool = Field(
        False, description="Run on each step of `1:T:F` or `T:C:H:W`, with one set of weights."
    )

    def realize(self, node: Node, context: Context) -> list[Node]:
        layer = context.layer_class(node.type)
        if not self.distribute or (layer and issubclass(layer, Loss)):
            return [node]
        if not node.inputs:
            raise ConfigError("distribute needs a layer that reads a sequence.", "distribute")
        if as_text(node.properties.get("flatten", "")).lower() in ("true", "yes", "on", "1"):
            context.note(
                "with distribute, flatten acts on each step and the time axis stays. A separate "
                "flatten layer would merge it.",
                "flatten",
            )
        steps = tuple(f"<input {index}>" for index in range(len(node.inputs)))
        body = Graph((node.replace(inputs=tuple(map(Ref, steps))),), steps)
        return [node.derive("distribute", Distributed.name, node.inputs).replace(body=body)]


class Distributed(Container, PureLayer):
    """Runs its body on all steps of all samples at once."""

    name = "distribute"

    @property
    def takes_any_strides(self) -> bool:
        return True

    def body_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        lengths, steps = zip(*(spec.split_time() for spec in inputs), strict=True)
        if len(set(lengths)) > 1:
            raise ConfigError("cannot distribute over {inputs}: the numbers of steps differ.")
        return steps

    def outer_specs(self, inputs: Specs, body_outputs: Specs) -> Sequence[TensorSpec]:
        return [spec.over_time(self.body_runs(inputs)) for spec in body_outputs]

    def body_runs(self, inputs: Specs) -> int:
        return inputs[0].split_time()[0]

    def wrap(self, body: Body, inputs: Specs, outputs: Specs) -> nn.Module:
        return distribute_torch.Distributed(body, self.body_specs(inputs), outputs)
