"""Writing a file so that it is either whole or as it was before."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from trainer.errors import RunError

PARTIAL_SUFFIX = ".partial"
#: How a network drive or a mounted bucket says that it does not do a thing.
_REFUSALS = {errno.EINVAL, errno.ENOTSUP, errno.ENOSYS, errno.EPERM, errno.EACCES, errno.EBADF}


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a scratch path to write. It replaces `path` once it has reached the disk."""
    scratch = path.with_name(f".{path.name}.{os.getpid()}{PARTIAL_SUFFIX}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            _sync(scratch, os.O_RDWR)
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)
        if os.name == "posix":
            _sync(path.parent, os.O_RDONLY)
    except OSError as error:
        raise RunError(f"{path}: cannot write: {error.strerror or error}.") from error


def write_atomically(path: Path, content: bytes | str) -> None:
    """Write a file whole or not at all. Text is UTF-8."""
    with atomic_path(path) as scratch:
        scratch.write_bytes(content.encode() if isinstance(content, str) else content)


@contextmanager
def if_supported() -> Iterator[None]:
    """Around a call that some file systems refuse, and that a file is whole without."""
    try:
        yield
    except OSError as error:
        if error.errno not in _REFUSALS:
            raise


def _sync(path: Path, flags: int) -> None:
    with if_supported():
        descriptor = os.open(path, flags)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
