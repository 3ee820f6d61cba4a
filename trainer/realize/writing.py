"""Writes a config as a file that means the same in another folder or format."""

import math
import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from trainer.config.keys import Key, resolve_path
from trainer.config.params import leading_param
from trainer.config.sections import Config, Section, as_items, as_text, normal_name
from trainer.origin import Location
from trainer.plugin.fields import split_shape
from trainer.plugin.formats import ConfigFormat
from trainer.plugin.registry import Registry
from trainer.realize.declarations import PathParams, declaration


def write_config(config: Config, path: Path, registry: Registry, *, absolute: bool = False) -> str:
    """The text for a file at `path`. Relative paths follow it there, or become absolute."""
    file_format = registry.for_file(ConfigFormat, path)()
    folder = None if absolute else path.absolute().parent
    path_params = PathParams(registry)
    own_paths = path_params.of(config)

    def respell(section: Section, *, is_layer: bool) -> Section:
        values = {}
        paths = path_params.passed_by(section) if is_layer else []
        paths += own_paths if section is config.settings.get("params") else ()
        for name, value in section.values.items():
            key = declaration(section, name, registry, is_layer=is_layer)
            if name in paths or (key and key.item is Path):
                value = _moved(value, key, section.origin.locate(name), folder)
            elif file_format.native_types:
                value = _native(value, key, name)
            elif name.endswith(("shape", "dim")) and isinstance(value, list):
                value = ":".join(map(as_text, value))
            values[name] = value
        return replace(section, values=values)

    return file_format.write(
        Config(
            config.location,
            {name: respell(s, is_layer=False) for name, s in config.settings.items()},
            {name: respell(s, is_layer=True) for name, s in config.layers.items()},
        )
    )


def _moved(value: Any, key: Key | None, location: Location, folder: Path | None) -> Any:
    def move(text: str) -> str:
        if folder and (leading_param(text) or text.startswith("~") or Path(text).is_absolute()):
            return text
        target = resolve_path(text, location)
        return Path(os.path.relpath(target, folder) if folder else target).as_posix()

    is_list = key and key.form == "list"
    return [move(as_text(item)) for item in as_items(value)] if is_list else move(as_text(value))


def _native(value: Any, key: Key | None, name: str) -> Any:
    if name == "type":
        return value if "${" in str(value) else normal_name(value)
    if name == "input_layers" and key is None:
        return [as_text(item) for item in as_items(value)]
    if key is None or "${" in str(value):
        # Without a declared type, only a spelling that comes back unchanged is safe to convert.
        guesses = (_scalar(value, kind) for kind in (bool, int, float))
        return next((g for g in guesses if g is not value and as_text(g) == value), value)
    if key.form != "list":
        return _choice(value, key)
    items = split_shape(as_items(value)) if key.item is int else as_items(value)
    return [_choice(item, key) for item in items]


def _choice(value: Any, key: Key) -> Any:
    word = normal_name(as_text(value))
    return next((c for c in key.choices if normal_name(c) == word), _scalar(value, key.item))


def _scalar(value: Any, kind: Any) -> Any:
    if not isinstance(value, str):
        return value
    if kind is bool:
        return _BOOLEANS.get(value.lower(), value)
    if kind is int and re.fullmatch(r"-?[0-9]{1,18}", value):
        return int(value)
    if kind is float and re.fullmatch(r"-?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?", value):
        return float(value) if math.isfinite(float(value)) else value
    return value


_BOOLEANS = {
    **dict.fromkeys(("true", "yes", "on", "1"), True),
    **dict.fromkeys(("false", "no", "off", "0"), False),
}
