"""Keeps what has been compiled, in the user's cache folder. Any of it may be deleted."""

import hashlib
import os
import shutil
import tempfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import torch

from trainer_engines.compiling.failures import Uncompilable
from trainer_engines.compiling.toolchain import find_compiler, missing

_SEAL = "checksum"


def cached(source: str, build: Callable[[Path], object]) -> Path:
    """The library for that text, which `build` writes to the path that it is given."""
    machine = torch.__version__, torch.backends.cpu.get_cpu_capability(), _processor()
    digest = hashlib.sha256(repr((source, machine)).encode()).hexdigest()[:32]
    root = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "trainer")
    library = root / digest / "program.so"
    try:
        if not _is_whole(library):
            _fill(library, build)
    except OSError as error:
        raise Uncompilable(f"{error.filename or root}: {error.strerror}") from error
    return library


def _fill(library: Path, build: Callable[[Path], object]) -> None:
    if not find_compiler():
        raise Uncompilable(missing())
    entry = library.parent
    entry.parent.mkdir(0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=entry.parent) as scratch:
        (folder := Path(scratch, entry.name)).mkdir()
        build(folder / library.name)
        (folder / _SEAL).write_bytes(_checksum(folder / library.name))
        if not _is_whole(library):
            shutil.rmtree(entry, ignore_errors=True)
        with suppress(OSError):  # Another process may have been faster.
            folder.rename(entry)


def _is_whole(library: Path) -> bool:
    """Loading one that is cut short would end the process."""
    try:
        return library.with_name(_SEAL).read_bytes() == _checksum(library)
    except FileNotFoundError:
        return False


def _checksum(library: Path) -> bytes:
    """Of it, and of what lies beside it under its name."""
    files = sorted(library.parent.glob(f"{library.stem}.*"))
    return repr([(file.name, zlib.crc32(file.read_bytes())) for file in files]).encode()


def _processor() -> object:
    """The code uses every instruction that this one has, and a home folder may be shared."""
    return sorted(torch.cpu.get_capabilities().items())
