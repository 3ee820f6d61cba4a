"""From a batch to its loss: named terms, each a mean and the count that it is over."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from trainer.errors import ConfigError, listing, suggest
from trainer.executor.data.edges import Inlet, Outlet
from trainer.executor.network.lowering import lower
from trainer.executor.network.modules import Layers
from trainer.executor.step.recomputation import Recomputing
from trainer.graph.layers import Loss
from trainer.graph.node import Ref
from trainer.plan.costs import Segment
from trainer.plugin.batches import Batch
from trainer.realize.blueprint import Blueprint
from trainer.realize.terms import Term, refusal_to_weigh
from trainer.runs.preprocessing import Preprocessing

_TINY = torch.finfo(torch.float32).tiny


class Head:
    """Computes one term, from the graph's values that it reads."""

    def __init__(self, term: Term, layers: Layers, learnt: Preprocessing) -> None:
        self.term, self.name, node = term, term.name, term.node
        self._module = layers.module_for(node)
        self._loss = node.layer if isinstance(node.layer, Loss) else None
        self._criterion = self._loss.criterion(self._module) if self._loss else torch.mean
        moments = learnt.outputs.get(term.name)
        self.units = Outlet(term.label, moments).to(layers.device) if term.label else None
        # Where steps or labels are left out, a sample has no fixed number of rows to add up.
        adds_rows = self._loss and self._loss.adds_rows and not term.skips_values
        self._rows = math.prod(term.spec.shape[:-1]) if adds_rows else 1

    def mean(self, values: Sequence[Tensor], batch: Batch) -> Tensor:
        tensors = self._as_given(values)
        if self.units:
            tensors.append(self.units.standardized(self._labels(batch.labels[self.name])))
        weights = batch.weights.get(self.name)
        if weights is None:
            return self._criterion(*tensors)
        if not self.term.can_weigh:
            raise refusal_to_weigh(self.term)
        losses = self._loss.losses(*tensors) if self._loss else tensors[0]
        if losses.dim() != weights.dim():
            raise ConfigError(
                "losses must keep the prediction's axes.", origin=self.term.node.origin
            )
        # Not a product alone: what does not count may well be NaN.
        total = torch.where(weights > 0, losses * weights, 0).mean()
        return total * self._rows / weights.mean().clamp(min=_TINY)

    def count(self, batch: Batch) -> Tensor | int:
        """The samples, each as far as its values count."""
        weights = batch.weights.get(self.name)
        return len(batch) if weights is None else weights.mean() * len(batch)

    def predict(self, values: Sequence[Tensor]) -> Tensor:
        """In the labels' units, and the layers' shape."""
        assert self._loss and self.units
        given = self._as_given(values[: self._loss.predicts_from])
        return self.units.in_own_units(self._module(*given))

    def dense(self, labels: Tensor) -> Tensor:
        assert self.term.label
        if labels.dtype != torch.int64 or self.term.label.dtype == "int64":
            return labels
        return nn.functional.one_hot(labels, self.term.label.spec.shape[-1]).float()

    @torch.enable_grad()
    def spans_batch(self, batch: Batch, slice_size: int) -> bool:
        """Whether slices would give another gradient than the whole batch, found by trying."""
        if self._loss is None or self.term.node.weight_shapes:
            return self._loss is not None  # One that learns must not be tried.
        random, device = torch.Generator().manual_seed(0), next(iter(batch.inputs.values())).device
        values = [
            torch.rand(len(batch), *spec.shape, generator=random).to(
                device, getattr(torch, spec.dtype)
            )
            for spec in self.term.node.input_specs
        ]
        if not values[0].is_floating_point():
            return False
        values[0].requires_grad_()
        parts = [slice(start, start + slice_size) for start in range(0, len(batch), slice_size)]
        with torch.random.fork_rng(devices=[]):
            whole = self.mean(values, batch) * self.count(batch)
            sliced = [
                self.mean([x[p] for x in values], batch[p]) * self.count(batch[p]) for p in parts
            ]
        if not whole.requires_grad:
            return False
        expected, found = (torch.autograd.grad(loss, values[0])[0] for loss in ([whole], sliced))
        return not (found - expected).abs().max() <= 1e-4 * expected.abs().max()

    def _labels(self, labels: Tensor) -> Tensor:
        return labels if self._loss and self._loss.takes_class_numbers else self.dense(labels)

    def _as_given(self, values: Sequence[Tensor]) -> list[Tensor]:
        """In 32 bits, whatever precision made them."""
        floats = [
            values[0].float(),
            *(x.float() if x.is_floating_point() else x for x in values[1:]),
        ]
        return (
            floats if self.term.node.layer.takes_any_strides else [x.contiguous() for x in floats]
        )


class Selection(NamedTuple):
    """Some terms, and the code that computes what they read."""

    heads: Sequence[Head]
    program: Callable[..., tuple[Tensor, ...]]


class Objective(nn.Module):
    """A module, so that `DistributedDataParallel` can wrap it."""

    def __init__(
        self,
        blueprint: Blueprint,
        layers: Layers,
        heads: Sequence[Head],
        inputs: Mapping[str, Ref],
        inlets: Mapping[Ref, Inlet],
        segments: Sequence[Segment] = (),
    ) -> None:
        """`inputs` has what a batch's inputs stand for. Those without an inlet are inner values."""
        super().__init__()
        self.heads, self.is_sharded = heads, layers.shards is not None
        self.layers = nn.ModuleList(layers.module_for(node) for node in blueprint.graph.walk())
        self._graph, self._modules_of, self._segments = blueprint.graph, layers, segments
        self._inputs, self.blaming = inputs, layers.blaming
        self._inlets = {ref: inlet.to(layers.device) for ref, inlet in inlets.items()}
        self._selections: dict[tuple[tuple[str, ...], bool], Selection] = {}

    def select(self, names: Collection[str] = (), *, training: bool = True) -> Selection:
        """By default, all terms."""
        key = tuple(names), training
        if key not in self._selections:
            known = [head.name for head in self.heads]
            if unknown := [name for name in names if name not in known]:
                hint = suggest(unknown[0], known) or f" There are: {listing(known)}."
                raise ConfigError(f'the model has no loss "{unknown[0]}".{hint}')
            heads = [head for head in self.heads if head.name in names or not names]
            reads = [ref for head in heads for ref in head.term.reads]
            arguments = self._graph, self._modules_of, list(self._inputs.values()), reads
            recomputes = training and len(self._segments) > 1
            self._selections[key] = Selection(
                heads,
                Recomputing(*arguments, self._inlets, self._segments)
                if recomputes
                else lower(*arguments, self._inlets),
            )
        return self._selections[key]

    def values(self, selection: Selection, batch: Batch) -> list[Sequence[Tensor]]:
        """For each head, what it reads."""
        results = iter(selection.program(*(batch.inputs[name] for name in self._inputs)))
        return [[next(results) for _ in head.term.reads] for head in selection.heads]

    def forward(self, selection: Selection, batch: Batch) -> list[Tensor]:
        pairs = zip(selection.heads, self.values(selection, batch), strict=True)
        return [head.mean(values, batch) for head, values in pairs]
