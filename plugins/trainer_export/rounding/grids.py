"""The whole numbers that an 8-bit file has for values."""

LOWEST, HIGHEST = -128, 127
#: A weight has as many steps below zero as above.
LARGEST_WEIGHT = 127
#: Kernels divide by scales and multiply them, which must stay within the range of a float.
SMALLEST_SCALE = 1e-8


def activation_grid(low: float, high: float) -> tuple[float, int]:
    """The scale and the zero point for that range. Zero is always exact, as padding needs."""
    low, high = min(low, 0), max(high, 0)
    scale = max((high - low) / (HIGHEST - LOWEST), SMALLEST_SCALE)
    return scale, round(LOWEST - low / scale)
