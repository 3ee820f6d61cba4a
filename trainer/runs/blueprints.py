"""The one way in which a plugin makes a blueprint of its own."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from trainer.config.sections import Config
from trainer.diagnostics import Diagnostics
from trainer.plugin.registry import Registry
from trainer.realize.blueprint import Blueprint, make_blueprint
from trainer.runs.opening import load_blueprint


def open_blueprint(
    source: Path | Config, registry: Registry, overrides: Mapping[str, Any] | None = None
) -> Blueprint:
    """Check and realize a config file, a run folder, or a `Config` that was made in memory.

    Raises one `ConfigError` with every mistake. The warnings about a `Config` are only listed in
    the result. `overrides` are values by `"section.key"`, as if the config said so.
    """
    if isinstance(source, Config):
        return make_blueprint(source, registry, Diagnostics(), overrides)
    return load_blueprint(source, registry, overrides)
