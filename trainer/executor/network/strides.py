"""Hands each layer its tensors, and their gradients, in one known memory layout.

Torch's CPU kernels guess the layout from the strides. Where an axis has a length of 1, or a
gradient lies otherwise than its value, some guess wrong and return garbage.
"""

from functools import partial
from typing import Any

import torch
from torch import Tensor


def laid_out(x: Any, channels_last: bool = False) -> Any:
    """The same values, with exactly the strides that a new tensor of that layout would have."""
    if not isinstance(x, Tensor) or x.layout != torch.strided:
        return x
    if x.dim() != 4 or torch.compiler.is_exporting() or torch.jit.is_tracing():  # type: ignore[attr-defined, no-untyped-call]
        return x.contiguous()
    samples, channels, height, width = x.shape
    if channels_last and samples > 1 and x.is_cpu:
        layout, strides = torch.channels_last, (1, width * channels, channels)
    else:
        layout, strides = torch.contiguous_format, (height * width, width, 1)
    if not torch.compiler.is_compiling() and x.stride() == (channels * height * width, *strides):
        return x
    return x.clone(memory_format=layout)


def with_gradient_laid_out(x: Any, channels_last: bool = False) -> Any:
    # A hook costs no copy, and leaves the tensor free to be overwritten by its reader.
    if isinstance(x, Tensor) and not torch.compiler.is_compiling() and x.grad_fn is not None:
        x.register_hook(partial(laid_out, channels_last=channels_last))
    return x
