from trainer.api import ConfigError, Context, Field, Node, Realizer
from trainer_realizers.layout import own_inputs
from trainer_realizers.shaping.naming import behind


class Residual(Realizer):
    """Adds the section's first input to its output, before any `flatten`."""

    name = "residual"
    gives_way = True
    after = ("repeat",)

    residual: bool = Field(False, description="Add the input to the output, which has its shape.")

    def realize(self, node: Node, context: Context) -> list[Node]:
        if not self.residual:
            return [node]
        if not own_inputs(node):
            raise ConfigError("a residual connection needs an input to add.", "residual")
        total = behind(node, "residual", ResidualSum.macro)
        return [node, total.replace(inputs=[node, node.inputs[0]])]


class ResidualSum(Realizer):
    """An `addition` that does not broadcast. As a macro, it runs when both shapes are known."""

    name, macro = "residual_sum", "<residual sum>"
    gives_way = internal = True

    def realize(self, node: Node, context: Context) -> list[Node]:
        output, skipped = context.input_specs
        if output.shape != skipped.shape:
            message = f"residual cannot add the input, {skipped}, to the output, {output}."
            raise ConfigError(message, "residual")
        return [node.replace(type="addition")]
