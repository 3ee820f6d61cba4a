from trainer.api import Context, Field, Node, Realizer


class Flatten(Realizer):
    """Adds a `flatten` layer after the section's layer and its activation."""

    name = "flatten"
    before = ("repeat", "activation")

    flatten: bool = Field(False, description="Reshape the output to one row, `1:1:N`.")

    def realize(self, node: Node, context: Context) -> list[Node]:
        return [node, node.then("flatten")] if self.flatten else [node]
