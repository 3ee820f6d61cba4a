"""Which weights are averaged, and the average's step."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from trainer.api import Model


def changing_weights(model: Model) -> dict[str, Tensor]:
    """Parameters that train, and the buffers of layers that are not frozen. No counters."""
    running = {
        f"{node.weight_key}.{name}"
        for node in model.blueprint.graph.walk()
        if not node.frozen
        for name in node.weight_shapes
    }
    return {
        name: weight
        for name, weight in model.layers.weights().items()
        if (weight.requires_grad if isinstance(weight, nn.Parameter) else name in running)
        and (weight.is_floating_point() or weight.is_complex())
        and weight.layout == torch.strided
    }


@torch.no_grad()
def move(averages: dict[str, Tensor], weights: Mapping[str, Tensor], share: float) -> None:
    """A weight joins when it starts to train, and a buffer again when it changes its size."""
    for name, weight in weights.items():
        if name in averages and averages[name].shape == weight.shape:
            averages[name].lerp_(weight, share)
        elif weight.isfinite().all():  # The infinities of a mask have no average.
            averages[name] = weight.clone(memory_format=torch.contiguous_format)
