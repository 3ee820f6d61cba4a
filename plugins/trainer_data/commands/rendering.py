"""Writes a draft as the text of a config."""

import os
import re
import textwrap
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from trainer.api import (
    Config,
    ConfigError,
    ConfigFormat,
    Diagnostics,
    Location,
    Registry,
    Section,
    open_blueprint,
)
from trainer_data.commands.parts import Draft, Part

_COLUMN_KEYS = (
    "label",
    "ignore",
    "categorical",
    "dates",
    "text",
    "time",
    "series",
    "known",
    "features",
)


def first_valid(
    drafts: Iterable[Draft | ConfigError], output: Path, registry: Registry, *, checks: bool
) -> tuple[Draft, str]:
    """A draft and its text."""
    file_format, errors = registry.for_file(ConfigFormat, output)(), []
    for draft in drafts:
        try:
            if isinstance(draft, ConfigError):
                raise draft
            text = _render(draft, output, file_format)
            if checks:
                _refuse_mistakes(text, output, file_format, registry)
            return draft, text
        except ConfigError as error:
            errors.append(error)
    raise errors[0]


def _render(draft: Draft, output: Path, file_format: ConfigFormat) -> str:
    def spell(part: Part, *, is_layer: bool) -> str:
        values = {k: _spelling(k, v, output, file_format) for k, v in part.values.items()}
        config, section = Config(Location(str(output))), Section(part.name, values)
        config = config.with_layers(section) if is_layer else config.with_settings(section)
        return _comment(part.comment) + file_format.write(config)

    return "\n".join(
        [
            _comment(f"{draft.summary}."),
            *(spell(part, is_layer=False) for part in draft.settings),
            *(spell(part, is_layer=True) for part in draft.layers),
        ]
    )


def _refuse_mistakes(
    text: str, output: Path, file_format: ConfigFormat, registry: Registry
) -> None:
    """Such as a pretrained model that does not exist, or that reads something else."""
    diagnostics = Diagnostics()
    config = file_format.read(text, Location(str(output), folder=output.parent), diagnostics)
    try:
        open_blueprint(config, registry)
    except ConfigError as error:  # Its lines are those of a file that will not be written.
        raise ConfigError(error.problems[0].message) from None


def _spelling(key: str, value: Any, output: Path, file_format: ConfigFormat) -> Any:
    if isinstance(value, Path):
        return _path_from(output, value)
    if key == "input_shape":
        return list(value) if file_format.native_types else ":".join(map(str, value))
    # "${" would start a param. Columns are found whatever spaces their names have.
    if key in ("id", "column"):
        return value.replace("${", "$ {")
    if key in _COLUMN_KEYS and isinstance(value, list):
        names = [name.replace("${", "$ {") for name in value]
        is_single = key in ("label", "time", "series") and len(names) == 1
        plain = is_single and not re.search(r"""[,"'\[\]]""", names[0])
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
