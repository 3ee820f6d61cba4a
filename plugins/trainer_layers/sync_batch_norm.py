"""Pools the statistics of every batch norm across processes."""

from trainer.api import Context, Field, Graph, GraphRealizer, Node
from trainer_layers.normalization import BatchNormalization


class SyncBatchNorm(GraphRealizer):
    """Sets `across_processes` on each `batch_normalization`, also that of `norm = batch`."""

    name = "sync_batch_norm"
    gives_way = True
    after = ("loss", "prepare_inputs")

    sync_batch_norm: bool = Field(
        False, description="Under `torchrun`, batch norm sees the whole batch, as in one process."
    )

    def realize(self, graph: Graph, context: Context) -> Graph:
        if not self.sync_batch_norm:
            return graph
        if not any(node.type == BatchNormalization.name for node in graph.walk()):
            message = "sync_batch_norm does nothing: no section has a batch_normalization."
            context.warn(message, "sync_batch_norm")
        return graph.map(_pooling)


def _pooling(node: Node) -> Node:
    is_norm = node.type == BatchNormalization.name
    return node.with_properties(across_processes=True) if is_norm else node
