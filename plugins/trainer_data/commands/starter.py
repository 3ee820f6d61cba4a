"""Writes a first config for some data: a small model that trains well as it is."""

import math
import os
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from trainer.api import Config, ConfigError, ConfigFormat, Location, Section, listing
from trainer_data.commands import recipe
from trainer_data.commands.parts import Part, heads, loss_key
from trainer_data.commands.survey.results import COMMON_KEYS, Survey
from trainer_data.encoders.types import Category, Number

#: About how many updates a small model needs.
_UPDATES = 3000
_SMALLEST_MAP = 8


def summarize(survey: Survey) -> str:
    goals = (f"{t.units} classes" if t.class_counts else "regression" for t in survey.targets)
    if survey.input_shape:
        size = ":".join(map(str, survey.input_shape))
    else:
        size = f"{len(survey.columns):,} {'columns' if len(survey.columns) > 1 else 'column'}"
    return f"{survey.samples:,} samples of {size}, {' and '.join(goals)}"


def findings(survey: Survey) -> Iterator[str]:
    """What was decided about columns, for the user to check."""
    by_type: dict[str, list[str]] = {}
    for column in survey.columns:
        count = f" ({column.distinct:,})" if column.type == Category.name else ""
        by_type.setdefault(column.type, []).append(f'"{column.name}"{count}')
    for kind, names in by_type.items():
        if kind != Number.name:
            yield f"Read as {kind}: {listing(names, 30)}."
    yield from survey.reasons
    yield from survey.hints


def render(survey: Survey, output: Path, file_format: ConfigFormat) -> str:
    def spell(part: Part, *, is_layer: bool) -> str:
        values = {k: _spelling(k, v, output, file_format) for k, v in part.values.items()}
        config, section = Config(Location(str(output))), Section(part.name, values)
        config = config.with_layers(section) if is_layer else config.with_settings(section)
        return _comment(part.comment) + file_format.write(config)

    if survey.input_shape:
        settings, layers = _settings(survey), _layers(survey, survey.input_shape)
    else:
        settings, layers = recipe.settings(survey), recipe.layers(survey)
    return "\n".join(
        [
            _comment(f"{summarize(survey)}."),
            *(spell(part, is_layer=False) for part in _with_data(settings, survey)),
            *(spell(part, is_layer=True) for part in layers),
        ]
    )


def _with_data(settings: Iterator[Part], survey: Survey) -> Iterator[Part]:
    """The survey's sections take the place of `train_set`, whose keys are their defaults."""
    for part in settings:
        if part.name != "train_set":
            yield part
            continue
        own = survey.sections[part.name]
        defaults = {key: value for key, value in part.values.items() if key not in own}
        yield Part(part.name, {**own, **defaults}, "\n".join([part.comment, *survey.reasons]))
        yield from (Part(name, keys) for name, keys in survey.sections.items() if name != part.name)


def _is_images(survey: Survey) -> bool:
    return bool(survey.sections["train_set"]["type"] == "dir")


def _settings(survey: Survey) -> Iterator[Part]:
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


def _layers(survey: Survey, shape: tuple[int, int, int]) -> Iterator[Part]:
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


def _spelling(key: str, value: Any, output: Path, file_format: ConfigFormat) -> Any:
    if isinstance(value, Path):
        return _path_from(output, value)
    if key == "input_shape":
        return list(value) if file_format.native_types else ":".join(map(str, value))
    # "${" would start a param. Columns are found whatever spaces their names have.
    if key == "id":
        return value.replace("${", "$ {")
    if key in ("label", "ignore", "categorical", "dates") and isinstance(value, list):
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
