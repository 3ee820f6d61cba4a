"""The size and the cost of a model's output, found by running it on one sample."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from trainer.api import TensorSpec
from trainer_realizers.pretrained.hub_module import HubModule


class Measures(NamedTuple):
    output: TensorSpec
    flops: int
    #: The floats that the model's layers give, and the most that one of them gives.
    floats: int
    most_floats: int


def outline(kind: Callable[..., HubModule], arguments: tuple[Any, ...]) -> HubModule:
    """The module without memory for its weights."""
    with torch.device("meta"), torch.random.fork_rng(devices=[]):
        return kind(*arguments)


@cache
def measure(
    kind: Callable[..., HubModule], arguments: tuple[Any, ...], sample: TensorSpec
) -> Measures:
    """Only the weights and the sample are on the meta device. It must not be the default one.

    BEiT caches a table for the whole process, and with a meta one it would compute garbage.
    """
    with torch.no_grad(), torch.random.fork_rng(devices=[]):
        try:
            return _run(outline(kind, arguments), sample, "meta")
        except RuntimeError:  # Some models need values. A real fault comes again.
            return _run(kind(*arguments), sample, "cpu")


def _run(module: HubModule, sample: TensorSpec, device: str) -> Measures:
    module.check_input(sample)
    sizes = [sample.size]

    def note_size(module: nn.Module, inputs: object, output: object) -> None:
        sizes.append(output.numel() if isinstance(output, Tensor) else 0)

    for inner in module.network.modules():
        if not list(inner.children()):
            inner.register_forward_hook(note_size)
    module.eval().requires_grad_(False)
    with FlopCounterMode(display=False) as counter:
        output = module(torch.zeros(1, *sample.shape, device=device))
    return Measures(TensorSpec(output.shape[1:]), counter.get_total_flops(), sum(sizes), max(sizes))
