"""Where a section's input comes from, when it doesn't say."""

from collections.abc import Sequence

from trainer.api import (
    ConfigError,
    Context,
    Count,
    Field,
    Graph,
    GraphRealizer,
    InputLayer,
    Node,
    Realizer,
    Shape,
    TensorSpec,
)
from trainer_realizers.layout import own_inputs, with_own_inputs


class PreviousInput(GraphRealizer):
    """A section with neither `input_layers` nor `input_shape` reads the one above it."""

    name = "previous_input"
    stage = "assemble"

    def realize(self, graph: Graph, context: Context) -> Graph:
        nodes = list(graph)
        for index, node in enumerate(nodes[1:]):
            wired = own_inputs(node) or "input_shape" in node.properties
            if not wired and takes_input(node, context):
                nodes[index + 1] = with_own_inputs(node, [nodes[index].ref])
        return graph.with_nodes(nodes)


def takes_input(node: Node, context: Context) -> bool:
    layer = context.layer_class(node.type)
    if layer is None or layer.input_count[0] > 0:
        return True
    return issubclass(layer, InputLayer) and layer.input_count[1] != 0


class _Shaped(Realizer):
    input_shape: Shape | None = Field(
        None,
        max_length=3,
        description="Makes the section an input of the model. With `input_layers` it is checked.",
    )
    time_steps: Count | None = Field(None, description="Makes that input a sequence, `T:C:H:W`.")

    def spec(self) -> TensorSpec:
        if self.input_shape is None:
            raise ConfigError("time_steps needs an input_shape.", "time_steps")
        spec = TensorSpec.padded(self.input_shape)
        return spec.over_time(self.time_steps) if self.time_steps else spec

    def check(self, found: TensorSpec) -> None:
        if found.shape != self.spec().shape:
            raise ConfigError(f"input_shape is {self.spec()}, but it reads {found}.", "input_shape")


class InputShape(_Shaped):
    """Gives any section an `input` layer of its own."""

    name = "input_shape"
    before = ("distribute",)

    def realize(self, node: Node, context: Context) -> list[Node]:
        if own_inputs(node):
            self.check(context.input_specs[0])
            return [node]
        source = node.derive("input", "input", [], **self.model_dump(exclude_none=True))
        return [source, with_own_inputs(node, [source.ref])]


class Alias(_Shaped):
    """Another name for its inputs. It leaves no node behind."""

    name, macro = "alias", "<alias>"
    internal = True

    starts_as: str | None = Field(None, description="A state's name. Input 1 is its first value.")

    def realize(self, node: Node, context: Context) -> Sequence[Node]:
        if self.input_shape or self.time_steps:
            self.check(context.input_specs[0])
        if self.starts_as:
            check_state(self.starts_as, context.input_specs[1], context.input_specs[0])
        return []


def check_state(name: str, before: TensorSpec, after: TensorSpec) -> None:
    if before != after:
        message = f"the state {name} changes its shape from {before} to {after} in a step."
        raise ConfigError(message, "recurrent_output")
