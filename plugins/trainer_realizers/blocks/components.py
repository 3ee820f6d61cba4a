"""`type = block`: another file's layers, under this section's name.

It takes two steps. The assemble stage reads the file, and makes the outer names that it uses
inputs of the node. The node can then be ordered, repeated and distributed like any layer, and the
expand stage inserts the layers last.
"""

from collections.abc import Sequence
from typing import Any

from trainer.api import ConfigError, Context, Field, Graph, Node, Realizer
from trainer_realizers.block_keys import BlockKeys
from trainer_realizers.blocks.binding import bind
from trainer_realizers.blocks.loops import Step, loop
from trainer_realizers.blocks.recurrence import analyse
from trainer_realizers.blocks.scopes import Scope
from trainer_realizers.blocks.unrolling import unroll
from trainer_realizers.layout import COUNTER, LAYOUT, Layout, size_of


class Block(BlockKeys):
    """Inserts the layers of another file as `NAME/layer`, once or over time."""

    name = macro = "block"
    stage = "assemble"
    after = ("previous_input",)

    def realize(self, node: Node, context: Context) -> list[Node]:
        body = context.include(self.source, self.params, assembled=True)
        body = body.with_nodes(
            n.replace(inputs=(COUNTER,)) if n.type == Step.name else n for n in body
        )
        size = sum(map(size_of, body)) * (self.unroll_for or 1)
        context.reserve(size)
        outer = dict.fromkeys(r for inner in body for r in inner.inputs if not body.owner(r.node))
        if self.is_recurrent:
            outer.pop(COUNTER, None)
        elif COUNTER in outer and node.origin.included_by is None:
            raise ConfigError(
                f"{self.source.name} has a step layer, so it needs loop_for or unroll_for."
            )
        properties = {**node.properties, LAYOUT: Layout(self, node.inputs, tuple(outer), size)}
        inputs = (*node.inputs, *outer)
        return [
            node.replace(type=InsertBlock.macro, properties=properties, inputs=inputs, body=body)
        ]


class InsertBlock(Realizer):
    """Puts a block's layers in its place."""

    name, macro = "insert_block", "<block>"
    internal = True

    layout: Any = Field(alias="<layout>", description="What the assemble stage found.")

    def realize(self, node: Node, context: Context) -> Sequence[Node] | Graph:
        block: Block = self.layout.block
        binding, scope = bind(node, self.layout, context), Scope(node, self.layout, context)
        if block.is_recurrent:
            recurrence = analyse(binding, scope)
            return unroll(recurrence) if block.unroll_for else loop(recurrence)
        inserted = scope.insert(binding.body, binding.given)
        # With one end, the block has all the outputs of that layer.
        if not block.end_layers and inserted.outputs == (inserted.nodes[-1].ref,):
            return inserted.nodes
        return inserted
