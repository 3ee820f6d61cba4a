"""A run's safetensors files, a tensor at a time. Only the first process touches the disk.

The safetensors library writes only what is in memory all at once.
"""

import json
import zlib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

import safetensors
import torch
import torch.distributed as dist
from torch import Tensor
from torch.distributed.tensor import DTensor

from trainer.api import DataError, atomic_path, on_leader

T = TypeVar("T")

_CHECKSUM, _TIED = "crc32", "tied"
_NAMED_TYPES = {torch.bool: "BOOL", torch.bfloat16: "BF16", torch.complex64: "C64"}


def write(path: Path, tensors: Mapping[str, Tensor], metadata: Mapping[str, str]) -> None:
    # The processes have their shards in one order, though the first may have more between them.
    shards = {name: x for name, x in tensors.items() if isinstance(x, DTensor)}
    order = on_leader(lambda: [list(shards).index(name) for name in sorted(shards)])
    gathered = (list(shards.values())[place].full_tensor() for place in order)

    def store() -> None:
        whole = (next(gathered) if name in shards else tensors[name] for name in sorted(tensors))
        try:
            _store(path, tensors, metadata, whole)
        finally:
            _drain(gathered)  # The others wait for that, even if the disk is full.

    if dist.get_rank():
        _drain(gathered)
    on_leader(store)


def read(
    path: Path, own_part: Callable[[Tensor], Tensor]
) -> tuple[dict[str, Tensor], dict[str, str]]:
    def ask(question: Callable[[Any], T]) -> T:
        return on_leader(lambda: _ask(path, question))

    names, metadata = ask(lambda file: (sorted(file.keys()), dict(file.metadata() or {})))
    stored, tensors = metadata.pop(_CHECKSUM, None), {}
    checksum = _first_checksum(names, metadata)
    for name in names:
        tensor = ask(lambda file: file.get_tensor(name).clone())  # noqa: B023
        checksum, tensors[name] = zlib.crc32(_bytes(tensor), checksum), own_part(tensor)
    if stored not in (None, f"{checksum:08x}"):
        raise DataError(f"{path} is damaged: its checksum does not match.")
    tied = json.loads(metadata.pop(_TIED, "{}"))
    return tensors | {name: tensors[first] for name, first in tied.items()}, metadata


def _store(
    path: Path, tensors: Mapping[str, Tensor], metadata: Mapping[str, str], whole: Iterator[Tensor]
) -> None:
    checksum = _first_checksum(sorted(tensors), metadata)
    with atomic_path(path) as scratch, scratch.open("wb") as file:
        file.write(_header(tensors, metadata, 0))
        for content in map(_bytes, whole):
            checksum = zlib.crc32(content, checksum)
            file.write(content)
        file.seek(0)
        file.write(_header(tensors, metadata, checksum))


def _header(tensors: Mapping[str, Tensor], metadata: Mapping[str, str], checksum: int) -> bytes:
    entries: dict[str, Any] = {"__metadata__": {**metadata, _CHECKSUM: f"{checksum:08x}"}}
    end = 0
    for name, tensor in sorted(tensors.items()):
        start, end = end, end + tensor.numel() * tensor.element_size()
        shape, dtype = list(tensor.shape), _type_name(tensor.dtype)
        entries[name] = {"dtype": dtype, "shape": shape, "data_offsets": [start, end]}
    text = json.dumps(entries).encode()
    text += b" " * (-len(text) % 8)
    return len(text).to_bytes(8, "little") + text


def _type_name(dtype: torch.dtype) -> str:
    letter = "F" if dtype.is_floating_point else "I" if dtype.is_signed else "U"
    return _NAMED_TYPES.get(dtype, f"{letter}{8 * dtype.itemsize}")


def _first_checksum(names: list[str], metadata: Mapping[str, str]) -> int:
    return zlib.crc32(repr((sorted(metadata.items()), names)).encode())


def _bytes(tensor: Tensor) -> memoryview:
    flat = tensor.detach().cpu().to_dense().resolve_conj().contiguous().reshape(-1)
    return flat.view(torch.uint8).numpy().data


def _ask(path: Path, question: Callable[[Any], T]) -> T:
    """The file is mapped anew each time, so that what has been read leaves the memory."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            return question(file)
    except (OSError, safetensors.SafetensorError) as error:
        raise DataError(f"{path} is damaged or unreadable: {error}") from None


def _drain(tensors: Iterator[Tensor]) -> None:
    for _ in tensors:
        pass
