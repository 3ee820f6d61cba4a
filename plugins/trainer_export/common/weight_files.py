"""Safetensors files, whose names may be those of an exported PyTorch module."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from pydantic import TypeAdapter, ValidationError
from torch import Tensor

from trainer.api import ConfigError, DataError, read_tensors, write_tensors

_OWN_NAMES = "trainer.names"
_EXPORTED = {"format": "pt", "producer": "trainer export"}


def write(
    path: Path, tensors: Mapping[str, Tensor], own_names: Mapping[str, str] | None = None
) -> None:
    """`own_names` gives, for each of the model's weights, the tensor's name in this file."""
    metadata = dict(_EXPORTED)
    if own_names is not None:
        metadata[_OWN_NAMES] = json.dumps(own_names)
    write_tensors(path, tensors, metadata)


def refuse_to_replace(path: Path, weights: Mapping[str, Tensor]) -> None:
    """Nobody named this file, so it may go only if it was a module's or holds `weights`."""
    if not path.exists():
        return
    with suppress(DataError):
        tensors, metadata = read_tensors(path)
        same = tensors.keys() == weights.keys() and all(
            tensors[n].equal(weights[n]) for n in weights
        )
        if _OWN_NAMES in metadata or (same and metadata == _EXPORTED):
            return
    raise ConfigError(
        f"the module's weights would replace {path}. Move it, or choose another name."
    )


def read(path: Path) -> dict[str, Tensor]:
    """The tensors by the names of the model's weights."""
    tensors, metadata = read_tensors(path)
    if _OWN_NAMES not in metadata:
        return tensors
    try:
        names = TypeAdapter(dict[str, str]).validate_json(metadata[_OWN_NAMES])
        return {own: tensors[stored] for own, stored in names.items()}
    except (ValidationError, KeyError):
        raise DataError(f"{path} is damaged: its table of names does not fit it.") from None
