"""Opens a config or a run folder. Torch is imported only once the config has proved right."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from trainer.config.sections import Config
from trainer.diagnostics import Diagnostics
from trainer.errors import ConfigError, Problem, listing, warn
from trainer.executor import graph_record
from trainer.executor.run_folder import Manifest, RunFolder, reading_stored
from trainer.lazy import lazy_module
from trainer.origin import Location
from trainer.plugin.discovery import PluginSource, discover
from trainer.plugin.formats import ConfigFormat
from trainer.plugin.registry import Registry
from trainer.realize.blueprint import Blueprint, make_blueprint
from trainer.realize.reading import parse_config, read_text

if TYPE_CHECKING:
    from trainer.executor import starting
    from trainer.executor.model import Model
else:
    starting = lazy_module("trainer.executor.starting")


def load(
    source: str | os.PathLike[str],
    *,
    weights: str | os.PathLike[str] | None = None,
    partial: bool = False,
    overrides: Mapping[str, Any] | None = None,
    plugins: Iterable[PluginSource] = (),
    disable_plugins: Iterable[str] = (),
    strict: bool = False,
) -> Model:
    """Open a config or a run folder.

    Args:
        weights: A weight file or a run folder to take the weights from.
        partial: Load those of `weights` that fit, and list the rest in a warning.
        overrides: Values by `"section.key"`, as if the file said so.
        plugins: `.py` files, modules or component classes, beside the installed plugins.
        disable_plugins: Names of plugins to leave out.
        strict: Make the config's warnings errors.
    """
    return load_model(
        Path(source),
        Registry(discover(plugins, disable_plugins)),
        weights=None if weights is None else Path(weights),
        partial=partial,
        overrides=overrides,
        strict=strict,
    )


def load_model(
    source: Path,
    registry: Registry,
    *,
    weights: Path | None = None,
    partial: bool = False,
    overrides: Mapping[str, Any] | None = None,
    strict: bool = False,
    resuming: bool = False,
) -> Model:
    """When `resuming` the run in `source`, its checkpoint will bring the weights."""
    if partial and weights is None:
        raise ConfigError("--partial goes with --weights.")
    blueprint = load_blueprint(source, registry, overrides, strict=strict)
    folder = RunFolder(source) if source.is_dir() else None
    return starting.start_model(blueprint, folder, weights, partial=partial, resuming=resuming)


def load_blueprint(
    source: Path,
    registry: Registry,
    overrides: Mapping[str, Any] | None = None,
    *,
    strict: bool = False,
) -> Blueprint:
    diagnostics = Diagnostics(strict=strict)
    folder = RunFolder(source)
    manifest = folder.read_manifest() if source.is_dir() else None
    try:
        if manifest is None:
            config = read_config(source, registry, diagnostics)
            return make_blueprint(config, registry, diagnostics, overrides)
        config = read_config(folder.config, registry, diagnostics, manifest.config_folder)
        blueprint = make_blueprint(config, registry, diagnostics, overrides, manifest.kept)
        if (changes := _changes_since(folder, blueprint)) and overrides:
            as_stored = make_blueprint(config, registry, Diagnostics(), None, manifest.kept)
            changes = _changes_since(folder, as_stored)
        if changes:
            diagnostics.warn(
                f"{source} is now built differently than when it was trained, so its results may "
                f"differ: {listing(changes, 6)}. Has a plugin been added, removed or changed?"
            )
            diagnostics.raise_errors()
        return blueprint
    except ConfigError as error:
        error.problems = (*_missing_plugins(manifest, registry), *error.problems)
        raise
    finally:
        for warning in diagnostics.warnings:
            warn(warning)


def read_config(
    path: Path, registry: Registry, diagnostics: Diagnostics, folder: Path | None = None
) -> Config:
    if path.exists():
        registry.for_file(ConfigFormat, path)
    file = Location(str(path), folder=folder or path.absolute().parent)
    return parse_config(read_text(path), file, registry, diagnostics)


def _changes_since(folder: RunFolder, blueprint: Blueprint) -> list[str]:
    stored = folder.read_graph()
    with reading_stored(folder.graph):
        return graph_record.differences(stored, blueprint.graph) if stored else []


def _missing_plugins(manifest: Manifest | None, registry: Registry) -> list[Problem]:
    loaded = {plugin.name for plugin in registry.plugins if plugin.components}
    return [
        Problem(
            f'this run needs the plugin "{plugin["name"]}"'
            + (
                f" of the package {plugin['package']} {plugin['version']}, which is not loaded."
                if plugin["version"]
                else f". Load it with --plugin {plugin['package'] or 'FILE.py'}."
            )
        )
        for plugin in (manifest.plugins if manifest else ())
        if plugin["name"] not in loaded
    ]
