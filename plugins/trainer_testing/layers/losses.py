"""Holds a loss to what training assumes of it."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from trainer.api import Loss
from trainer_testing.isolation import require
from trainer_testing.layers.bench import Bench, agree

_SAMPLES = 4


def check_loss(bench: Bench, layer: Loss) -> None:
    criterion = layer.criterion(bench.build())
    tensors = [*bench.inputs(_SAMPLES), *bench.labels(_SAMPLES)]
    whole = criterion(*tensors)
    require(whole.shape == (), f"loss must give one number, not a tensor of {list(whole.shape)}.")
    doubled = criterion(*(torch.cat([tensor, tensor]) for tensor in tensors))
    require(
        agree([doubled], [whole]) or not agree([doubled], [2 * whole]),
        "loss must be the mean over the batch, not the sum.",
    )
    if type(layer).losses is not Loss.losses:
        _check_unreduced(layer, tensors, whole)


def _check_unreduced(layer: Loss, tensors: Sequence[Tensor], whole: Tensor) -> None:
    """A run takes `losses` where there are weights or padding, and `loss` elsewhere."""
    losses, shape = layer.losses(*tensors), tensors[0].shape
    require(
        losses.dim() == len(shape) and len(losses) == _SAMPLES,
        f"losses must keep the axes of {list(shape)}, with a length of 1 for each that it "
        f"reduces, but gives {list(losses.shape)}.",
    )
    rows = math.prod(shape[1:-1]) if layer.adds_rows else 1
    require(agree([losses.mean() * rows], [whole]), "the mean of losses differs from loss.")
