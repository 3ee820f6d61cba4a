"""Turns the values of a tensor into indices, and says when they cannot be meant as such."""

import torch
from torch import Tensor

from trainer.api import DataError, warn


def as_indices(x: Tensor, count: int, key: str) -> Tensor:
    """`key` says where the number of valid indices comes from."""
    indices = x.long()
    # While a pass is recorded for compiling, the lookup's own check has to do.
    if has_values(x) and not torch._C._len_torch_dispatch_stack():
        # A GPU's own check would end the process. One read waits for the device only once.
        figures = torch.stack([*indices.aminmax(), (indices != x).any()])
        lowest, highest, has_fractions = figures.tolist()
        if lowest < 0 or highest >= count:
            raise DataError(
                f"ids must be from 0 to {count - 1} ({key} = {count}), and these are out of "
                f"bounds: from {x.min():g} to {x.max():g}."
            )
        if has_fractions:
            warn(
                f"some ids ({key} = {count}) are not whole numbers, and are cut off. Were they "
                "scaled, standardized, filled in with a mean, or blended by [augment.mixup]?"
            )
    return indices


def has_values(x: Tensor) -> bool:
    """Not so while the model is traced."""
    if not isinstance(x, Tensor) or torch.compiler.is_compiling() or torch.jit.is_tracing():  # type: ignore[attr-defined, no-untyped-call]
        return False
    return not (x.is_meta or torch._C._are_functorch_transforms_active()) and x.numel() > 0
