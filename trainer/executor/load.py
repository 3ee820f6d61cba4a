"""Opens a config or a run folder. Torch is imported only once the config has proved right."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from trainer.atomic import write_atomically
from trainer.errors import ConfigError
from trainer.lazy import lazy_module
from trainer.plugin.discovery import PluginSource, discover
from trainer.plugin.registry import Registry
from trainer.realize.blueprint import Blueprint
from trainer.runs.folder import RunFolder
from trainer.runs.opening import load_blueprint
from trainer.team import Team

if TYPE_CHECKING:
    from trainer.executor import initial_weights
    from trainer.executor.model import Model
    from trainer.executor.runtime import processes
else:
    initial_weights = lazy_module("trainer.executor.initial_weights")
    processes = lazy_module("trainer.executor.runtime.processes")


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


def open_model(
    blueprint: Blueprint, weights: Path | None = None, *, partial: bool = False
) -> Model:
    """A new model, with its pretrained weights or with `weights`, as `load` would give it."""
    return initial_weights.start_model(blueprint, None, weights, partial=partial)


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
    has_team = Team.of_this_process().size > 1
    with _leaders_run(source) if resuming and has_team else nullcontext(source) as path:
        blueprint = load_blueprint(path, registry, overrides, strict=strict)
        folder = RunFolder(path) if path.is_dir() else None
        return initial_weights.start_model(
            blueprint, folder, weights, partial=partial, resuming=resuming
        )


@contextmanager
def _leaders_run(path: Path) -> Iterator[Path]:
    """Only the first process needs the run folder. The others get a copy of what describes it."""
    team = processes.Processes.join()
    files = team.on_leader(RunFolder(path).description)
    if team.leads or not files:
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            write_atomically(Path(folder, name), content)
        yield Path(folder)
