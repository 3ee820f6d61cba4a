"""Realizers turn one key of a section into more nodes."""

from trainer.api import Context, Field, Node, Realizer


class Skip(Realizer):
    """Adds a section's input to its output."""

    name = "template_skip"
    # An earlier realizer wraps later ones: the sum is taken after the activation.
    before = ("activation",)

    template_skip: bool = Field(False, description="Add the input to the output.")

    def realize(self, node: Node, context: Context) -> list[Node]:
        if not self.template_skip:
            return [node]
        return [node, node.derive("sum", "addition", [node, node.inputs[0]])]
