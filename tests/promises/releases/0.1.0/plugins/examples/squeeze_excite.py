"""A macro: one section that stands for several layers."""

from trainer.api import Component, Context, Count, Field, Node, Realizer, hookimpl


class SqueezeExcite(Realizer):
    """Weighs each channel of an image by a gate that is computed from all channels' means."""

    name = macro = "squeeze_excite"

    reduction: Count = Field(4, description="Channels per hidden unit of the gate.")

    def realize(self, node: Node, context: Context) -> list[Node]:
        channels, _, _ = context.input_specs[0].chw
        hidden = max(1, channels // self.reduction)
        means = node.derive("means", "pooling2d", node.inputs, pooling="global_average")
        squeeze = node.derive(
            "squeeze", "conv2d", [means], filters=hidden, kernel_size=1, activation="relu"
        )
        gate = node.derive(
            "gate", "conv2d", [squeeze], filters=channels, kernel_size=1, activation="sigmoid"
        )
        return [means, squeeze, gate, node.derive("scale", "multiply", [*node.inputs, gate])]


@hookimpl
def trainer_components() -> list[type[Component]]:
    return [SqueezeExcite]
