"""Safetensors files with a checksum, written atomically."""

import json
import zlib
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from trainer.atomic import atomic_path, if_supported
from trainer.errors import DataError

_CHECKSUM = "crc32"
#: For each name that is not stored, the name under which that same tensor is.
_TIED = "tied"


def write_tensors(
    path: Path, tensors: Mapping[str, Tensor], metadata: Mapping[str, str] | None = None
) -> None:
    """Write a safetensors file, whole or not at all."""
    tied = tied_names(tensors)
    plain = _apart({name: _plain(t) for name, t in tensors.items() if name not in tied})
    metadata = dict(metadata or {}) | ({_TIED: json.dumps(tied)} if tied else {})
    metadata[_CHECKSUM] = _checksum(plain, metadata)
    with atomic_path(path) as scratch:
        scratch.touch()
        usual_mode = scratch.stat().st_mode
        try:  # Unlike `save`, this needs no memory, but it makes a file that only we may read.
            safetensors.torch.save_file(plain, scratch, metadata)
        except safetensors.SafetensorError as error:
            raise OSError(str(error).rpartition("I/O error: ")[2]) from error
        with if_supported():
            scratch.chmod(usual_mode)


def read_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, str]]:
    """The tensors and the metadata of a safetensors file."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            metadata = dict(file.metadata() or {})
    except (OSError, safetensors.SafetensorError) as error:
        raise DataError(f"{path} is damaged or unreadable: {error}") from None
    stored = metadata.pop(_CHECKSUM, None)  # Files from other tools have none.
    if stored is not None and stored != _checksum(tensors, metadata):
        raise DataError(f"{path} is damaged: its checksum does not match.")
    tied = json.loads(metadata.pop(_TIED, "{}")) if stored else {}
    return tensors | {name: tensors[first] for name, first in tied.items()}, metadata


def raw_bytes(tensor: Tensor) -> memoryview:
    return _plain(tensor).reshape(-1).view(torch.uint8).numpy().data


def _plain(tensor: Tensor) -> Tensor:
    return tensor.detach().cpu().to_dense().resolve_conj().contiguous()


def tied_names(tensors: Mapping[str, Tensor]) -> dict[str, str]:
    first_names: dict[object, str] = {}
    tied = {}
    for name, tensor in tensors.items():
        if tensor.layout == torch.strided and tensor.data_ptr():  # Neither empty nor a shard.
            place = tensor.device, tensor.data_ptr(), tensor.dtype, tensor.shape, tensor.stride()
            if first_names.setdefault(place, name) != name:
                tied[name] = first_names[place]
    return tied


def _apart(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Safetensors refuses views of one memory."""
    users = Counter(tensor.untyped_storage().data_ptr() for tensor in tensors.values())
    return {
        name: tensor.clone() if users[tensor.untyped_storage().data_ptr()] > 1 else tensor
        for name, tensor in tensors.items()
    }


def _checksum(tensors: Mapping[str, Tensor], metadata: Mapping[str, str]) -> str:
    value = zlib.crc32(repr((sorted(metadata.items()), sorted(tensors))).encode())
    for name in sorted(tensors):
        value = zlib.crc32(raw_bytes(tensors[name]), value)
    return f"{value:08x}"
