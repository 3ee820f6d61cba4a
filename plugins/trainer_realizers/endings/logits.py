"""Takes out the softmax or sigmoid that an output ends in, for a loss that includes it."""

from collections import Counter
from dataclasses import replace

from trainer.api import Graph, Node, Ref, normal_name
from trainer_realizers.blocks.loops import Loop
from trainer_realizers.shaping.distribute import Distributed

FUSED = {"softmax": "cross_softmax", "sigmoid": "cross_sigmoid"}


def fused_with(node: Node) -> str | None:
    """The loss that can take this node's place."""
    function = normal_name(node.properties.get("activation", ""))
    is_along_rows = node.type == "activation" and str(node.properties.get("softmax_axis", 3)) == "3"
    return FUSED.get(function) if is_along_rows else None


class Logits:
    """Follows outputs back through the nodes that realizers put behind an activation."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        #: For `Graph.substitute`.
        self.replacements: dict[str, list[Node]] = {}
        self._uses = Counter([*graph.outputs, *(ref for node in graph for ref in node.inputs)])

    def expose(self, ref: Ref) -> tuple[Ref, str | None]:
        """What to read for the logits of `ref`, and their loss. No loss if there are none."""
        if ref.node not in self.graph:
            return ref, None
        node, has_one_reader = self.graph[ref.node], self._uses[ref] == 1
        if loss := fused_with(node):
            if has_one_reader:
                self.replacements[node.name] = []
            return node.inputs[0], loss
        if not (has_one_reader and node.origin.realizers):
            return ref, None
        (node,) = self.replacements.get(node.name, [node])
        node, loss = (_from_body if node.body else self._from_inputs)(node, ref.output)
        self.replacements[node.name] = [node]
        return ref, loss

    def _from_inputs(self, node: Node, output: int) -> tuple[Node, str | None]:
        inputs, losses = list(node.inputs), set()
        for index in self._passed_on(node, output):
            inputs[index], loss = self.expose(inputs[index])
            losses.add(loss)
        return node.replace(inputs=inputs), losses.pop() if len(losses) == 1 else None

    def _passed_on(self, node: Node, output: int) -> range:
        """The inputs whose rows make up an output, unchanged."""
        if node.type == "identity":
            return range(output, output + 1)
        if node.type not in ("concat", "reshape", "flatten"):
            return range(0)
        # Without shapes there has been a mistake already, and a guess must not add another.
        if node.resolution and node.input_specs[0].shape[-1] != node.output_specs[0].shape[-1]:
            return range(0)
        return range(len(node.inputs))


def _from_body(node: Node, output: int) -> tuple[Node, str | None]:
    assert node.body is not None
    if node.type == Loop.name and output != node.properties["keep_going"]:
        output += len(node.properties["states"])
    elif node.type != Distributed.name:
        return node, None
    logits, outputs = Logits(node.body), list(node.body.outputs)
    outputs[output], loss = logits.expose(outputs[output])
    body = replace(node.body, outputs=tuple(outputs)).substitute(logits.replacements)
    return node.replace(body=body), loss
