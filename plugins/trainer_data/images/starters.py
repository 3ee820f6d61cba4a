"""The networks that `init` writes for images: a small one, a fine-tuned one, and a U-Net."""

import math
import statistics
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from trainer.api import DataError, Starter, StarterJob, StarterSection
from trainer_data.images.decoding import opened, upright_size

_IMAGES_LOOKED_AT = 50
_SMALLEST_SIDE = _SMALLEST_MAP = 8
#: The longest side of an image, by the network.
_SMALL_NET_SIDE, _U_NET_SIDE, _PRETRAINED_SIDES = 64, 96, (96, 128)
_U_NET_FILTERS = (8, 16, 32, 64)
_SHAPE_COMMENT = "Channels, height and width. Images are resized to this."
_MILD_CROP = StarterSection("augment.crop", {"least_area": 0.8})
_KEEP_BEST = StarterSection(
    "callbacks.keep_best", {}, "The result is the epoch with the best validation loss."
)


def small_net(job: StarterJob) -> Starter:
    batch_size = 32 if job.samples < 20_000 else 128
    settings = [
        StarterSection("model", _duration(job.samples, batch_size, 3000, 6, 25)),
        StarterSection("optimizer", {"type": "adam", "learning_rate": 0.001}),
        StarterSection("train_set", {"validation_split": 0.2, "standardize": True}),
        _KEEP_BEST,
    ]
    shape, name = typical_shape(job.cells, 0, _SMALL_NET_SIDE), job.section
    source = {"type": "image", "column": job.column} if job.column else {"type": "input"}
    hidden = {"type": "fully_connected", "unit": 128, "activation": "relu"}
    layers = [
        StarterSection(name, {**source, "input_shape": shape}, _SHAPE_COMMENT),
        *_convolutions(name, *shape[1:]),
        StarterSection(f"{name}_features", hidden | ({} if _is_amount(job) else {"dropout": 0.3})),
    ]
    return Starter(settings, layers)


def fine_tuning(job: StarterJob) -> Starter:
    is_frozen = job.tuning == "frozen"
    updates, most_epochs = (4000, 60) if is_frozen else (375, 15)
    # A frozen model's results are kept, which augmentation would prevent. An amount may be a size.
    crop = [] if is_frozen or _is_amount(job) else [_MILD_CROP]
    settings = [
        StarterSection("model", _duration(job.samples, 16, updates, 3, most_epochs)),
        StarterSection("optimizer", {"type": "adamw", "weight_decay": 0.01}),
        StarterSection("scheduler", {"type": "one_cycle", "max_learning_rate": 0.005}),
        *crop,
        _KEEP_BEST,
    ]
    _, height, width = typical_shape(job.cells, *_PRETRAINED_SIDES)
    source = {"type": "image", **({"column": job.column} if job.column else {}), "raw": True}
    tuning: dict[str, Any] = {
        "frozen": {"freeze": True},
        "lora": {"lora": 8, "learning_rate_scale": 0.5, "freeze_statistics": True},
        "full": {"learning_rate_scale": 0.05, "freeze_statistics": True},
    }
    base = {"type": "pretrained", "model": job.pretrained, "preprocess": True}
    layers = [
        StarterSection(job.section, {**source, "input_shape": (3, height, width)}, _SHAPE_COMMENT),
        StarterSection(
            f"{job.section}_base",
            base | tuning[job.tuning or "full"],
            "preprocess applies the pixel statistics that this model was trained with.",
        ),
    ]
    return Starter(settings, layers)


def u_net_shape(files: Sequence[str]) -> tuple[int, int, int]:
    """Its sides can be halved at each level."""
    channels, *sides = typical_shape(files, 0, _U_NET_SIDE)
    step = 2 ** (len(_U_NET_FILTERS) - 1)
    height, width = (math.ceil(side / step) * step for side in sides)
    return channels, height, width


