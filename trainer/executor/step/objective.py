"""From a batch to its loss: the graph up to the loss nodes, as a plan says to run it."""

from collections.abc import Callable, Mapping, Sequence
from typing import cast

import torch
from torch import Tensor, nn

from trainer.executor.data.edges import Inlet, Outlet
from trainer.executor.network.lowering import lower
from trainer.executor.network.modules import Layers
from trainer.executor.step.recomputation import Recomputing
from trainer.graph.graph import Graph
from trainer.graph.layers import Loss
from trainer.graph.node import Ref
from trainer.plan.costs import Segment

Forward = Callable[..., tuple[Tensor, ...]]


class Head:
    """One output that has a loss."""

    def __init__(self, graph: Graph, layers: Layers, outlet: Outlet) -> None:
        self.port, self._outlet = outlet.port, outlet.to(layers.device)
        self.node = node = graph[self.port.ref.node]
        self.source = node.inputs[0]
        self._layer = cast("Loss", node.layer)
        self._module = layers.module_for(node)
        self._criterion = self._layer.criterion(self._module)

    def loss(self, outputs: Tensor, labels: Tensor) -> Tensor:
        if labels.dtype == torch.int64 and not self._layer.takes_class_numbers:
            labels = self.dense(labels)
        if self._outlet.mean is not None and self._outlet.deviation is not None:
            labels = (labels - self._outlet.mean) / self._outlet.deviation
        return self._criterion(self._as_given(outputs), labels)

    @torch.enable_grad()
    def spans_batch(self, labels: Tensor, slice_size: int) -> bool:
        """Whether slices would give another gradient than the whole batch, found by trying."""
        if self.node.weight_shapes:  # It learns, so it must not be tried.
            return True
        size, generator = (len(labels), *self.node.input_specs[0].shape), torch.Generator()
        outputs = torch.rand(size, generator=generator.manual_seed(0)).to(labels.device)
        parts = zip(
            outputs.requires_grad_().split(slice_size), labels.split(slice_size), strict=True
        )
        with torch.random.fork_rng(devices=[]):
            whole = self.loss(outputs, labels)
            sliced = torch.stack([self.loss(x, y) * len(y) for x, y in parts]).sum() / len(labels)
        if not whole.requires_grad:
            return False
        expected, found = (torch.autograd.grad(loss, outputs)[0] for loss in (whole, sliced))
        return not (found - expected).abs().max() <= 1e-4 * expected.abs().max()

    def predict(self, outputs: Tensor) -> Tensor:
        """In the labels' units, and the layers' shape."""
        predictions: Tensor = self._module(self._as_given(outputs))
        if self._outlet.mean is not None and self._outlet.deviation is not None:
            return predictions * self._outlet.deviation + self._outlet.mean
        return predictions

    def _as_given(self, outputs: Tensor) -> Tensor:
        return outputs.float() if self._layer.takes_any_strides else outputs.float().contiguous()

    def dense(self, labels: Tensor) -> Tensor:
        if labels.dtype != torch.int64:
            return labels
        return nn.functional.one_hot(labels, self.port.spec.shape[-1]).float()


class Objective(nn.Module):
    """A module, so that `DistributedDataParallel` and `torch.compile` can wrap it."""

    def __init__(
        self,
        graph: Graph,
        layers: Layers,
        inputs: Mapping[Ref, Inlet] | Sequence[Ref],
        outlets: Sequence[Outlet],
        segments: Sequence[Segment] = (),
    ) -> None:
        """`inputs` are the model's own, or values inside the graph that are known."""
        super().__init__()
        self.heads = [Head(graph, layers, outlet) for outlet in outlets if outlet.port.task]
        self.layers = nn.ModuleList(layers.module_for(node) for node in graph.walk())
        inlets = inputs if isinstance(inputs, Mapping) else {}
        for inlet in inlets.values():
            inlet.to(layers.device)
        outputs = [head.source for head in self.heads]
        self.outputs: Forward = lower(graph, layers, list(inputs), outputs, inlets)
        self._for_training: Forward = self.outputs
        if len(segments) > 1:
            self._for_training = Recomputing(graph, layers, list(inputs), outputs, inlets, segments)

    def forward(self, inputs: Sequence[Tensor], labels: Sequence[Tensor]) -> Tensor:
        return self.loss(self._for_training(*inputs), labels)

    def loss(self, outputs: Sequence[Tensor], labels: Sequence[Tensor]) -> Tensor:
        first, *others = map(Head.loss, self.heads, outputs, labels)
        return sum(others, first)
