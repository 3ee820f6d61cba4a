"""Makes the blueprint of a config or of a run folder."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from trainer.config.sections import Config
from trainer.diagnostics import Diagnostics
from trainer.errors import ConfigError, Problem, listing, warn
from trainer.origin import Location
from trainer.plugin.formats import ConfigFormat
from trainer.plugin.registry import Registry
from trainer.realize.blueprint import Blueprint, make_blueprint
from trainer.realize.reading import parse_config, read_text
from trainer.runs import graph_record
from trainer.runs.folder import Manifest, RunFolder, reading_stored
from trainer.runs.preprocessing import Preprocessing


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
        fitted = Preprocessing.read(folder.preprocessing).fitted if blueprint.awaits_data else None
        blueprint = blueprint.fitted_to(fitted)
        if (changes := _changes_since(folder, blueprint)) and overrides:
            as_stored = make_blueprint(config, registry, Diagnostics(), None, manifest.kept, fitted)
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
