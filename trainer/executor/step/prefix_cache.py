"""Computes a frozen first part of the graph once per sample, instead of once per epoch."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from trainer.executor.data.edges import Inlet
from trainer.executor.data.feed import Feed, Source
from trainer.executor.network.lowering import lower
from trainer.executor.network.modules import Layers
from trainer.executor.runtime.process_state import precision_of
from trainer.executor.runtime.tensor_files import raw_bytes
from trainer.graph.node import Ref
from trainer.plan import memory
from trainer.realize import rewrites
from trainer.realize.blueprint import Blueprint

#: The most that is cached. Past it, the frozen part simply runs in every step.
CACHE_LIMIT_BYTES = 2 * 10**9


class PrefixCache:
    def __init__(self, blueprint: Blueprint, layers: Layers, frontier: Sequence[Ref]) -> None:
        self._blueprint, self._layers = blueprint, layers
        #: The values that are cached.
        self.frontier = frontier
        self._nodes = list(blueprint.graph.needed_for(frontier).walk())

    @classmethod
    def if_possible(
        cls, blueprint: Blueprint, layers: Layers, feeds: Sequence[Feed], room: float
    ) -> "PrefixCache | None":
        """None, unless the values fit and the data is the same in every epoch."""
        graph = blueprint.graph
        frontier = memory.frozen_frontier(graph)
        if not frontier or rewrites.PREFIX_CACHE in blueprint.rewrites_off:
            return None
        specs = [graph.spec(ref) for ref in frontier]
        per_sample = sum(spec.size * getattr(torch, spec.dtype).itemsize for spec in specs)
        fits = per_sample * sum(map(len, feeds)) <= min(CACHE_LIMIT_BYTES, room)
        repeatable = all(source.repeatable for feed in feeds for source in feed.sources)
        # The rest of the graph must not need the data itself, as a normalizing input layer would.
        rest = graph.needed_for(graph.outputs, frontier)
        complete = not any(port.ref.node in rest for port in blueprint.inputs)
        cache = cls(blueprint, layers, frontier)
        unfrozen = any(tensor.requires_grad for tensor in cache._tensors())
        return cache if fits and repeatable and complete and not unfrozen else None

    def checksum(self) -> int:
        """Of all weights that the values depend on."""
        value = 0
        for tensor in self._tensors():
            value = zlib.crc32(raw_bytes(tensor), value)
        return value

    @torch.no_grad()
    def fill(self, feed: Feed, inlets: Mapping[Ref, Inlet], *, training: bool) -> Feed:
        """A feed whose inputs are the frontier's values, as training or validation makes them."""
        layers, graph, settings = self._layers, self._blueprint.graph, self._blueprint.settings
        adapters = {ref: inlet.to(layers.device) for ref, inlet in inlets.items()}
        program = lower(graph, layers, list(inlets), self.frontier, adapters)
        size = memory.inference_batch(graph, settings.model.memory_budget, layers.on_cpu)
        precision = precision_of(settings.model.precision if training else "fp32", layers.device)
        columns: list[Tensor] = []
        with layers.mode(training=training), precision():
            for index, (inputs, labels) in enumerate(feed.batches(size)):
                batch = [*program(*inputs), *labels]
                columns = columns or [_column_for(tensor, len(feed)) for tensor in batch]
                for column, tensor in zip(columns, batch, strict=True):
                    column[index * size : (index + 1) * size] = tensor
        sources, count = [Source(column) for column in columns], len(self.frontier)
        rows = torch.arange(len(feed))
        return replace(feed, inputs=sources[:count], labels=sources[count:], rows=rows)

    def _tensors(self) -> list[Tensor]:
        modules = map(self._layers.module_for, self._nodes)
        return [t for module in modules for t in (*module.parameters(), *module.buffers())]


def _column_for(batch: Tensor, samples: int) -> Tensor:
    return torch.empty(samples, *batch.shape[1:], dtype=batch.dtype)
