"""Opens config files, and turns layer sections into nodes."""

import re
from collections.abc import Iterable
from pathlib import Path

from trainer.config.sections import Config, Section, as_items, as_text, normal_name
from trainer.diagnostics import Diagnostics
from trainer.errors import ConfigError
from trainer.graph.graph import Graph, Node
from trainer.graph.node import NAME_PATTERN, Ref
from trainer.limits import MAX_CONFIG_BYTES, MAX_NODES
from trainer.origin import Location, Origin
from trainer.plugin.formats import ConfigFormat, Extension, WeightFormat
from trainer.plugin.registry import Registry


def read_text(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_CONFIG_BYTES + 1)
    except UnicodeError:
        raise ConfigError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (OSError, ValueError) as error:
        raise ConfigError(f"cannot read {path}: {getattr(error, 'strerror', error)}.") from None
    if len(text) > MAX_CONFIG_BYTES:
        raise ConfigError(f"{path} is larger than the limit of {MAX_CONFIG_BYTES:,} bytes.")
    return text


def has_weights(path: Path, registry: Registry) -> bool:
    return path.suffix.lower().removeprefix(".") in registry.names(WeightFormat.kind)


def parse_config(text: str, file: Location, registry: Registry, diagnostics: Diagnostics) -> Config:
    path = Path("layers.toml" if has_weights(Path(file.file), registry) else file.file)
    config = registry.for_file(ConfigFormat, path)().read(text, file, diagnostics)
    if len(config.layers) > MAX_NODES:
        raise diagnostics.abort(f"more than the limit of {MAX_NODES:,} layers.", Origin("", file))
    return config


def rewrite_sections(config: Config, registry: Registry, diagnostics: Diagnostics) -> Config:
    for extension in registry.components(Extension):
        with diagnostics.catching(Origin("", config.location), registry.plugin_of(extension).name):
            config = extension.rewrite(config, diagnostics)
    return config


def graph_of(sections: Iterable[Section], diagnostics: Diagnostics) -> Graph:
    return Graph(tuple(_node_of(section, diagnostics) for section in sections))


def _node_of(section: Section, diagnostics: Diagnostics) -> Node:
    if not re.fullmatch(NAME_PATTERN, section.name):
        diagnostics.error(
            "a layer's name starts with a letter or digit, and goes on with those and - _ . /",
            section.origin,
        )
    inputs = []
    for item in as_items(section.values.get("input_layers", [])):
        try:
            inputs.append(Ref.parse(as_text(item)))
        except ConfigError as error:
            diagnostics.error(str(error), section.origin, "input_layers")
    return Node(
        section.name,
        normal_name(section.values.get("type", "")),
        section.without("type", "input_layers").values,
        tuple(inputs),
        origin=section.origin,
    )
