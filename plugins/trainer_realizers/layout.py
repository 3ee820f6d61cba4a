"""What a block's node carries from the assemble stage to the expand stage."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from trainer.api import Graph, Node, Ref, normal_name
from trainer_realizers.block_keys import BlockKeys

# No user can write these names.
LAYOUT = "<layout>"
COUNTER = Ref("<step>")


@dataclass(frozen=True)
class Layout:
    block: BlockKeys
    #: The node's inputs, as its section names them.
    written_inputs: tuple[Ref, ...]
    #: The outer names that the body reads. They are the node's last inputs.
    captures: tuple[Ref, ...]
    #: The sections that it will insert, at least.
    size: int
    #: The weight key and the layers of each block around this one, from the inside out.
    enclosing: tuple[tuple[str, Graph], ...] = field(default=(), compare=False)

    def __repr__(self) -> str:
        return self.block.source.name


def own_inputs(node: Node) -> tuple[Ref, ...]:
    """The inputs, without the outer names that a block reads."""
    layout = node.properties.get(LAYOUT)
    return node.inputs[: len(node.inputs) - len(layout.captures)] if layout else node.inputs


def with_own_inputs(node: Node, inputs: Sequence[Ref]) -> Node:
    return node.replace(inputs=(*inputs, *node.inputs[len(own_inputs(node)) :]))


def size_of(node: Node) -> int:
    """Lets a runaway expansion be refused before it starts."""
    layout, keys = node.properties.get(LAYOUT), node.properties
    activation = normal_name(keys.get("activation", "none"))
    has_activation = node.type != "activation" and activation != "none"
    try:
        copies = max(1, int(float(str(keys.get("repeat", 1)))))
    except (ValueError, OverflowError):
        copies = 1  # The key's owner reports a bad value.
    return int((layout.size if layout else 1) + has_activation) * copies
