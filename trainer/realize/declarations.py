"""What the keys of a config mean, found without realizing it."""

from contextlib import suppress
from pathlib import Path

from trainer.config.keys import Key, resolve_path
from trainer.config.params import leading_param
from trainer.config.sections import Config, Section, as_text, normal_name
from trainer.diagnostics import Diagnostics
from trainer.errors import ConfigError
from trainer.limits import MAX_INCLUDE_DEPTH
from trainer.origin import Location
from trainer.plugin.formats import ConfigFormat
from trainer.plugin.registry import PROPERTY, SECTION_TYPE, Registry
from trainer.realize.reading import parse_config, read_text
from trainer.realize.settings import NAMED_SECTIONS, TYPED_SECTIONS, owner_of_model_key


def declaration(section: Section, key: str, registry: Registry, *, is_layer: bool) -> Key | None:
    named = normal_name(section.values.get("type", ""))
    if is_layer:
        owners = [registry.owner(SECTION_TYPE, named), registry.owner(PROPERTY, key)]
        owners = owners if registry.keeps_key(owners[0], key, PROPERTY) else owners[1:]
    elif section.name == "model":
        owners = [owner_of_model_key(key, registry)]
    elif section.name in TYPED_SECTIONS:
        owners = [registry.owner(TYPED_SECTIONS[section.name].kind, named)]
    else:
        group, _, name = section.name.partition(".")
        owners = [registry.owner(NAMED_SECTIONS[group].kind, name)] if name else []
    return next((o.declared_keys()[key] for o in owners if o and key in o.declared_keys()), None)


class PathParams:
    """Finds the params that stand for paths. A param has no type, so only its uses can tell."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._by_file: dict[Path, set[str]] = {}

    def of(self, config: Config, depth: int = 0) -> set[str]:
        names: set[str] = set()
        for is_layer, sections in ((False, config.settings), (True, config.layers)):
            for section in sections.values():
                keys = self._path_keys(section, is_layer=is_layer)
                keys += self.passed_by(section, depth) if is_layer else ()
                names.update(filter(None, (leading_param(section.values[key]) for key in keys)))
        return names

    def passed_by(self, layer: Section, depth: int = 0) -> list[str]:
        """The section's `params.NAME` keys that are paths to the file which it includes."""
        passed = [key for key in layer.values if key.startswith("params.")]
        names: set[str] = set()
        for key in self._path_keys(layer, is_layer=True) if passed else ():
            path = resolve_path(as_text(layer.values[key]), layer.origin.locate(key))
            names |= self._of_file(path, depth + 1)
        return [key for key in passed if key.removeprefix("params.") in names]

    def _path_keys(self, section: Section, *, is_layer: bool) -> list[str]:
        keys = (declaration(section, k, self._registry, is_layer=is_layer) for k in section.values)
        return [key.name for key in keys if key and key.item is Path]

    def _of_file(self, path: Path, depth: int) -> set[str]:
        if path not in self._by_file and depth <= MAX_INCLUDE_DEPTH:
            self._by_file[path] = set()
            with suppress(ConfigError):  # It is no config, or one that `check` will refuse.
                self._registry.for_file(ConfigFormat, path)
                file = Location(str(path), folder=path.parent)
                config = parse_config(read_text(path), file, self._registry, Diagnostics())
                self._by_file[path] = self.of(config, depth)
        return self._by_file.get(path, set())