def u_net(shape: tuple[int, int, int], samples: int, classes: int) -> Starter:
    model = {**_duration(samples, 16, 800, 4, 150), "loss": "cross", "metrics": ["iou", "accuracy"]}
    settings = [
        StarterSection("model", model),
        StarterSection("optimizer", {"type": "adamw", "weight_decay": 0.01}),
        StarterSection("scheduler", {"type": "one_cycle", "max_learning_rate": 0.01}),
        StarterSection("train_set", {"standardize": True}),
        StarterSection("augment.crop", {"least_area": 0.7}, "Each mask is cut with its image."),
        _KEEP_BEST,
    ]
    source = StarterSection("image", {"type": "image", "input_shape": shape}, _SHAPE_COMMENT)
    head = {"type": "conv2d", "filters": classes, "kernel_size": [1, 1], "activation": "softmax"}
    comment = "For each pixel, a probability for each class."
    pixels = StarterSection("pixels", {**head, "softmax_axis": 1}, comment)
    return Starter(settings, [source, *_down_and_up(), pixels])


def typical_shape(files: Sequence[str], least: int, most: int) -> tuple[int, int, int]:
    """With a longest side within those bounds. Training will name any file that is broken."""
    sizes, coloured = [], False
    for file in map(Path, files[:: -(-len(files) // _IMAGES_LOOKED_AT)]):
        with suppress(DataError), opened(file) as image:
            sizes.append(upright_size(file))
            coloured |= not image.mode.startswith(("1", "L", "I", "F"))
    width, height = map(statistics.median_low, zip(*sizes or [upright_size(file)], strict=True))
    factor = min(max(width, height, least), most) / max(width, height)
    height, width = (max(_SMALLEST_SIDE, round(side * factor)) for side in (height, width))
    return (3 if coloured else 1, height, width)


def _is_amount(job: StarterJob) -> bool:
    return job.task == "values"


def _duration(samples: int, batch: int, updates: int, fewest: int, most: int) -> dict[str, Any]:
    """About that many updates, within those numbers of epochs."""
    epochs = min(max(math.ceil(updates * batch / samples), fewest), most)
    return {"epochs": epochs, "batch_size": batch}


def _convolutions(name: str, height: int, width: int) -> Iterator[StarterSection]:
    """Each halves the image, until little of it is left."""
    longest, shortest = max(height, width), min(height, width)
    count = min(max(1, math.ceil(math.log2(longest / _SMALLEST_MAP))), int(math.log2(shortest)))
    for number in range(1, count + 1):
        yield StarterSection(f"{name}_conv{number}", _convolution(8 * 2**number))
        flatten = {"flatten": True} if number == count else {}
        yield StarterSection(f"{name}_pool{number}", _POOLING | flatten)


def _down_and_up() -> Iterator[StarterSection]:
    normalized = {"norm": "batch", "norm_momentum": 0.9, "repeat": 2}
    levels = list(enumerate(_U_NET_FILTERS, start=1))
    for level, filters in levels:
        if level > 1:
            yield StarterSection(f"pool{level}", _POOLING)
        yield StarterSection(f"down{level}", _convolution(filters) | normalized)
    for level, filters in reversed(levels[:-1]):
        doubling = {"type": "upsample2d", "upsample": "nearest", "kernel_size": [2, 2]}
        yield StarterSection(f"enlarge{level}", doubling)
        joined = {"type": "concat", "axis": 1, "input_layers": [f"enlarge{level}", f"down{level}"]}
        yield StarterSection(f"skip{level}", joined)
        yield StarterSection(f"up{level}", _convolution(filters) | normalized)


def _convolution(filters: int) -> dict[str, Any]:
    keys = {"kernel_size": [3, 3], "padding": "same", "activation": "relu"}
    return {"type": "conv2d", "filters": filters, **keys}


_POOLING = {"type": "pooling2d", "pooling": "max", "pool_size": [2, 2], "stride": [2, 2]}
