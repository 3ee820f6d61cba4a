"""A realizer that gives every layer one more key.

trainer has a `residual` key of its own, which also checks the shapes. This shorter one takes its
place wherever this plugin is loaded.
"""

from trainer.api import Component, ConfigError, Context, Field, Node, Realizer, hookimpl


class Residual(Realizer):
    """Adds a section's input to its output."""

    name = "residual"
    # An earlier realizer wraps later ones: x + relu(layer(x)), which is then flattened.
    before = ("activation",)

    residual: bool = Field(False, description="Add the input to the output.")

    def realize(self, node: Node, context: Context) -> list[Node]:
        if not self.residual:
            return [node]
        if not node.inputs:
            raise ConfigError("a residual connection needs an input to add.", "residual")
        return [node, node.derive("residual", "addition", [node, node.inputs[0]])]


@hookimpl
def trainer_components() -> list[type[Component]]:
    return [Residual]
