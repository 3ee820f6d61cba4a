"""Runs an imported model beside the file that it came from."""

import warnings
from collections.abc import Iterator, Sequence

import numpy as np
import torch

from trainer.api import Registry, RunError, TrainerError, open_blueprint, open_model, warn
from trainer_export.checks import samples
from trainer_export.checks.agreement import Agreement
from trainer_export.checks.limits import MIN_SNR, TOLERANCE
from trainer_export.checks.samples import Array, Batch
from trainer_export.importer.draft.steps import Shape
from trainer_export.importer.reading import Imported, spelt, translated
from trainer_export.importer.rules.target import Imitation
from trainer_export.importer.sources.source import Input, Source

_ROUNDS, _SCALES = 4, (1, 100, 10_000)
#: As a share of the largest value, however small: a softmax of many classes has only small ones.
_MOST_ERROR, _NO_ERROR = 10 * TOLERANCE, 1e-6
#: In decibels. In a deep model, the errors of floats alone pass that share here and there.
_LEAST_SNR = 60.0
#: In decibels. Two roundings of one model differ from it by about the same noise.
_NOISE_MARGIN = 6


def checked(source: Source, imported: Imported, registry: Registry) -> str:
    """How closely they agree, in words. Raises `RunError` if they don't."""
    trials, expected = _telling_trials(source, imported)
    _refuse_mixed_samples(source, trials[:2], expected[:2])

    def ours(imitates: Imitation) -> list[Batch]:
        is_plain = imitates == "nothing"
        twin = imported if is_plain else translated(source, imported.reading, registry, imitates)
        return _predictions(twin, trials, registry)

    # Random inputs drive quantized values past their limits, which real ones don't.
    found = ours("limits" if source.quantized else "nothing")
    agreements = _agreements(expected, found)
    least = [MIN_SNR if source.quantized else _LEAST_SNR] * len(agreements)
    if source.quantized and min(agreement.snr for agreement in agreements) < MIN_SNR:
        noises = _agreements(ours("steps"), found)
        least = [min(MIN_SNR, noise.snr - _NOISE_MARGIN) for noise in noises]
    for name, agreement, snr in zip(source.flow.outputs, agreements, least, strict=True):
        if (
            agreement.max_error > _MOST_ERROR * agreement.magnitude + _NO_ERROR
            and agreement.snr < snr
        ):
            raise RunError(
                f'{source.path} cannot be imported: our "{name}" differs from that of '
                f"{source.runtime} by {agreement.max_error:.2g}, at values of up to "
                f"{agreement.magnitude:.2g}."
            )
    if source.quantized:
        snr = min(agreement.snr for agreement in _agreements(expected, ours("nothing")))
        if snr < min(least):
            warn(
                f"{source.path} cuts values off at the ends of its 8-bit ranges, and the import "
                "does not. On random inputs that sets them apart, so compare them on your data."
            )
        return f"It follows {source.runtime} but for the file's rounding, at {snr:.0f} dB."
    error = max(agreement.max_error for agreement in agreements)
    return f"It is within {error:.1g} of {source.runtime}."


def _telling_trials(source: Source, imported: Imported) -> tuple[Sequence[Batch], Sequence[Batch]]:
    """Inputs for which each output has a number, and the file's results."""
    for scale in _SCALES:
        trials = list(_trials(source, imported, scale))
        results = list(map(source.run, trials))
        if all(any(np.isfinite(x).any() for x in each) for each in zip(*results, strict=True)):
            return trials, results
    raise RunError(f"{source.path} cannot be checked: it gives no number for our random inputs.")


def _refuse_mixed_samples(source: Source, pair: Sequence[Batch], apart: Sequence[Batch]) -> None:
    """An open axis is taken for the batch, but may be time."""
    axes = [
        next((a for a, n in enumerate(given.shape) if n is None and x.shape[a] == 1), None)
        for given, x in zip(source.inputs, pair[0], strict=True)
    ]
    if None in axes or max(filter(None, axes), default=0) > 1:
        return
    try:
        together = source.run([np.concatenate(xs, a) for a, *xs in zip(axes, *pair, strict=True)])
    except TrainerError:
        return  # Many a file takes only one sample, whatever it says.
    for joint, *parts in zip(together, *apart, strict=True):
        # Sorted, since the batch may be any axis of an output.
        values = np.sort(np.concatenate(parts, None)), np.sort(joint, None)
        if Agreement().add(*values).snr < (MIN_SNR if source.quantized else _LEAST_SNR):
            given = source.inputs[0]
            raise RunError(
                f'{source.path}: the open axis of "{given.name}" is no batch, since its parts '
                f"affect each other. Give its length too: --shape {given.name}={spelt(given.shape)}"
            )


def _agreements(expected: Sequence[Batch], found: Sequence[Batch]) -> list[Agreement]:
    agreements = [Agreement() for _ in expected[0]]
    for pair in zip(expected, found, strict=True):
        for agreement, wanted, given in zip(agreements, *pair, strict=True):
            agreement.add(wanted, given)
    return agreements


def _predictions(imported: Imported, trials: Sequence[Batch], registry: Registry) -> list[Batch]:
    with warnings.catch_warnings(action="ignore"), torch.random.fork_rng(devices=[]):
        model = open_model(open_blueprint(imported.config, registry, {"model.device": "cpu"}))
    for name, weight in model.weights.items():
        weight.copy_(torch.from_numpy(imported.weights[name]))
    used = list(zip(model.blueprint.inputs, imported.inputs, strict=True))
    return [
        samples.predict(model, [trial[i].reshape(-1, *p.shape).astype(np.float32) for p, i in used])
        for trial in trials
    ]


def _trials(source: Source, imported: Imported, scale: int) -> Iterator[list[Array]]:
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
        return scale * generator.uniform(-2 * signed, 1 + signed, shape).astype(np.float32)

    for number in range(_ROUNDS):
        pairs = zip(source.inputs, imported.reading.shapes, strict=True)
        yield [drawn(given, shape, number % 2 == 1) for given, shape in pairs]
