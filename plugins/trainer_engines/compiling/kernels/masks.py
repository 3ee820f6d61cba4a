"""Dropout's masks from `masks.cpp`. They are torch's own, so a run gives what it always gave."""

import math
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from trainer_engines.compiling.kernels.library import call
from trainer_engines.compiling.recording import Draw

_BITS_OF_A_DOUBLE = 53


def faster(draw: Callable[[], Tensor]) -> Callable[[], Tensor]:
    """Only if a trial gives the same mask, since some builds of torch have another generator."""
    if not (isinstance(draw, Draw) and draw.op is torch.ops.aten.bernoulli_.float):
        return draw
    mask, chance = draw.args[0], (*draw.args, 0.5)[1]
    if mask.dtype != torch.float32:
        return draw
    ours = partial(_fill, mask, math.ceil(chance * 2**_BITS_OF_A_DOUBLE))
    return ours if torch.equal(_outcome(ours), _outcome(draw)) else draw


def _fill(mask: Tensor, threshold: int) -> Tensor:
    state, memory = torch.get_rng_state(), mask.as_strided([mask.numel()], [1])
    call("masks_draw", [state, memory], [len(memory), threshold])
    torch.set_rng_state(state)
    return mask


def _outcome(draw: Callable[[], Tensor]) -> Tensor:
    """The mask, and the numbers that follow it."""
    with torch.random.fork_rng(devices=[]):
        return torch.cat([draw().flatten(), torch.rand(4)])
