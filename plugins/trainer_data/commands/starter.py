"""Writes a first config for some data: a small model that trains well as it is."""

import math
import os
import re
import textwrap
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from trainer.api import Config, ConfigError, ConfigFormat, Location, Section, listing
from trainer_data.commands.survey import Survey

#: About how many updates a small model needs.
_UPDATES = 3000
_SMALLEST_MAP = 8


class _Part(NamedTuple):
    name: str
    values: Mapping[str, Any]
    comment: str = ""


def summarize(survey: Survey) -> str:
    goal = f"{survey.classes} classes" if survey.classes else "regression"
    return f"{survey.samples:,} samples of {':'.join(map(str, survey.input_shape))}, {goal}"


def findings(survey: Survey) -> Iterator[str]:
    """What was decided about columns, for the user to check."""
    if survey.categories:
        counts = (f'"{name}" ({count})' for name, count in survey.categories.items())
        yield f"Categories: {listing(counts, 30)}."
    for name, why in survey.left_out.items():
        yield f'Ignored: "{name}" {why}.'


def render(survey: Survey, output: Path, file_format: ConfigFormat) -> str:
    def spell(part: _Part, *, is_layer: bool) -> str:
        values = {k: _spelling(k, v, output, file_format) for k, v in part.values.items()}
        config, section = Config(Location(str(output))), Section(part.name, values)
        config = config.with_layers(section) if is_layer else config.with_settings(section)
        return _comment(part.comment) + file_format.write(config)

    return "\n".join(
        [
            _comment(f"{summarize(survey)}."),
            *(spell(part, is_layer=False) for part in _settings(survey)),
            *(spell(part, is_layer=True) for part in _layers(survey)),
        ]
    )


def _is_images(survey: Survey) -> bool:
    return bool(survey.sections["train_set"]["type"] == "dir")


def _settings(survey: Survey) -> Iterator[_Part]:
    batch_size = 32 if survey.samples < 20_000 else 128
    fewest, most = (6, 25) if _is_images(survey) else (15, 100)
    epochs = min(max(math.ceil(_UPDATES * batch_size / survey.samples), fewest), most)
    loss = "cross" if survey.classes else "mse"
    yield _Part("model", {"epochs": epochs, "batch_size": batch_size, "loss": loss})
    rate = 0.001 if _is_images(survey) else 0.003
    yield _Part("optimizer", {"type": "adam", "learning_rate": rate})
    notes = ["standardize gives each feature a mean of 0 and a deviation of 1.", *findings(survey)]
    for name, values in survey.sections.items():
        yield _Part(name, values, "\n".join(notes) if name == "train_set" else "")
    yield _Part("callbacks.keep_best", {}, "The result is the epoch with the best validation loss.")


def _layers(survey: Survey) -> Iterator[_Part]:
    _, height, width = shape = survey.input_shape
    data = {"type": "input", "input_shape": shape}
    dense = {"type": "fully_connected", "unit": 64, "activation": "relu"}
    if _is_images(survey):
        yield _Part("image", data, "Channels, height and width. Images are resized to this.")
        yield from _convolutions(height, width)
        yield _Part("hidden", {**dense, "unit": 128})
    elif height > 1:
        yield _Part("steps", data, "A window of rows. A column of categories takes one per value.")
        yield _Part("memory", {"type": "lstm", "unit": 64})
    else:
        yield _Part("features", data, "A column of categories takes one input per category.")
        yield _Part("hidden1", dense)
        yield _Part("hidden2", dense)
    if survey.classes:
        rate = 0.3 if _is_images(survey) else 0.1
        yield _Part("dropout", {"type": "dropout", "dropout_rate": rate})
    last = {"type": "fully_connected", "unit": survey.outputs}
    if survey.classes:
        yield _Part("classes", {**last, "activation": "softmax"}, "A probability for each class.")
    else:
        yield _Part("value", last, "Predictions come back in the label's own units.")


def _convolutions(height: int, width: int) -> Iterator[_Part]:
    """Each halves the image, until little of it is left."""
    longest, shortest = max(height, width), min(height, width)
    count = min(max(1, math.ceil(math.log2(longest / _SMALLEST_MAP))), int(math.log2(shortest)))
    for number in range(1, count + 1):
        convolution = {"type": "conv2d", "filters": 8 * 2**number, "kernel_size": [3, 3]}
        yield _Part(f"conv{number}", {**convolution, "padding": "same", "activation": "relu"})
        pooling = {"type": "pooling2d", "pooling": "max", "pool_size": [2, 2], "stride": [2, 2]}
        yield _Part(f"pool{number}", {**pooling, "flatten": True} if number == count else pooling)


def _spelling(key: str, value: Any, output: Path, file_format: ConfigFormat) -> Any:
    if isinstance(value, Path):
        return _path_from(output, value)
    if key == "input_shape":
        return list(value) if file_format.native_types else ":".join(map(str, value))
    if key in ("label", "ignore", "categorical") and isinstance(value, list):
        # "${" would start a param. Columns are found whatever spaces their names have.
        names = [name.replace("${", "$ {") for name in value]
        plain = key == "label" and len(names) == 1 and not re.search(r"""[,"'\[\]]""", names[0])
        return names[0] if plain else names
    return value


def _path_from(output: Path, data: Path) -> str:
    """Relative where the two are likely to be moved together."""
    folder, data = output.parent.resolve(), data.parent.resolve() / data.name
    near = data.is_relative_to(folder.parent) and folder.parent != Path(folder.anchor)
    text = Path(os.path.relpath(data, folder)) if near or data.is_relative_to(folder) else data
    if "${" in str(text):
        raise ConfigError(f'{data}: a config cannot name a path with "${{" in it. Rename it.')
    return f"./{text.as_posix()}" if str(text).startswith("~") else text.as_posix()


def _comment(text: str) -> str:
    """No line ends in a backslash, which would join the next one to it in an INI file."""
    lines = [line for paragraph in text.splitlines() for line in textwrap.wrap(paragraph, 96)]
    printable = ("".join(filter(str.isprintable, line)).rstrip("\\ ") for line in lines)
    return "".join(f"# {line}\n" for line in printable)
