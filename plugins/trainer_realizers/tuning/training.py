"""Keys that say how a section's weights train. The nodes made from the section inherit them."""

from trainer.api import Context, Field, Graph, GraphRealizer, Name, Node, Realizer


class Outermost(Realizer):
    """It runs before any realizer that adds nodes, so those inherit what it sets."""

    before = ("input_shape",)


class Trainable(Outermost):
    """Keeps a section's weights out of the updates."""

    name = "trainable"

    trainable: bool = Field(
        True, description="If false, no update. Dropout and moving statistics go on: see `freeze`."
    )

    def realize(self, node: Node, context: Context) -> list[Node]:
        if not (self.trainable or node.frozen) and any(
            inner.type == "batch_normalization" or inner.properties.get("norm") == "batch"
            for inner in Graph((node,)).walk()
        ):
            context.note(
                "with trainable = false, batch normalization still uses and updates its "
                "statistics. freeze = true fixes them too.",
                "trainable",
            )
        return [node.replace(trainable=node.trainable and self.trainable)]


class Freeze(Realizer):
    """Fixes a section completely."""

    name = "freeze"
    before = ("trainable",)

    freeze: bool = Field(False, description="Fix weights and statistics, and switch dropout off.")

    def realize(self, node: Node, context: Context) -> list[Node]:
        return [node.replace(trainable=False, frozen=True) if self.freeze else node]


class SharedFrom(Outermost):
    """Ties the weights of sections."""

    name = "shared_from"

    shared_from: Name = Field(description="Use the weights under this name: a section's, or any.")

    def realize(self, node: Node, context: Context) -> list[Node]:
        return [node.replace(shared_key=self.shared_from)]


class Clip(Outermost):
    """Limits a section's gradients."""

    name = "clip_grad_by_norm"

    clip_grad_by_norm: float = Field(
        ge=0, description="Scale gradients down if those of all clipped layers pass this norm."
    )

    def realize(self, node: Node, context: Context) -> list[Node]:
        return [node.replace(clip_norm=self.clip_grad_by_norm)]


class ModelClip(GraphRealizer):
    """Limits all gradients."""

    name = "model_clip_grad_by_norm"

    clip_grad_by_norm: float = Field(ge=0, description="Sets that key on every layer.")

    def realize(self, graph: Graph, context: Context) -> Graph:
        return graph.map(lambda node: node.replace(clip_norm=self.clip_grad_by_norm))
