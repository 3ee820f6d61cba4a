"""The files of a run. `docs/runs.md` describes the format."""

import errno
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING

from trainer.atomic import PARTIAL_SUFFIX, write_atomically
from trainer.errors import ConfigError, DataError, RunError, listing
from trainer.lazy import lazy_module
from trainer.plugin.discovery import own_version
from trainer.realize.blueprint import Blueprint
from trainer.realize.writing import write_config
from trainer.runs import graph_record

if TYPE_CHECKING:
    import filelock
else:
    filelock = lazy_module("filelock")

FORMAT_VERSION = 2
#: What a kill during a write leaves behind. The last is the scratch file of safetensors.
_LEFTOVERS = (f".*{PARTIAL_SUFFIX}", f"included/.*{PARTIAL_SUFFIX}", ".tmp??????")


@dataclass(frozen=True)
class Manifest:
    #: Where the config was written, which an included file's paths may start from.
    config_folder: Path
    #: The name, package and version of each plugin that the run uses.
    plugins: Sequence[Mapping[str, str]]
    kept: Mapping[str, str]


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.manifest = path / "manifest.json"
        self.config = path / "config.toml"
        self.graph = path / "graph.json"
        self.preprocessing = path / "preprocessing.json"
        self.weights = path / "weights.safetensors"
        self.checkpoint = path / "checkpoint.safetensors"
        self.metrics = path / "metrics.jsonl"
        self.report = path / "report.html"

    @contextmanager
    def claimed(self, *, resume: bool) -> Iterator[None]:
        """Hold the folder for training. The system lets go of the lock if the process dies."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock = filelock.FileLock(self.path / ".lock").acquire(blocking=False)
        except filelock.Timeout:
            raise ConfigError(f"{self.path}: another process is training here.") from None
        except OSError as error:
            kind = RunError if error.errno in (errno.ENOSPC, errno.EDQUOT) else ConfigError
            raise kind(f"{self.path}: cannot hold a run: {error.strerror}.") from None
        with lock:
            self._refuse_to_overwrite(resume)
            for pattern in _LEFTOVERS if self.manifest.exists() else ():
                for leftover in self.path.glob(pattern):
                    leftover.unlink()
            yield

    def describe(self, blueprint: Blueprint) -> None:
        """Write what makes the folder stand alone."""
        files = {
            name: f"included/{index}-{PureWindowsPath(name).name}"  # It reads either separator.
            for index, name in enumerate(blueprint.kept)
        }
        plugins = {blueprint.registry.plugin_of(used) for used in blueprint.used_components}
        manifest = {
            "format_version": FORMAT_VERSION,
            "trainer_version": own_version(),
            "config_folder": str(blueprint.config.location.folder),
            "included": files,
            "plugins": [
                {"name": plugin.name, "package": plugin.package, "version": plugin.version}
                for plugin in sorted(plugins, key=lambda plugin: plugin.name)
                if plugin.components
            ],
        }
        write_atomically(self.manifest, json.dumps(manifest, indent=2) + "\n")
        for name, file in files.items():
            write_atomically(self.path / file, blueprint.kept[name])
        text = write_config(blueprint.config, self.config, blueprint.registry, absolute=True)
        write_atomically(self.config, text)
        write_atomically(self.graph, json.dumps(graph_record.record(blueprint.graph)) + "\n")

    def description(self) -> dict[str, bytes]:
        """The files that opening it to resume needs. The checkpoint only has to be there."""
        if not self.checkpoint.is_file():
            return {}
        files = [self.config, *self.path.glob("*.json"), *self.path.glob("included/*")]
        with reading_stored(self.path):
            found = {file.relative_to(self.path).as_posix(): file.read_bytes() for file in files}
        return found | {self.checkpoint.name: b""}

    def read_graph(self) -> graph_record.Record:
        """Empty for format 1, which has none."""
        with reading_stored(self.graph):
            return dict(json.loads(self.graph.read_bytes())) if self.graph.exists() else {}

    def read_manifest(self) -> Manifest:
        if not self.manifest.is_file():
            raise ConfigError(f"{self.path} is not a run folder: it has no {self.manifest.name}.")
        with reading_stored(self.manifest):
            stored = json.loads(self.manifest.read_bytes())
            if stored["format_version"] > FORMAT_VERSION:
                raise ConfigError(
                    f"{self.path} has format version {stored['format_version']}, and this trainer "
                    f"reads up to {FORMAT_VERSION}. Upgrade trainer."
                )
            kept = {
                name: (self.path / "included" / Path(file).name).read_text(encoding="utf-8")
                for name, file in stored["included"].items()
            }
            plugins = [{k: p[k] for k in ("name", "package", "version")} for p in stored["plugins"]]
            return Manifest(Path(stored["config_folder"]), plugins, kept)

    def append_metrics(self, lines: str) -> None:
        """Neither atomic nor synced: the checkpoint has these lines, and resuming restores them."""
        try:
            with self.metrics.open("ab") as file:
                file.write(lines.encode())
        except OSError as error:
            raise RunError(f"{self.metrics}: cannot write: {error.strerror}.") from error

    def _refuse_to_overwrite(self, resume: bool) -> None:
        if not self.manifest.exists():
            ours = [path for path in vars(self).values() if path != self.path and path.exists()]
            if ours:
                names = listing(path.name for path in ours)
                raise ConfigError(f"{self.path} is not a run, and training would replace {names}.")
        elif not resume:
            raise ConfigError(
                f"{self.path} already holds a run. Continue it with --resume, or choose another "
                "--out."
            )
        elif self.weights.exists() and not self.checkpoint.exists():
            raise DataError(f"cannot resume: {self.checkpoint} has been removed.")
        else:
            self.read_manifest()


@contextmanager
def reading_stored(path: Path) -> Iterator[None]:
    """Turn what goes wrong with a stored file into a message."""
    try:
        yield
    except OSError as error:
        raise DataError(f"cannot read {error.filename or path}: {error.strerror}.") from None
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise DataError(f"{path} is damaged: {type(error).__name__}: {error}") from error
