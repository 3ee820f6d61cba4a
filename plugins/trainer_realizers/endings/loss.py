"""`[model] loss`: a loss layer on every end that lacks one."""

from trainer.api import ConfigError, Context, Field, Graph, GraphRealizer, Loss, Name, Node, suggest
from trainer_realizers.endings.logits import FUSED, Logits, fused_with


class ModelLoss(GraphRealizer):
    """Ends each branch in a loss. A cross-entropy takes over the softmax or sigmoid before it."""

    name = "loss"

    loss: Name = Field(
        description="`cross` (after softmax or sigmoid), or the type of a loss, such as `mse`.",
        examples=["cross", "mse"],
    )

    def realize(self, graph: Graph, context: Context) -> Graph:
        if self.loss in FUSED.values():
            message = f"write loss = cross, or add a section with type = {self.loss}."
            raise ConfigError(f"loss = {self.loss}: {message}", "loss")
        if self.loss != "cross" and not _is_loss(self.loss, context):
            hint = suggest(self.loss, ["mse", "cross"]) or ' Use "cross", or the type of a loss.'
            raise ConfigError(f'unknown loss "{self.loss}".{hint}', "loss")
        ends = [graph[ref.node] for ref in graph.outputs]
        logits = Logits(graph)
        endings = {
            end.name: self._ending(end, logits) for end in ends if not _is_loss(end.type, context)
        }
        unfit = [
            ConfigError(
                "loss = cross needs a softmax or a sigmoid as the last step of each end. Set "
                "activation = softmax here, without flatten, or use loss = mse.",
                "activation",
                graph[name].origin,
            ).problems[0]
            for name, nodes in endings.items()
            if not nodes
        ]
        if unfit:
            raise ConfigError.of(unfit)
        return graph.substitute(logits.replacements | endings)

    def _ending(self, end: Node, logits: Logits) -> list[Node]:
        """What takes the place of `end`, or nothing if the loss does not suit it."""
        section = end.origin.section
        name = f"{section if end.name.startswith(f'{section}/') else end.name}/loss"
        while name in logits.graph:
            name += "_"
        if self.loss != "cross":
            return [end, end.then(self.loss).replace(name=name)]
        if fused := fused_with(end):
            keys = {"mean_of_rows": True} if "softmax_axis" in end.properties else {}
            return [end.derive("loss", fused, end.inputs, **keys).replace(name=name)]
        _, fused = logits.expose(end.ref)
        return [*logits.replacements[end.name], end.then(fused).replace(name=name)] if fused else []


def _is_loss(type: str, context: Context) -> bool:
    layer = context.layer_class(type)
    return layer is not None and issubclass(layer, Loss)
