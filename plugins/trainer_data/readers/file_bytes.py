"""The bytes of a table's file, unpacked if they are gzipped, and its text as UTF-8."""

import codecs
import gzip
import io
import zlib
from pathlib import Path

import pyarrow as pa

from trainer.api import DataError
from trainer_data.readers.table_file import TableFile

_GZIP_MAGIC = b"\x1f\x8b"


def read_bytes(path: Path) -> bytes:
    content = path.read_bytes()
    try:
        return gzip.decompress(content) if content.startswith(_GZIP_MAGIC) else content
    except (OSError, EOFError, zlib.error) as error:
        raise DataError(f"{path} is not a whole gzip file: {error}") from None


def open_again(path: Path) -> pa.NativeFile:
    """A stream of what `read_bytes` gave."""
    with path.open("rb") as file:
        is_packed = file.read(len(_GZIP_MAGIC)) == _GZIP_MAGIC
    return pa.input_stream(path, compression="gzip" if is_packed else None)


def as_utf8(content: bytes, file: TableFile) -> bytes:
    """`content` itself if it is that already, with any byte-order mark."""
    try:
        if codecs.lookup(file.encoding).name != "utf-8":
            content = content.decode(file.encoding).encode()
        elif not content.isascii():
            text = io.TextIOWrapper(io.BytesIO(content), "utf-8")
            while text.read(2**20):  # In pieces, since the whole may take four times the bytes.
                pass
        if b"\0" not in content:
            return content
    except UnicodeError:
        pass
    raise DataError(
        f"{file.path} is not {file.encoding.upper()} text. Save it as CSV in UTF-8, "
        "or name its encoding, such as cp1252 or utf-16, in the config or with "
        "--set train_set.encoding=..."
    )
