"""Keeps a `DTensor` from gloo's coalesced gather, which now and then corrupts the heap.

Gloo's two threads note the name of each finished exchange in one string, without a lock. Of the
names that we meet, only that one is too long to be stored in place, and so can be freed twice.
"""

from functools import cache
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor
from torch._C._distributed_c10d import _resolve_process_group


@cache
def use_plain_gather() -> None:
    torch.library.impl("_c10d_functional::all_gather_into_tensor", "CPU", _gathered)


def _gathered(own: Tensor, size: int, group: Any) -> Tensor:
    joined = own.new_empty(size * len(own), *own.shape[1:])
    group = group if isinstance(group, dist.ProcessGroup) else _resolve_process_group(group)
    dist.all_gather(list(joined.tensor_split(size)), own.contiguous(), group)
    return joined
