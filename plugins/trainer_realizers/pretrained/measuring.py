"""The size and the cost of a model's output, found by running it on one image."""

from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from trainer.api import TensorSpec
from trainer_realizers.pretrained.extractor import FeatureExtractor, outline
from trainer_realizers.pretrained.families import Features


class Measures(NamedTuple):
    output: TensorSpec
    flops: int
    #: The floats that the model's layers give, and the most that one of them gives.
    floats: int
    most_floats: int


@cache
def measure(architecture: str, image: TensorSpec, features: Features | None) -> Measures:
    """Only the weights and the image are on the meta device. It must not be the default one.

    BEiT caches a table for the whole process, and with a meta one it would compute garbage.
    """
    channels = image.chw[0]
    with torch.no_grad(), torch.random.fork_rng(devices=[]):
        try:
            return _run(outline(architecture, channels, features), image, "meta")
        except RuntimeError:  # Some models need values. A real fault comes again.
            return _run(FeatureExtractor(architecture, channels, features), image, "cpu")


def _run(module: FeatureExtractor, image: TensorSpec, device: str) -> Measures:
    sizes = [image.size]

    def note_size(module: nn.Module, inputs: object, output: object) -> None:
        sizes.append(output.numel() if isinstance(output, Tensor) else 0)

    for inner in module.network.modules():
        if not list(inner.children()):
            inner.register_forward_hook(note_size)
    module.eval().requires_grad_(False)
    with FlopCounterMode(display=False) as counter:
        output = module(torch.zeros(1, *image.shape, device=device))
    return Measures(TensorSpec(output.shape[1:]), counter.get_total_flops(), sum(sizes), max(sizes))
