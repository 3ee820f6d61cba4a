"""Keeps what has been compiled, in the user's cache folder. Any of it may be deleted."""

import hashlib
import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import torch

from trainer_engines.compiling.failures import Uncompilable


def cached(source: str, build: Callable[[Path], object]) -> Path:
    """The library for that text, which `build` writes to the path that it is given."""
    machine = torch.__version__, torch.backends.cpu.get_cpu_capability(), _processor()
    digest = hashlib.sha256(repr((source, machine)).encode()).hexdigest()[:32]
    root = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "trainer")
    library = root / digest / "program.so"
    try:
        if not library.exists():
            root.mkdir(0o700, parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=root) as scratch:
                (folder := Path(scratch, digest)).mkdir()
                build(folder / library.name)
                with suppress(OSError):  # Another process may have been faster.
                    folder.rename(library.parent)
    except OSError as error:
        raise Uncompilable(f"{error.filename or root}: {error.strerror}") from error
    return library


def _processor() -> object:
    """The code uses every instruction that this one has, and a home folder may be shared."""
    return sorted(torch.cpu.get_capabilities().items())
