"""Finds plugins and asks each for its components. One that fails does so alone."""

import hashlib
import importlib.metadata
import os
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from types import ModuleType

import pluggy

from trainer.config.component import Component
from trainer.errors import ConfigError, suggest, warn
from trainer.plugin import hooks
from trainer.plugin.vetting import vet

DISABLE_VARIABLE = "TRAINER_DISABLE_PLUGINS"
DISTRIBUTION = "graph-trainer"
CORE = "core"

#: A `.py` file, a module or another object with the hook, or a single component class.
PluginSource = str | os.PathLike[str] | ModuleType | type[Component] | object


@dataclass(frozen=True)
class Plugin:
    name: str
    #: The distribution that installed it, or the file that it was loaded from.
    package: str = ""
    version: str = ""
    components: tuple[type[Component], ...] = ()
    failure: BaseException | None = field(default=None, compare=False)
    disabled: bool = False

    def __str__(self) -> str:
        source = f"{self.package} {self.version}".strip()
        return f'"{self.name}" ({source})' if source else f'"{self.name}"'


def discover(
    extra: Iterable[PluginSource] = (),
    disabled: Iterable[str] = (),
    *,
    first_party_only: bool = False,
) -> list[Plugin]:
    """Load the plugins for a `Registry`: the core itself, those installed, and `extra`.

    Args:
        extra: `.py` files, modules or component classes.
        disabled: Names of plugins or packages to switch off.
        first_party_only: Of the installed plugins, take only trainer's own.
    """
    candidates: list[tuple[Plugin, Callable[[], object]]] = [
        (plugin, entry.load)
        for plugin, entry in _installed()
        if plugin.package == DISTRIBUTION or not first_party_only
    ]
    candidates += [_candidate(s) for s in ([extra] if isinstance(extra, str) else extra)]
    names = {name for plugin, _ in candidates for name in (plugin.name, plugin.package)}
    disabled = {disabled} if isinstance(disabled, str) else set(disabled)
    for name in sorted(disabled - names):
        raise ConfigError(f'there is no plugin "{name}" to switch off.{suggest(name, names)}')
    disabled |= {name.strip() for name in os.environ.get(DISABLE_VARIABLE, "").split(",")} - {""}

    plugins = [Plugin(CORE, DISTRIBUTION, own_version())]
    for plugin, load in candidates:
        is_essential = plugin.name == "configs"  # Switching off our package leaves INI and TOML.
        switched_off = plugin.name in disabled or (plugin.package in disabled and not is_essential)
        plugins.append(replace(plugin, disabled=True) if switched_off else _load(plugin, load))
    return plugins


@cache
def own_version() -> str:
    return importlib.metadata.version(DISTRIBUTION)


def _installed() -> list[tuple[Plugin, importlib.metadata.EntryPoint]]:
    return [
        (Plugin(entry.name, *_identity(entry.dist)), entry)
        for entry in importlib.metadata.entry_points(group=hooks.PROJECT)
    ]


@cache
def _identity(distribution: importlib.metadata.Distribution | None) -> tuple[str, str]:
    return (distribution.name, distribution.version) if distribution else ("", "")


def _candidate(source: PluginSource) -> tuple[Plugin, Callable[[], object]]:
    if not isinstance(source, str | os.PathLike):
        return Plugin(getattr(source, "__name__", type(source).__name__)), lambda: source
    path = Path(source)
    if not path.is_file() or path.suffix != ".py":
        raise ConfigError(f"{path}: a plugin must be an existing .py file.")
    return Plugin(path.stem, path.name), lambda: _import_file(path.resolve(), path.read_bytes())


@cache  # By content, so that one file gives the same classes each time and an edited one is new.
def _import_file(path: Path, content: bytes) -> ModuleType:
    name = f"trainer_plugin_{hashlib.sha256(bytes(path)).hexdigest()[:12]}"
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path)
    exec(compile(content, path, "exec"), module.__dict__)
    return module


def _load(plugin: Plugin, load: Callable[[], object]) -> Plugin:
    try:
        components = _components_of(load())
        for component in components:
            vet(component)
    except (Exception, SystemExit) as error:
        warn(f"plugin {plugin} failed to load: {type(error).__name__}: {error}")
        return replace(plugin, failure=error)
    return replace(plugin, components=components)


def _components_of(source: object) -> tuple[type[Component], ...]:
    if isinstance(source, type) and issubclass(source, Component):
        return (source,)
    manager = pluggy.PluginManager(hooks.PROJECT)
    manager.add_hookspecs(hooks)
    manager.register(source)
    hook = hooks.trainer_components.__name__
    for name in vars(manager.hook).keys() - {hook}:
        raise TypeError(f'unknown hook "{name}". Did you mean "{hook}"?')
    if not manager.hook.trainer_components.get_hookimpls():
        raise TypeError(f"it has no function {hook}() marked with @hookimpl.")
    results = manager.hook.trainer_components()
    if not results or not all(isinstance(result, Iterable) for result in results):
        raise TypeError(f"{hook}() must return a list of classes.")
    return tuple(component for result in results for component in result)
