"""The INI dialect. `configparser` cannot read it: it has no line numbers and other quoting."""

import re
from collections.abc import Collection, Iterator

from trainer.api import (
    Config,
    ConfigError,
    Diagnostics,
    Location,
    Origin,
    Section,
    SectionBuilder,
    as_text,
    normal_name,
)

_HEADER = re.compile(r"\[([^\]]*)\]\s*(?:[#;].*)?")
_COMMENT_START = re.compile(r"[#;]")
_TITLES = {
    "model": "Model",
    "optimizer": "Optimizer",
    "scheduler": "LearningRateScheduler",
    **{name: name for name in ("train_set", "valid_set", "test_set")},
}
_SETTINGS_NAMES = {title.lower(): name for name, title in _TITLES.items()}


def read_ini(text: str, file: Location, diagnostics: Diagnostics) -> Config:
    builders: dict[str, SectionBuilder] = {}
    current: SectionBuilder | None = None
    for number, line in _logical_lines(text, file, diagnostics):
        location = file.at(number)
        here = Origin(current.origin.section if current else "", location)
        if header := _HEADER.fullmatch(line):
            current = _open_section(normal_name(header[1].strip()), location, builders, diagnostics)
            continue
        key, equals, rest = line.partition("=")
        key = key.strip()
        if not equals or not key or key.startswith("["):
            diagnostics.error(f'expected "[section]" or "key = value", not "{line[:60]}".', here)
        elif current is None:
            diagnostics.warn(f'"{key}" stands before the first section and is ignored.', here)
        elif (value := _value(key, rest.strip(), here, diagnostics)) is not None:
            current.add(key, value, location)

    settings, layers = {}, {}
    for name, builder in builders.items():
        if settings_name := _settings_name(name, builder.values):
            settings[settings_name] = builder.build(settings_name)
        else:
            layers[name] = builder.build(name)
    return Config(file, settings, layers)


def write_ini(config: Config) -> str:
    for name, section in config.layers.items():
        if _settings_name(name, {"type", *section.values}):
            raise ConfigError(f'INI reserves the name "{name}". Rename it.', origin=section.origin)
    titled = [(_TITLES.get(name, name), section) for name, section in config.settings.items()]
    return "\n".join(
        f"[{title}]\n" + "".join(_line(section, key) for key in section.values)
        for title, section in [*titled, *config.layers.items()]
    )


def _settings_name(name: str, keys: Collection[str]) -> str | None:
    # A section that is a layer, or NNTrainer's kind of block, keeps such a name.
    is_params = name == "params" and "type" not in keys
    is_search = name == "search" and all("." in key for key in keys)
    group, dot, _ = name.partition(".")
    is_layer = group != "callbacks" and {"type", "backbone"} & set(keys)
    if is_params or is_search or (dot and group in Config.groups and not is_layer):
        return name
    return _SETTINGS_NAMES.get(name)


def _logical_lines(
    text: str, file: Location, diagnostics: Diagnostics
) -> Iterator[tuple[int, str]]:
    """The lines that are neither blank nor comments, joined where one ends in a backslash."""
    parts: list[str] = []
    for number, physical in enumerate([*re.split(r"\r\n?|\n", text), ""], start=1):
        physical = physical.rstrip()
        parts.append(physical.removesuffix("\\"))
        if physical.endswith("\\"):
            continue
        first, line = number - len(parts) + 1, "".join(parts).strip()
        last = physical.strip()
        if len(parts) > 1 and _COMMENT_START.search(parts[0]) and last[:1] not in ("", "#", ";"):
            diagnostics.warn(
                f"this comment ends in a backslash, so line {number} is part of it.",
                Origin("", file.at(first)),
            )
        if line and not _COMMENT_START.match(line):
            yield first, line
        parts = []


def _open_section(
    name: str, location: Location, builders: dict[str, SectionBuilder], diagnostics: Diagnostics
) -> SectionBuilder:
    if name in builders:
        diagnostics.warn(
            f"this section on line {location.line} is merged into the one on line "
            f"{builders[name].origin.location.line}.",
            Origin(name, location),
        )
    else:
        builders[name] = SectionBuilder(name, location, diagnostics)
    return builders[name]


def _value(key: str, text: str, here: Origin, diagnostics: Diagnostics) -> str | None:
    if text.startswith(('"', "'")):
        value, closing, dropped = text[1:].partition(text[0])
        if not closing:
            diagnostics.error(f'the value of "{key}" has no closing quote.', here)
            return None
        if dropped.strip() and not _COMMENT_START.match(dropped.strip()):
            diagnostics.warn(
                f'the text after the closing quote of "{key}" is ignored. '
                'A list of quoted items goes in brackets: ["a", "b"].',
                here,
            )
    else:
        value = _COMMENT_START.split(text, maxsplit=1)[0].strip()
    if not value:
        diagnostics.error(f'"{key}" has no value.', here)
    return value or None


def _line(section: Section, key: str) -> str:
    text = as_text(section.values[key])
    if text and not re.search(r"""[#;\r\n]|^['"\s]|[\s\\]$""", text):
        return f"{key} = {text}\n"
    for quote in "\"'":
        if text and not re.search(rf"[{quote}\r\n]", text):
            return f"{key} = {quote}{text}{quote}\n"
    raise ConfigError(f'INI cannot spell the value of "{key}".', key, section.origin)
