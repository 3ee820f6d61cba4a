from collections.abc import Sequence

from trainer.api import ConfigError, Context, Count, Field, Node, Realizer, Ref
from trainer_realizers.layout import LAYOUT, own_inputs, size_of, with_own_inputs


class Repeat(Realizer):
    """Chains copies of a layer or a block, named `NAME/0`, `NAME/1` and so on."""

    name = "repeat"
    before = ("activation",)

    repeat: Count = Field(description="The number of copies. Each has the section's activation.")
    share_weights: bool = Field(False, description="Give all copies one set of weights.")

    def realize(self, node: Node, context: Context) -> list[Node]:
        context.reserve(self.repeat * size_of(node))
        if not own_inputs(node):
            raise ConfigError("repeat needs a section that reads an input.", "repeat")
        copies: list[Node] = []
        for index in range(self.repeat):
            inputs = _chained(node, copies[-1]) if copies else own_inputs(node)
            copy = node.derive(str(index), node.type, with_own_inputs(node, inputs).inputs)
            if self.share_weights:
                copy = copy.replace(shared_key=node.weight_key, weight_source=node.weight_source)
            copies.append(copy.replace(properties=node.properties, body=node.body))
        return copies


def _chained(node: Node, previous: Node) -> Sequence[Ref]:
    """A block passes on each end. A layer's output takes every place of its first input."""
    inputs, layout = own_inputs(node), node.properties.get(LAYOUT)
    if layout and node.body and not layout.block.is_recurrent:
        ends = len(layout.block.end_layers or node.body.ends())
        return [Ref(previous.name, i) if i < ends else ref for i, ref in enumerate(inputs)]
    return [previous.ref if ref == inputs[0] else ref for ref in inputs]
