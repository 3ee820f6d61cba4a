"""`[model] label_smoothing` and `ignore_label`."""

from trainer.api import ConfigError, Context, Field, Graph, GraphRealizer, Loss, Node


class LabelKeys(GraphRealizer):
    """Sets a key on each loss that has it, unless the loss's section does."""

    name = "label_keys"
    gives_way = True
    after = ("loss",)

    label_smoothing: float | None = Field(
        None, ge=0, lt=1, description="The `label_smoothing` of each cross-entropy."
    )
    ignore_label: float | None = Field(
        None, description="The `ignore_label` of each loss that takes a label from the data."
    )

    def realize(self, graph: Graph, context: Context) -> Graph:
        if not all(node.resolution for node in graph):
            return graph  # A mistake has been reported, and may hide the loss.
        losses = {node.name: node for node in graph if isinstance(node.layer, Loss)}
        changed = dict(losses)
        for key, value in self.model_dump(exclude_none=True).items():
            takers = [name for name, node in losses.items() if _takes(node, key)]
            if not takers:
                raise ConfigError(f"no loss of this model can take {key}.", key)
            for name in takers:
                if key not in losses[name].properties:
                    changed[name] = changed[name].with_properties(**{key: value})
        return graph.with_nodes(changed.get(node.name, node) for node in graph)


def _takes(node: Node, key: str) -> bool:
    assert isinstance(node.layer, Loss)
    has_label = node.layer.label_spec(node.input_specs) is not None
    return node.layer.declares(key) and (has_label or key != "ignore_label")
