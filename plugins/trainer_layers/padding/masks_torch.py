"""What the modules that meet padding share. A mask is 1 at each real step and 0 at padding."""

from torch import Tensor


def first_steps(x: Tensor, axis: int, count: int) -> Tensor:
    """`x` has all steps, and the batch that it meets may have been trimmed to `count`."""
    is_traced = not isinstance(count, int)
    return x if is_traced or x.shape[axis] <= count else x.narrow(axis, 0, count)
