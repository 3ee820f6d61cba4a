"""Reads and writes `.bin` files: weights, then perhaps a tag, Adam's moments, and a trailer."""

import struct
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np
import torch
from torch import Tensor

from trainer.api import Blueprint, DataError, Weights, listing, warn
from trainer_nntrainer.weights.layout import Slot, slots_of

_FLOAT = np.dtype("<f4")
_TAG = b"adam"
#: The epoch and the number of updates.
_TRAILER = struct.Struct("<II")
#: The bits of any weight above 1e-37 make a larger number, and no run has that many epochs.
_MOST_EPOCHS = 2**24
_ADAMS = ("adam", "adamw")
_MOMENTS = ("exp_avg", "exp_avg_sq")

_GRUS = ("gru", "grucell")
#: NNTrainer stores these layers' matrices and filters with PyTorch's first two axes swapped.
_TRANSPOSED = {
    *("fully_connected", "multi_head_attention", "mol_attention", "conv2dtranspose"),
    *("rnn", "rnncell", "lstm", "lstmcell", "zoneout_lstmcell", *_GRUS),
}


def read(path: Path, blueprint: Blueprint, *, with_progress: bool) -> Weights:
    slots = slots_of(blueprint.graph)
    try:
        with path.open("rb") as file:
            moment_slots, counters = _read_tail(file, path, slots)
            file.seek(0)
            tensors = _distinct([(slot, _take(file, slot)) for slot in slots], path)
            file.read(len(_TAG))
            moments = {
                slot.name: {moment: _take(file, slot) for moment in _MOMENTS}
                for slot in (moment_slots if with_progress else ())
            }
    except OSError as error:
        raise DataError(f"cannot read {path}: {error.strerror}.") from None
    for name in tensors.keys() - blueprint.weight_shapes.keys():
        if tensors.pop(name).any():
            warn(f"{path}: {name} is not zero. NNTrainer adds it despite disable_bias; we don't.")
    if not with_progress:
        return Weights(tensors)
    epoch, step = counters
    if _optimizer(blueprint) not in _ADAMS:
        return Weights(tensors, {}, epoch, step)
    state = {
        name: {"step": step, **(moments.get(name) or {m: torch.zeros_like(t) for m in _MOMENTS})}
        for name, t in tensors.items()
    }
    return Weights(tensors, state, epoch, step)


def write(
    path: Path, slots: Sequence[Slot], weights: Weights, blueprint: Blueprint, *, moments: bool
) -> None:
    optimizer = _optimizer(blueprint)
    if moments and optimizer not in _ADAMS and any(weights.optimizer_state.values()):
        warn(f"a .bin file cannot hold the state of {optimizer}. To go on exactly, use --resume.")
    with path.open("wb") as file:
        for slot in slots:
            _put(file, slot, weights.tensors.get(slot.name))
        if optimizer == "adam":
            file.write(_TAG)
            for slot in _parameters(s for s in slots if s.node.trainable) if moments else ():
                for moment in _MOMENTS:
                    _put(file, slot, weights.optimizer_state.get(slot.name, {}).get(moment))
        file.write(_TRAILER.pack(weights.epoch, weights.step))


def _optimizer(blueprint: Blueprint) -> str | None:
    return blueprint.settings.optimizer.name if blueprint.settings.optimizer else None


def _read_tail(
    file: BinaryIO, path: Path, slots: Sequence[Slot]
) -> tuple[Sequence[Slot], tuple[int, int]]:
    """The weights that have moments, and the trailer. Only the length tells what is there."""
    size, expected = path.stat().st_size, _byte_count(slots)
    file.seek(expected)
    rest = size - expected - len(_TAG) * (tagged := file.read(len(_TAG)) == _TAG)
    if rest == 0:
        return (), (0, 0)
    choices: list[Sequence[Slot]] = [()]
    if rest != _TRAILER.size:
        parameters = _parameters(slots)
        # Layers are often frozen only after the training that saved the file.
        choices = [[slot for slot in parameters if slot.node.trainable], parameters]
    for moment_slots in choices:
        if rest == 2 * _byte_count(moment_slots) * tagged + _TRAILER.size:
            file.seek(size - _TRAILER.size)
            epoch, step = _TRAILER.unpack(file.read(_TRAILER.size))
            if epoch < _MOST_EPOCHS:
                return moment_slots, (epoch, step)
    raise _misfit(path, size, expected, 2 * _byte_count(choices[0]))


def _misfit(path: Path, size: int, weights: int, moments: int) -> DataError:
    tails = {
        len(_TAG),
        _TRAILER.size,
        len(_TAG) + _TRAILER.size,
        len(_TAG) + moments + _TRAILER.size,
    }
    start = f"{path} does not fit the model: it has {size} bytes"
    expected = f"{weights} for the {weights // _FLOAT.itemsize} weights"
    if size - weights in tails:
        return DataError(f"{start}, and what follows the {expected} is no tag or trailer.")
    others = listing(weights + tail for tail in sorted(tails))
    return DataError(f"{start}. Expected {expected} or, with what may follow them, {others}.")


def _byte_count(slots: Iterable[Slot]) -> int:
    return _FLOAT.itemsize * sum(slot.size for slot in slots)


def _parameters(slots: Iterable[Slot]) -> list[Slot]:
    """Without moving statistics and the like, which only a built module tells apart."""
    buffers: dict[str, set[str]] = {}
    found = []
    for slot in slots:
        if slot.node.name not in buffers:
            with torch.random.fork_rng(devices=[]):
                module = slot.node.layer.build(slot.node.input_specs)
            buffers[slot.node.name] = {name for name, _ in module.named_buffers()}
        if slot.weight not in buffers[slot.node.name]:
            found.append(slot)
    return found


def _distinct(stored: Sequence[tuple[Slot, Tensor]], path: Path) -> dict[str, Tensor]:
    tensors = {slot.name: tensor for slot, tensor in stored}
    if differing := {s.name for s, tensor in stored if _differs(tensor, tensors[s.name])}:
        warn(
            f"{path} holds differing copies of {listing(sorted(differing))}, since NNTrainer does "
            "not share a distributed layer's weights. The last copy counts."
        )
    return tensors


def _differs(first: Tensor, second: Tensor) -> bool:
    return first is not second and not first.equal(second)


def _take(file: BinaryIO, slot: Slot) -> Tensor:
    values = torch.from_numpy(np.fromfile(file, _FLOAT, slot.size).astype(np.float32, copy=False))
    if _is_transposed(slot):
        values = values.reshape(slot.shape[1], slot.shape[0], *slot.shape[2:]).transpose(0, 1)
    return _with_gates_swapped(values.reshape(slot.shape), slot)


def _put(file: BinaryIO, slot: Slot, tensor: Tensor | None) -> None:
    values = torch.zeros(slot.shape) if tensor is None else tensor.detach().cpu().float()
    values = _with_gates_swapped(values, slot)
    values = values.transpose(0, 1) if _is_transposed(slot) else values
    file.write(np.ascontiguousarray(values.numpy(), _FLOAT).data)


def _is_transposed(slot: Slot) -> bool:
    return slot.node.type in _TRANSPOSED and len(slot.shape) > 1


def _with_gates_swapped(tensor: Tensor, slot: Slot) -> Tensor:
    """A GRU's update gate comes first in NNTrainer, and its reset gate in PyTorch."""
    if slot.node.type not in _GRUS:
        return tensor
    first, second, candidate = tensor.chunk(3)
    return torch.cat([second, first, candidate])
