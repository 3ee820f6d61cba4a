"""Keeps a test's result independent of what else is installed."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from trainer.api import (
    Blueprint,
    ConfigFormat,
    Diagnostics,
    Location,
    Registry,
    TrainerError,
    discover,
    open_blueprint,
)

#: A `.py` file, a module or another object with the hook, or a single component class.
PluginSource = object


def isolated_registry(*plugins: PluginSource) -> Registry:
    """A registry of trainer's own components and of `plugins`, and of no other installed plugin.

    Each of `plugins` is a `.py` file, a module or a component class. All must load, and no two
    may claim one name.
    """
    registry = Registry(discover(plugins, first_party_only=True))
    for plugin in registry.plugins:
        if plugin.failure:
            complaint = f"the plugin {plugin} failed to load: {plugin.failure}"
            raise AssertionError(complaint) from plugin.failure
    require(not registry.clashes(), "\n".join(registry.clashes()))
    return registry


def blueprint_of(
    config: str | os.PathLike[str], registry: Registry, overrides: Mapping[str, Any] | None = None
) -> Blueprint:
    """For the CPU, from the path of a config or the text of an INI file."""
    overrides = {"model.device": "cpu", **(overrides or {})}
    if not isinstance(config, str) or "\n" not in config:
        return open_blueprint(Path(config), registry, overrides)
    diagnostics = Diagnostics()
    parsed = registry.get(ConfigFormat, "ini")().read(config, Location("config.ini"), diagnostics)
    diagnostics.raise_errors()
    return open_blueprint(parsed, registry, overrides)


def require(condition: object, complaint: str) -> None:
    """Like `assert`, but `python -O` keeps it."""
    if not condition:
        raise AssertionError(complaint)


@contextmanager
def refusals_fail(subject: str) -> Iterator[None]:
    try:
        yield
    except TrainerError as error:
        raise AssertionError(f"{subject}:\n{error}") from error
