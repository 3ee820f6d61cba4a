"""Runs an imported model beside the file that it came from."""

import warnings
from collections.abc import Iterator

import numpy as np
import torch

from trainer.api import Model, Registry, RunError, open_blueprint, open_model
from trainer_export.checks import samples
from trainer_export.checks.agreement import Agreement
from trainer_export.checks.limits import TOLERANCE
from trainer_export.checks.samples import Array
from trainer_export.importer.draft.steps import Shape
from trainer_export.importer.reading import Imported, translated
from trainer_export.importer.sources.source import Input, Source

_ROUNDS = 4
#: Rounding alone can grow past the tolerance in a deep model, but hardly this far.
_MOST_ERROR = 20 * TOLERANCE
#: In decibels. On inputs that it was not made for, a deep 8-bit model is noisy.
_LEAST_SNR = 6


def checked(source: Source, imported: Imported, registry: Registry) -> str:
    """How closely they agree, in words. Raises `RunError` if they don't."""
    if source.quantized:  # Random inputs drive values past their limits, which real ones don't.
        imported = translated(source, imported.reading, registry, saturates=True)
    model = _model(imported, registry)
    agreements = [Agreement() for _ in source.flow.outputs]
    for arrays in _trials(source, imported):
        used = zip(model.blueprint.inputs, imported.inputs, strict=True)
        ours = [arrays[index].reshape(-1, *port.shape).astype(np.float32) for port, index in used]
        pairs = zip(source.run(arrays), samples.predict(model, ours), strict=True)
        for agreement, pair in zip(agreements, pairs, strict=True):
            agreement.add(*pair)
    for name, agreement in zip(source.flow.outputs, agreements, strict=True):
        is_close = agreement.relative_error <= _MOST_ERROR
        if not (is_close or (source.quantized and agreement.snr >= _LEAST_SNR)):
            raise RunError(
                f'{source.path} cannot be imported: our "{name}" differs from that of '
                f"{source.runtime} by {agreement.max_error:.2g}."
            )
    if source.quantized:
        snr = min(agreement.snr for agreement in agreements)
        return f"It follows {source.runtime} but for the file's rounding, at {snr:.0f} dB."
    error = max(agreement.max_error for agreement in agreements)
    return f"It is within {error:.1g} of {source.runtime}."


def _model(imported: Imported, registry: Registry) -> Model:
    with warnings.catch_warnings(action="ignore"), torch.random.fork_rng(devices=[]):
        model = open_model(open_blueprint(imported.config, registry, {"model.device": "cpu"}))
    for name, weight in model.weights.items():
        weight.copy_(torch.from_numpy(imported.weights[name]))
    return model


def _trials(source: Source, imported: Imported) -> Iterator[list[Array]]:
    generator = np.random.default_rng(0)
    tables = [s.values["in_dim"] for s in imported.config.layers.values() if "in_dim" in s.values]
    has_ids = any(each.dtype.kind in "iu" and not each.limits for each in source.inputs)

    def drawn(given: Input, shape: Shape, signed: bool) -> Array:
        if given.limits:
            return generator.uniform(*given.limits, shape).astype(np.float32)
        # Ids may come as floats, and nothing says which input they are.
        if given.dtype.kind != "f" or (tables and not has_ids):
            return generator.integers(
                0, 2 if given.dtype == bool else min(tables, default=8), shape
            )
        return generator.uniform(-2 * signed, 1 + signed, shape).astype(np.float32)

    for number in range(_ROUNDS):
        pairs = zip(source.inputs, imported.reading.shapes, strict=True)
        yield [drawn(given, shape, number % 2 == 1) for given, shape in pairs]
