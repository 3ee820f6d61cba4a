"""How closely one tensor follows another."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from trainer.api import RunError, warn
from trainer_export.checks.limits import MIN_SNR, TOLERANCE
from trainer_export.checks.samples import Array, Batch

# Rounding alone can grow past the tolerance in a deep model, but hardly this far.
_CERTAINLY_WRONG = 100 * TOLERANCE


@dataclass
class Agreement:
    """Sums over any number of batches. Values that are both NaN, or the same infinity, agree."""

    max_error: float = 0
    #: The largest absolute value that was expected.
    magnitude: float = 0
    _signal: float = 0
    _found: float = 0
    _product: float = 0
    _noise: float = 0

    def add(self, expected: Array, found: Array) -> Self:
        expected, found = (np.asarray(x, np.float64).ravel() for x in (expected, found))
        if expected.size != found.size:
            self.max_error = self._noise = math.inf
            return self
        finite = np.isfinite(expected) & np.isfinite(found)
        if not np.array_equal(expected[~finite], found[~finite], equal_nan=True):
            self.max_error = self._noise = math.inf
        expected, found = expected[finite], found[finite]
        error = found - expected
        self.max_error = max(self.max_error, float(np.abs(error).max(initial=0)))
        self.magnitude = max(self.magnitude, float(np.abs(expected).max(initial=0)))
        self._signal += float(expected @ expected)
        self._found += float(found @ found)
        self._product += float(expected @ found)
        self._noise += float(error @ error)
        return self

    @property
    def relative_error(self) -> float:
        """The largest error, as a share of the magnitude where that is above 1."""
        return self.max_error / max(1, self.magnitude)

    @property
    def cosine(self) -> float:
        if not (self._signal and self._found):
            return float(self.max_error == 0)
        return max(-1, min(1, self._product / math.sqrt(self._signal * self._found)))

    @property
    def snr(self) -> float:
        """The signal-to-noise ratio in decibels."""
        if not self._noise:
            return math.inf
        ratio = self._signal / self._noise
        return 10 * math.log10(ratio) if ratio else -math.inf


def check_outputs(
    names: Sequence[str], expected: Batch, found: Batch, *, rounds: bool = False
) -> None:
    """The quick check that ends an export.

    In a model that `rounds`, a value at the edge of a step may fall to either side of it.
    """
    for name, wanted, given in zip(names, expected, found, strict=True):
        agreement = Agreement().add(wanted, given)
        if rounds and wanted.shape == given.shape and agreement.snr >= MIN_SNR:
            continue
        finding = f'the exported "{name}" differs from the model\'s by {agreement.max_error:.2g}'
        if wanted.shape != given.shape:
            finding = f'the exported "{name}" is {list(given.shape)}, not {list(wanted.shape)}'
        if wanted.shape != given.shape or agreement.relative_error > _CERTAINLY_WRONG:
            raise RunError(
                f"{finding}, so nothing was written. Is a layer random in inference, or does it "
                "keep a state between calls?"
            )
        if agreement.relative_error > TOLERANCE:
            warn(f"{finding}.")
