"""The settings and the layers that `init` writes for images and for plain windows."""

import math
from collections.abc import Iterator

from trainer_data.commands.parts import Part, heads, loss_key
from trainer_data.commands.survey.results import COMMON_KEYS, Survey

#: About how many updates a small model needs.
_UPDATES = 3000
_SMALLEST_MAP = 8


def _is_images(survey: Survey) -> bool:
    return bool(survey.sections["train_set"]["type"] == "dir")


def settings(survey: Survey) -> Iterator[Part]:
    batch_size = 32 if survey.samples < 20_000 else 128
    fewest, most = (6, 25) if _is_images(survey) else (15, 100)
    epochs = min(max(math.ceil(_UPDATES * batch_size / survey.samples), fewest), most)
    yield Part("model", {"epochs": epochs, "batch_size": batch_size, **loss_key(survey.targets)})
    rate = 0.001 if _is_images(survey) else 0.003
    yield Part("optimizer", {"type": "adam", "learning_rate": rate})
    keys = {"standardize": True} if "valid_set" in survey.sections else COMMON_KEYS
    yield Part(
        "train_set", keys, "standardize gives each feature a mean of 0 and a deviation of 1."
    )
    yield Part("callbacks.keep_best", {}, "The result is the epoch with the best validation loss.")


def layers(survey: Survey) -> Iterator[Part]:
    shape = survey.input_shape or ()
    data = {"type": "input", "input_shape": shape}
    if _is_images(survey):
        yield Part("image", data, "Channels, height and width. Images are resized to this.")
        yield from _convolutions(*shape[1:])
        last = Part("hidden", {"type": "fully_connected", "unit": 128, "activation": "relu"})
    else:
        yield Part("steps", data, "A window of rows. A column of categories takes one per value.")
        last = Part("memory", {"type": "lstm", "unit": 64})
    yield last
    if any(target.class_counts for target in survey.targets):
        rate = 0.3 if _is_images(survey) else 0.1
        last = Part("dropout", {"type": "dropout", "dropout_rate": rate})
        yield last
    yield from heads(survey.targets, last.name)


def _convolutions(height: int, width: int) -> Iterator[Part]:
    """Each halves the image, until little of it is left."""
    longest, shortest = max(height, width), min(height, width)
    count = min(max(1, math.ceil(math.log2(longest / _SMALLEST_MAP))), int(math.log2(shortest)))
    for number in range(1, count + 1):
        convolution = {"type": "conv2d", "filters": 8 * 2**number, "kernel_size": [3, 3]}
        yield Part(f"conv{number}", {**convolution, "padding": "same", "activation": "relu"})
        pooling = {"type": "pooling2d", "pooling": "max", "pool_size": [2, 2], "stride": [2, 2]}
        yield Part(f"pool{number}", {**pooling, "flatten": True} if number == count else pooling)
