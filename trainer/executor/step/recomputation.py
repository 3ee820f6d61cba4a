"""Trades time for memory: part of the forward pass runs a second time instead of being kept.

`torch.utils.checkpoint` does the same, but imports torch's compiler, which alone takes 70 MB.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.autograd.graph import saved_tensors_hooks

from trainer.executor.data.edges import Inlet
from trainer.executor.network.lowering import Program, lower
from trainer.executor.network.modules import Layers
from trainer.graph.graph import Graph
from trainer.graph.node import Ref
from trainer.plan.costs import Segment


class Recomputing:
    """Keeps only what crosses between segments, and runs each again for its backward pass."""

    def __init__(
        self,
        graph: Graph,
        layers: Layers,
        inputs: Sequence[Ref],
        outputs: Sequence[Ref],
        inlets: Mapping[Ref, Inlet],
        segments: Sequence[Segment],
    ) -> None:
        self._inputs, self._outputs = inputs, outputs
        self._stages: list[tuple[Program, list[Ref], list[Ref], list[nn.Module]]] = []
        known = set(inputs) - inlets.keys()
        needed = dict.fromkeys(outputs)
        for segment in reversed(segments):
            names = {node.name for node in segment}
            gives = [ref for ref in needed if ref.node in names and ref not in known]
            part = Graph(tuple(segment)).needed_for(gives, known)
            own_inlets = {ref: inlet for ref, inlet in inlets.items() if ref.node in part}
            reads = [r for n in part for r in n.inputs if r.node not in names or r in known]
            # With nothing to read, a segment still needs a tensor for the batch size.
            takes = list(dict.fromkeys([*own_inlets, *reads])) or [inputs[0]]
            needed.update(dict.fromkeys(reads))
            modules = [m for node in part.walk() for m in layers.module_for(node).modules()]
            if gives:
                program = lower(part, layers, takes, gives, own_inlets)
                self._stages.insert(0, (program, takes, gives, modules))

    def __call__(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        values = dict(zip(self._inputs, inputs, strict=True))
        for index, (program, takes, gives, modules) in enumerate(self._stages, start=1):
            arguments = [values[ref] for ref in takes]
            is_last = index == len(self._stages)
            results = program(*arguments) if is_last else _Replay(program, arguments, modules).run()
            values.update(zip(gives, results, strict=True))
        return tuple(values[ref] for ref in self._outputs)


class _Replay:
    """One call of a program. Autograd gets a number for each tensor that it would keep."""

    def __init__(
        self, program: Program, arguments: Sequence[Tensor], modules: Sequence[nn.Module]
    ) -> None:
        self._program, self._arguments, self._modules = program, arguments, modules
        self._buffers = [_copy_buffers(module) for module in modules]
        self._device = device = arguments[0].device
        self._random_state = _random_state(device)
        dtype = torch.get_autocast_dtype(device.type)
        self._precision = torch.autocast(device.type, dtype, torch.is_autocast_enabled(device.type))
        self._count = 0
        self._remade: dict[int, Tensor] = {}

    def run(self) -> tuple[Tensor, ...]:
        with saved_tensors_hooks(self._number, self._fetch):
            return self._program(*self._arguments)

    def _number(self, tensor: Tensor) -> int:
        self._count += 1
        return self._count - 1

    def _fetch(self, number: int) -> Tensor:
        if number not in self._remade:
            self._remade.clear()
            with (
                torch.enable_grad(),
                self._precision,
                self._as_the_first_time(),
                saved_tensors_hooks(self._remake, lambda unused: unused),
            ):
                self._program(*self._arguments)
        return self._remade.pop(number)

    def _remake(self, tensor: Tensor) -> None:
        self._remade[len(self._remade)] = tensor.detach()

    @contextmanager
    def _as_the_first_time(self) -> Iterator[None]:
        """With the same random numbers, and on copies of the buffers as they were."""
        random_state = _random_state(self._device)
        _set_random_state(self._device, self._random_state)
        try:
            with on_copies_of_buffers(self._modules, self._buffers):
                yield
        finally:
            _set_random_state(self._device, random_state)


@contextmanager
def on_copies_of_buffers(
    modules: Sequence[nn.Module], values: Sequence[Mapping[str, Tensor]] = ()
) -> Iterator[None]:
    """What the modules do to their buffers is forgotten. They may start from other `values`."""
    own = [dict(module._buffers) for module in modules]
    for module, buffers in zip(modules, values or own, strict=True):
        module._buffers.update({n: x.clone() for n, x in buffers.items() if x is not None})
    try:
        yield
    finally:
        for module, originals in zip(modules, own, strict=True):
            module._buffers.update(originals)


def _copy_buffers(module: nn.Module) -> dict[str, Tensor]:
    return {name: buffer.clone() for name, buffer in module.named_buffers(recurse=False)}


def _random_state(device: torch.device) -> list[Tensor]:
    own = [] if device.type == "cpu" else [torch.get_device_module(device).get_rng_state(device)]
    return [torch.get_rng_state(), *own]


def _set_random_state(device: torch.device, state: Sequence[Tensor]) -> None:
    torch.set_rng_state(state[0])
    for own in state[1:]:
        torch.get_device_module(device).set_rng_state(own, device)
