"""The TOML spelling of a config. tomli reads the values; a scan of the text finds their lines."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import tomli

from trainer.api import (
    Config,
    ConfigError,
    Diagnostics,
    Location,
    Origin,
    Section,
    SectionBuilder,
    normal_name,
    suggest,
)

KeyPath = tuple[str, ...]

#: A key of `[search]` is a whole path, such as `layers.stage.params.filters`.
_DEEPEST_PATH = 8

_PART = r"""[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+'"""
_KEY = rf"[ \t]*+(?:{_PART})(?:[ \t]*+\.[ \t]*+(?:{_PART}))*+[ \t]*+"
# Multi-line strings and comments are matched only so that what they hold is passed over.
_TOKEN = re.compile(
    rf"""^[ \t]*+\[(?P<table>{_KEY})\][ \t]*+(?=\#|\r?$)|^(?P<key>{_KEY})="""
    rf"""|\"\"\"[\s\S]*?\"\"\"|'''[\s\S]*?'''|{_PART}|\#.*""",
    re.MULTILINE,
)


def read_toml(text: str, file: Location, diagnostics: Diagnostics) -> Config:
    try:
        document = tomli.loads(text)
    except (ValueError, RecursionError) as error:
        line = re.search(r"at line (\d+)", str(error))
        origin = Origin("", file.at(int(line[1]) if line else text.count("\n") + 1))
        raise ConfigError(f"not valid TOML: {error}.", origin=origin) from None
    lines = _find_lines(text)

    def locate(path: KeyPath) -> Location:
        known = (path[:end] for end in range(len(path), 0, -1) if path[:end] in lines)
        return file.at(lines.get(next(known, ())))

    settings: dict[str, Section] = {}
    layers: dict[str, Section] = {}
    for path, table in _tables(document):
        group, name = path[0].lower(), normal_name(path[-1])
        is_layer = group == "layers" and len(path) == 2
        name = f"{group}.{name}" if group in Config.groups else name
        sections = layers if is_layer else settings
        origin = Origin("", locate(path))
        if not isinstance(table, dict):
            diagnostics.error(f'"{".".join(path)}" must be a table, or a key in one.', origin)
        elif len(path) == 1 and name not in Config.single:
            hint = suggest(name, Config.single) or f" A layer is written [layers.{name}]."
            diagnostics.error(f"unknown table [{name}].{hint}", origin)
        elif name in sections:
            earlier = sections[name].origin.location.line
            diagnostics.error(f'"{name}" is already defined on line {earlier}.', origin)
        else:
            builder = SectionBuilder(name, origin.location, diagnostics)
            for key, value in _flatten(table, _DEEPEST_PATH if path == ("search",) else 2):
                builder.add(".".join(key), value, locate(path + key))
            sections[name] = builder.build(name)
    return Config(file, settings, layers)


def write_toml(config: Config) -> str:
    titled = [(tuple(name.split(".", 1)), section) for name, section in config.settings.items()]
    titled += [(("layers", name), section) for name, section in config.layers.items()]
    return "\n".join(
        f"[{_dotted(path)}]\n"
        + "".join(
            f"{_dotted(tuple(key.split('.', 1)))} = {_literal(value)}\n"
            for key, value in section.values.items()
        )
        for path, section in titled
    )


def _tables(document: Mapping[str, Any]) -> Iterator[tuple[KeyPath, Any]]:
    for name, table in document.items():
        if name.lower() in ("layers", *Config.groups) and isinstance(table, dict):
            yield from (((name, inner), value) for inner, value in table.items())
        else:
            yield (name,), table


def _flatten(table: Mapping[str, Any], depth: int) -> Iterator[tuple[KeyPath, Any]]:
    """`params.filters = 64` is a nested table to TOML, and one key to us."""
    for key, value in table.items():
        if isinstance(value, dict) and depth > 1:
            yield from (((key, *inner), item) for inner, item in _flatten(value, depth - 1))
        else:
            yield (key,), value


def _find_lines(text: str) -> dict[KeyPath, int]:
    lines: dict[KeyPath, int] = {}
    table: KeyPath = ()
    line, counted = 1, 0
    for token in _TOKEN.finditer(text):
        if written := token["table"] or token["key"]:
            line += text.count("\n", counted, token.start())
            counted = token.start()
            parts = tuple(part.strip("\"'") for part in re.findall(_PART, written))
            table = parts if token["table"] else table
            path = parts if token["table"] else table + parts
            for end in range(1, min(len(path), 4) + 1):
                lines.setdefault(path[:end], line)
    return lines


def _dotted(path: KeyPath) -> str:
    return ".".join(p if re.fullmatch(r"[A-Za-z0-9_-]+", p) else _literal(p) for p in path)


def _literal(value: Any) -> str:
    """Written here because TOML libraries put every item of a short list on a line of its own."""
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_literal, value))}]"
    if isinstance(value, bool | int | float):
        return str(value).lower()
    escaped = re.sub(r'["\\]', r"\\\g<0>", str(value))
    return '"' + re.sub(r"[\x00-\x1f\x7f]", lambda c: f"\\u{ord(c[0]):04x}", escaped) + '"'
