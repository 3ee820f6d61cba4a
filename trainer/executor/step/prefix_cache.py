"""Computes a frozen first part of the graph once per sample, instead of once per epoch."""

import zlib
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor
from tqdm import tqdm

from trainer.executor.data.columns import TensorColumn
from trainer.executor.data.edges import Inlet
from trainer.executor.data.feed import Feed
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
        self._modules = list(map(layers.module_for, blueprint.graph.needed_for(frontier).walk()))
        self._checksum = self._read_checksum()

    @classmethod
    def if_possible(
        cls, blueprint: Blueprint, layers: Layers, train: Feed, valid: Feed | None, room: float
    ) -> "PrefixCache | None":
        """None, unless the values fit and the data is the same in every epoch."""
        graph, feeds = blueprint.graph, [train, valid] if valid else [train]
        frontier = memory.frozen_frontier(graph)
        if (
            not frontier
            or _changes_within_epochs(blueprint)
            or rewrites.PREFIX_CACHE in blueprint.rewrites_off
        ):
            return None
        specs = [graph.spec(ref) for ref in frontier]
        per_sample = sum(spec.size * getattr(torch, spec.dtype).itemsize for spec in specs)
        fits = per_sample * sum(map(len, feeds)) <= min(CACHE_LIMIT_BYTES, room)
        is_plain = not any(f.stream or f.baselines or f.error_scales is not None for f in feeds)
        repeatable = is_plain and all(c.repeatable for feed in feeds for c in feed.columns)
        # The rest of the graph must not need the data itself, as a normalizing input layer would.
        rest = graph.needed_for(graph.outputs, frontier)
        if not (fits and repeatable) or any(port.ref.node in rest for port in blueprint.inputs):
            return None
        cache = cls(blueprint, layers, frontier)
        return None if any(tensor.requires_grad for tensor in cache._tensors()) else cache

    def is_stale(self) -> bool:
        return self._read_checksum() != self._checksum

    @torch.no_grad()
    def fill(self, feed: Feed, inlets: Mapping[Ref, Inlet], *, training: bool) -> Feed:
        """A feed whose inputs are the frontier's values, as training or validation makes them."""
        layers, graph, settings = self._layers, self._blueprint.graph, self._blueprint.settings
        adapters = {ref: inlet.to(layers.device) for ref, inlet in inlets.items()}
        program = lower(graph, layers, list(inlets), self.frontier, adapters)
        size = memory.inference_batch(graph, settings.model.memory_budget, layers.on_cpu)
        precision = precision_of(settings.model.precision if training else "fp32", layers.device)
        sides: list[dict[str, Tensor]] = [{}, {}, {}]
        with layers.mode(training=training), precision():
            starts = range(0, len(feed), size)
            for start in tqdm(starts, "frozen part", leave=False, disable=None, delay=2):
                batch = feed[start : start + size]
                values = dict(
                    zip(map(str, self.frontier), program(*batch.inputs.values()), strict=True)
                )
                for side, tensors in zip(sides, (values, batch.labels, batch.weights), strict=True):
                    for name, x in tensors.items():
                        if name not in side:
                            side[name] = torch.empty(len(feed), *x.shape[1:], dtype=x.dtype)
                        side[name][start : start + size] = x
        inputs, labels, weights = ({n: TensorColumn(x) for n, x in side.items()} for side in sides)
        return Feed(inputs, labels, torch.arange(len(feed)), feed.device, weights)

    def _tensors(self) -> list[Tensor]:
        return [t for module in self._modules for t in (*module.parameters(), *module.buffers())]

    def _read_checksum(self) -> int:
        value = 0
        for tensor in self._tensors():
            value = zlib.crc32(raw_bytes(tensor), value)
        return value


def _changes_within_epochs(blueprint: Blueprint) -> bool:
    """Whether a transform may change the inputs, or a callback the weights, in any step."""
    settings = blueprint.settings
    stepping = [c for c in settings.all_callbacks if c.follows_steps and c.changes_weights_in_steps]
    return bool(stepping) or any(transform.changes_inputs for transform in settings.all_transforms)
