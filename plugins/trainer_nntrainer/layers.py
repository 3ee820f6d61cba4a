"""The section types that only NNTrainer has a use for."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Annotated

from trainer.api import (
    AlongAxes,
    ConfigError,
    Context,
    Field,
    Footprint,
    Graph,
    GraphRealizer,
    Loss,
    Node,
    PureLayer,
    Realizer,
    Ref,
    Specs,
    TensorSpec,
)
from trainer_nntrainer.hints import only

if TYPE_CHECKING:
    from torch import Tensor

_MOST_COPIES = 10_000


class PassThrough(PureLayer):
    def declared_traits(self, inputs: Specs) -> Iterable[object]:
        return [AlongAxes()]

    def flops(self, inputs: Specs, outputs: Specs) -> int:
        return 0

    def footprint(self, inputs: Specs, outputs: Specs) -> Footprint:
        return Footprint(keeps_inputs=False, keeps_outputs=False, reuses_input=True)


class Multiout(PassThrough):
    """Gives its input as `name(0)`, `name(1)` and so on. Any layer may be read often without it."""

    name = "multiout"

    copies: int = Field(
        1, ge=1, le=_MOST_COPIES, description="The outputs: by default, as many as are read."
    )

    def output_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        return inputs * self.copies

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        return (x,) * self.copies


class CountCopies(GraphRealizer):
    """Gives each `multiout` layer as many outputs as are read."""

    name = "multiout_copies"
    stage = "assemble"
    after = ("backbone_names", "block", "previous_input")

    def realize(self, graph: Graph, context: Context) -> Graph:
        def counted(node: Node) -> Node:
            if node.type != Multiout.name or "copies" in node.properties:
                return node
            refs = (ref for reader in graph.readers(node.name) for ref in reader.inputs)
            last = max((ref.output for ref in refs if ref.node == node.name), default=0)
            return node.with_properties(copies=min(last + 1, _MOST_COPIES)) if last else node

        return graph.with_nodes(map(counted, graph))


class AddFirstTwo(Realizer):
    """What an `add` with more than two inputs is in NNTrainer."""

    name = macro = "add_first_two"
    internal = True

    def realize(self, node: Node, context: Context) -> Sequence[Node]:
        context.warn('add ignores all inputs after the second. "addition" takes any number.')
        # They are still read, or they would become outputs and move in the weight file.
        given = node.derive("inputs", "identity", node.inputs)
        return [given, node.replace(type="add", inputs=[Ref(given.name, 0), Ref(given.name, 1)])]


class Cast(PassThrough):
    """Passes its input on, since all values are 32-bit floats already."""

    name = "cast"

    tensor_dtype: Annotated[str, only("FP32")] = Field("FP32", description="Only `FP32`.")

    def output_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        return inputs

    def forward(self, x: Tensor) -> Tensor:
        return x


class ConstantDerivative(Loss):
    """For tests: a loss of 1, with a gradient of 1 for every value."""

    name = "constant_derivative"
    pure_in_inference = True

    def loss(self, outputs: Tensor, labels: Tensor) -> Tensor:
        return (outputs - outputs.detach()).sum() + 1


class TimeDist(Realizer):
    """Refuses the type of NNTrainer's internal wrapper, which crashes there."""

    name = macro = "time_dist"
    internal = True

    def realize(self, node: Node, context: Context) -> Sequence[Node]:
        raise ConfigError("time_dist is not a layer. Set distribute = true on one.", "type")
