"""What `init` writes for recordings: a depthwise-separable network on their spectrogram."""

import math
import statistics
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from trainer.api import ConfigError, DataError, Starter, StarterJob, StarterSection
from trainer_sound.decoding import opened

_RATES = 8000, 16_000
_SECONDS = (0.5, 3)
_UPDATES, _BATCH_SIZE = 1000, 32
_FILTERS, _STRIDES = 48, (2, 1, 2, 1)
_NORMALIZED = {"norm": "batch", "norm_momentum": 0.9, "activation": "relu"}


def keyword_spotter(job: StarterJob) -> Starter:
    if job.pretrained:
        raise ConfigError("--pretrained is for text and for images, not for sound.")
    epochs = min(max(math.ceil(_UPDATES * _BATCH_SIZE / job.samples), 8), 100)
    settings = [
        StarterSection("model", {"epochs": epochs, "batch_size": _BATCH_SIZE}),
        StarterSection("optimizer", {"type": "adamw", "weight_decay": 0.05}),
        StarterSection("scheduler", {"type": "one_cycle", "max_learning_rate": 0.01}),
        StarterSection("augment.time_shift", {}),
        StarterSection("augment.masking", {}),
        StarterSection("augment.noise", {}),
        StarterSection("callbacks.keep_best", {}, "The epoch with the best validation loss."),
    ]
    rate, seconds = _typical(job.cells)
    column = {"column": job.column} if job.column else {}
    source = {"type": "sound", **column, "rate": rate, "seconds": seconds}
    comment = "Of a longer recording, the loudest part is taken."
    return Starter(settings, [StarterSection(job.section, source, comment), *_layers(job.section)])


def _typical(files: Sequence[str]) -> tuple[int, float]:
    """A rate that loses nothing of speech, and a length that holds most of the recordings."""
    rates, lengths = [], []
    for file in files:
        with suppress(DataError), opened(Path(file)) as sound:  # Training will name it.
            rates.append(sound.samplerate)
            lengths.append(sound.frames / sound.samplerate)
    if not rates:
        raise DataError(f"{files[0]} is not a recording, and neither are the others.")
    seconds = math.ceil(4 * sorted(lengths)[int(0.9 * (len(lengths) - 1))]) / 4
    rate = min(max(statistics.median_low(rates), _RATES[0]), _RATES[1])
    return rate, min(max(seconds, _SECONDS[0]), _SECONDS[1])


def _layers(name: str) -> Iterator[StarterSection]:
    def convolution(size: int, stride: int, groups: int = 1) -> dict[str, object]:
        shape = {"filters": _FILTERS, "kernel_size": [size, size]}
        keys = {"stride": [stride, stride], "padding": size // 2} if size > 1 else {}
        return {"type": "conv2d", **shape, **keys, **({"groups": groups} if groups > 1 else {})}

    yield StarterSection(f"{name}_spectrogram", {"type": "log_mel", "bands": 40})
    levels = {"type": "batch_normalization", "axis": 3, "momentum": 0.9}
    yield StarterSection(f"{name}_levels", levels)
    yield StarterSection(f"{name}_stem", convolution(5, 2) | _NORMALIZED)
    for number, stride in enumerate(_STRIDES, start=1):
        depthwise = convolution(3, stride, _FILTERS)
        yield StarterSection(f"{name}_depthwise{number}", depthwise | _NORMALIZED)
        yield StarterSection(f"{name}_pointwise{number}", convolution(1, 1) | _NORMALIZED)
    pooling = {"type": "pooling2d", "pooling": "global_average", "dropout": 0.1, "flatten": True}
    yield StarterSection(f"{name}_features", pooling)
